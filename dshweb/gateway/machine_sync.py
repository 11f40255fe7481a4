"""/gateway/harness: what `dshweb connect` and `dshweb sync` ask the server."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dshweb.core.db.threads import in_thread
from dshweb.core.errors import InvalidInputError
from dshweb.dsh import machines, sharing
from dshweb.entries import loading
from dshweb.gateway.formats import ClientFormat, GatewayRequest
from dshweb.routing import routes
from providers.replies import Json

RowId = Annotated[str, Field(pattern=r"^[!-~]{1,128}$")]
Word = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,64}$")]


class MachineBody(BaseModel):
    model_config = ConfigDict(strict=True)

    machine: str = Field(pattern=r"^[A-Za-z0-9-]{1,64}$")


class MachineReport(MachineBody):
    name: str
    tools: bool
    revisions: dict[RowId, Annotated[int, Field(ge=0, lt=2**31)]] | None
    skipped: list[RowId]
    digests: dict[RowId, Word] = {}  # `dshweb sync` 0.1.0 sends neither this nor `reasons`
    reasons: dict[RowId, Word] = {}


Body = TypeVar("Body", bound=MachineBody)


async def get_team(request: GatewayRequest) -> Json:
    return {"member": request.caller.member.name, **await in_thread(_team_settings)}


async def report(request: GatewayRequest) -> Json:
    body, token = _parse_body(MachineReport, request), request.caller.token
    assert token
    synced = None
    if body.revisions is not None:
        synced = machines.SyncReport(body.revisions, body.digests, body.skipped, body.reasons)
    await in_thread(machines.record_report, token, body.machine, body.name, tools=body.tools, synced=synced)
    return {}


async def leave(request: GatewayRequest) -> Json:
    await in_thread(machines.record_disconnect, request.caller.member, _parse_body(MachineBody, request).machine)
    return {}


def _team_settings() -> Json:
    entries = loading.list_entries()
    shared = [sharing.sync_payload(entry) for entry in sharing.entries_to_sync(entries)]
    return {"tools": routes.entry_for_tools(entries) is not None, "shared": shared}


def _parse_body(shape: type[Body], request: GatewayRequest) -> Body:
    try:
        return shape.model_validate(request.body)
    except ValidationError as error:
        fields = ", ".join(dict.fromkeys(str(problem["loc"][0]) for problem in error.errors()))
        raise InvalidInputError(f"These fields are missing or malformed: {fields}.") from None


FORMAT = ClientFormat(
    prefix="/harness",
    via="harness",
    endpoints={("GET", "/team"): get_team, ("POST", "/report"): report, ("POST", "/leave"): leave},
)
