"""/gateway/harness: what `dshweb connect` and `dshweb sync` ask the server."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dshweb.db.threads import in_thread
from dshweb.entries import routing, snapshots
from dshweb.errors import Invalid
from dshweb.gateway.plain import refusal
from dshweb.gateway.routes import Endpoint, Format, Request
from dshweb.machines import roster, sharing
from providers.wire import Json

RowId = Annotated[str, Field(pattern=r"^[!-~]{1,128}$")]
Word = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,64}$")]


class Named(BaseModel):
    model_config = ConfigDict(strict=True)

    machine: str = Field(pattern=r"^[A-Za-z0-9-]{1,64}$")


class Report(Named):
    name: str
    tools: bool
    revisions: dict[RowId, Annotated[int, Field(ge=0, lt=2**31)]] | None
    skipped: list[RowId]
    digests: dict[RowId, Word] = {}  # dshweb 0.1.0 sends neither of these two
    reasons: dict[RowId, Word] = {}


Body = TypeVar("Body", bound=Named)


async def team(request: Request) -> Json:
    return {"member": request.errand.member.name, **await in_thread(_settings)}


async def report(request: Request) -> Json:
    body, token = _read(Report, request), request.errand.token
    assert token
    synced = None if body.revisions is None else roster.Synced(body.revisions, body.digests, body.skipped, body.reasons)
    await in_thread(roster.report, token, body.machine, body.name, tools=body.tools, synced=synced)
    return {}


async def leave(request: Request) -> Json:
    await in_thread(roster.leave, request.errand.member, _read(Named, request).machine)
    return {}


def _settings() -> Json:
    entries = snapshots.every()
    shared = [sharing.for_sync(entry) for entry in sharing.synced(entries)]
    return {"tools": routing.for_tools(entries) is not None, "shared": shared}


def _read(shape: type[Body], request: Request) -> Body:
    try:
        return shape.model_validate(request.body)
    except ValidationError as error:
        fields = ", ".join(dict.fromkeys(str(problem["loc"][0]) for problem in error.errors()))
        raise Invalid(f"These fields are missing or malformed: {fields}.") from None


_ROUTES = {("GET", "/team"): Endpoint(team), ("POST", "/report"): Endpoint(report), ("POST", "/leave"): Endpoint(leave)}
FORMAT = Format("/harness", "harness", _ROUTES, refusal)
