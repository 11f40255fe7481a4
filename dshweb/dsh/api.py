"""The API for members' machines, and for sharing, exporting and importing entries."""

from datetime import datetime

from django.http import HttpResponse
from pydantic import AliasPath, Field

from dshweb.core.api import EDIT, SEE, SERVER, ApiRequest, ApiRouter, RequestBody, ResponseBody, file_response
from dshweb.dsh import machines, setup_import, sharing
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.setup_files import SetupFile
from dshweb.entries import loading, store
from dshweb.entries.api.entry_schemas import EntryResponse, FencedBody

router = ApiRouter()


class SharingBody(FencedBody, component="Sharing"):
    shared: bool


class SetupFileBody(RequestBody, component="SetupFile"):
    name: str
    text: str


class SetupBody(RequestBody, component="Setup"):
    files: list[SetupFileBody]
    dry_run: bool = False
    leave_out: list[str] = []
    model_key: bool = False


class OutdatedEntryResponse(ResponseBody):
    id: str
    has: int | None = Field(description="The revision on the machine; null if it has none yet")
    current: int | None = Field(description="The team's revision; null if the entry is no longer shared")


class UnappliedEntryResponse(ResponseBody):
    id: str
    reason: SkipReason


class MachineResponse(ResponseBody):
    id: int = Field(validation_alias=AliasPath("machine", "pk"))
    name: str = Field(validation_alias=AliasPath("machine", "name"))
    member: str = Field(validation_alias=AliasPath("machine", "token", "member", "name"))
    reported_at: datetime = Field(validation_alias=AliasPath("machine", "reported_at"))
    status: machines.MachineState
    behind: bool = Field(description="Whether it is known to lack any of the team's settings")
    lags: list[OutdatedEntryResponse] = Field(description="The entries that its next sync would change")
    tools_differ: bool = Field(description="The vendor's extra tools are on for the team and off there, or the reverse")
    skipped: list[str] = Field(
        validation_alias=AliasPath("machine", "skipped"),
        description="The ids of the entries that it last reported as not in effect",
    )
    not_applied: list[UnappliedEntryResponse] = Field(description="Entries that it has, but that are not in effect")
    unchecked: list[str] = Field(description="The ids of the entries that it has, but could not confirm with DSH")


class ImportedEntryResponse(ResponseBody):
    id: str
    plugin: str
    fields: list[str] = Field(description="The names of the settings that come with it")
    chosen: bool = Field(description="False if `leaveOut` names it")
    enabled: bool
    problem: str = Field(description="While a chosen entry has one, nothing can be imported")
    warning: str


class ImportedKeysResponse(ResponseBody):
    pool: str
    source: str = Field(description="Where in the files they were found")
    masks: list[str] = Field(description="One for each new key")
    duplicates: int


class LeftOutResponse(ResponseBody):
    name: str
    reason: str


class SetupImportResponse(ResponseBody):
    entries: list[ImportedEntryResponse]
    keys: list[ImportedKeysResponse]
    settings: dict[str, str] = Field(description="New values for routing and for pools, such as `web.searchProvider`")
    left_out: list[LeftOutResponse]


@router.get("/machines", auth=SEE)
def list_machines(request: ApiRequest) -> list[MachineResponse]:
    """Everyone's for an admin; otherwise one's own."""
    return [MachineResponse.model_validate(status) for status in machines.list_statuses(request.auth)]


@router.delete("/machines/{int:machine_id}", auth=SEE, response={204: None})
def forget_machine(request: ApiRequest, machine_id: int) -> None:
    machines.forget(machine_id, by=request.auth)


@router.post("/entries/{row_id}/share", auth=SERVER)
def share_entry(request: ApiRequest, row_id: str, body: SharingBody) -> EntryResponse:
    """Mark an imported plugin's entry for `dshweb sync`, or take the mark off."""
    return EntryResponse.of(
        store.share(row_id, body.shared, seen=body.expected_revision, by=request.auth), request.auth
    )


@router.get("/entries/{row_id}/export", auth=EDIT, **file_response("application/yaml"))
def export_entry(request: ApiRequest, row_id: str) -> HttpResponse:
    """The entry as a row of `cordis.patch.yml`, in YAML and without secrets."""
    return HttpResponse(sharing.export_row(loading.get_snapshot(row_id)), "application/yaml; charset=utf-8")


@router.post("/setups/import", auth=EDIT)
def import_setup(request: ApiRequest, body: SetupBody) -> SetupImportResponse:
    """Bring in DSH's files, all or nothing. With `dryRun`, only say what would happen."""
    files = [SetupFile(file.name, file.text.encode(errors="surrogatepass")) for file in body.files]
    choices = setup_import.ImportChoices(body.leave_out, body.model_key)
    report = setup_import.import_files(files, choices, by=request.auth, dry_run=body.dry_run)
    return SetupImportResponse.model_validate(report)
