"""/gateway/harness: what `dshweb connect` and `dshweb sync` ask the server."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dshweb.core.db.threads import in_thread
from dshweb.core.errors import InvalidInputError
from dshweb.dsh import machines, sharing
from dshweb.entries import snapshots
from dshweb.gateway.formats import ClientFormat, Endpoint, GatewayRequest
from dshweb.gateway.v1_format import refusal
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
    digests: dict[RowId, Word] = {}  # dshweb 0.1.0 sends neither of these two
    reasons: dict[RowId, Word] = {}


Body = TypeVar("Body", bound=MachineBody)


async def team(request: GatewayRequest) -> Json:
    return {"member": request.errand.member.name, **await in_thread(_settings)}


async def report(request: GatewayRequest) -> Json:
    body, token = _read(MachineReport, request), request.errand.token
    assert token
    synced = (
        None
        if body.revisions is None
        else machines.SyncReport(body.revisions, body.digests, body.skipped, body.reasons)
    )
    await in_thread(machines.report, token, body.machine, body.name, tools=body.tools, synced=synced)
    return {}


async def leave(request: GatewayRequest) -> Json:
    await in_thread(machines.leave, request.errand.member, _read(MachineBody, request).machine)
    return {}


def _settings() -> Json:
    entries = snapshots.list_entries()
    shared = [sharing.for_sync(entry) for entry in sharing.synced(entries)]
    return {"tools": routes.entry_for_tools(entries) is not None, "shared": shared}


def _read(shape: type[Body], request: GatewayRequest) -> Body:
    try:
        return shape.model_validate(request.body)
    except ValidationError as error:
        fields = ", ".join(dict.fromkeys(str(problem["loc"][0]) for problem in error.errors()))
        raise InvalidInputError(f"These fields are missing or malformed: {fields}.") from None


_ROUTES = {("GET", "/team"): Endpoint(team), ("POST", "/report"): Endpoint(report), ("POST", "/leave"): Endpoint(leave)}
FORMAT = ClientFormat("/harness", "harness", _ROUTES, refusal)
