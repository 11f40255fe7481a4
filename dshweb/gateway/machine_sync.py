"""/gateway/harness: what `dshweb connect` and `dshweb sync` ask the server."""

from typing import TypeVar

from pydantic import ValidationError

from dshweb.core.db.threads import in_thread
from dshweb.core.errors import InvalidInputError
from dshweb.dsh import machines, sharing
from dshweb.dsh.machines import MachineBody, MachineReport
from dshweb.entries import loading
from dshweb.gateway.formats import ClientFormat, GatewayRequest
from dshweb.routing import routes
from providers.replies import Json

Body = TypeVar("Body", bound=MachineBody)


async def get_team(request: GatewayRequest) -> Json:
    return {"member": request.caller.member.name, **await in_thread(_team_settings)}


async def report(request: GatewayRequest) -> Json:
    assert request.caller.token
    await in_thread(machines.record_report, request.caller.token, _parse_body(MachineReport, request))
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
