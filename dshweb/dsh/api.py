"""Members' machines, and sharing, importing and exporting entries."""

from dataclasses import asdict

from django.http import HttpResponse
from ninja import Router, Status

from dshweb.core.api import EDIT, SEE, SERVER, ApiRequest, RequestBody
from dshweb.dsh import machines, setup_import, sharing
from dshweb.dsh.client.setup_files import SetupFile
from dshweb.entries import snapshots, store
from dshweb.entries.api.entry_endpoints import FencedBody
from providers.replies import Json

router = Router()


class SharingBody(FencedBody):
    shared: bool


class SetupFileBody(RequestBody):
    name: str
    text: str


class SetupBody(RequestBody):
    files: list[SetupFileBody]
    dry_run: bool = False
    leave_out: list[str] = []
    model_key: bool = False


@router.get("/machines", auth=SEE)
def list_machines(request: ApiRequest) -> list[Json]:
    """Everyone's for an admin; otherwise one's own."""
    return [
        {
            "id": standing.machine.pk,
            "name": standing.machine.name,
            "member": standing.machine.token.member.name,
            "reportedAt": standing.machine.reported_at,
            "status": standing.status.value,
            "behind": standing.behind,
            "lags": [asdict(lag) for lag in standing.lags],
            "toolsDiffer": standing.tools_differ,
            "skipped": standing.machine.skipped,
            "notApplied": [{"id": row_id, "reason": reason.value} for row_id, reason in standing.not_applied.items()],
            "unchecked": standing.unchecked,
        }
        for standing in machines.list_statuses(request.auth)
    ]


@router.delete("/machines/{int:machine_id}", auth=SEE, response={204: None})
def forget_machine(request: ApiRequest, machine_id: int) -> Status[None]:
    machines.forget(machine_id, by=request.auth)
    return Status(204, None)


@router.post("/entries/{row_id}/share", auth=SERVER)
def share_entry(request: ApiRequest, row_id: str, body: SharingBody) -> Json:
    """Mark an imported plugin's entry for `dshweb sync`, or take the mark off."""
    return store.share(row_id, body.shared, seen=body.expected_revision, by=request.auth).public(writable=True)


@router.get("/entries/{row_id}/export", auth=EDIT)
def export_entry(request: ApiRequest, row_id: str) -> HttpResponse:
    """The entry as a row of `cordis.patch.yml`, in YAML and without secrets."""
    return HttpResponse(sharing.export(snapshots.get_snapshot(row_id)), "application/yaml; charset=utf-8")


@router.post("/setups/import", auth=EDIT)
def import_setup(request: ApiRequest, body: SetupBody) -> Json:
    """Bring in DSH's files, all or nothing. With `dryRun`, only say what would happen."""
    files = [SetupFile(file.name, file.text.encode(errors="surrogatepass")) for file in body.files]
    run = setup_import.preview if body.dry_run else setup_import.apply
    outcome = run(files, setup_import.ImportChoices(body.leave_out, body.model_key), by=request.auth)
    return {
        "entries": [asdict(entry) for entry in outcome.entries],
        "keys": [asdict(new) for new in outcome.keys],
        "settings": outcome.settings,
        "leftOut": [{"name": name, "reason": reason} for name, reason in outcome.left_out],
    }
