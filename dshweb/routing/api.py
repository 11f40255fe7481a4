"""The API that says which entry serves the next call."""

from typing import Self

from pydantic import AliasPath, Field

from dshweb.alerts import entry_states
from dshweb.core.api import SEE, ApiRequest, ApiRouter, NullIfEmpty, ResponseBody
from dshweb.entries import loading
from dshweb.routing.status import ServingStatus
from dshweb.usage import observations

router = ApiRouter()


class ServingResponse(ResponseBody):
    entry: str | None = Field(description="The id of the entry that would serve, or null if none would")
    cause: str | None = Field(description="Why none would, for a program to act on")
    reason: str | None = Field(description="Why none would, for a person to read")

    @classmethod
    def of(cls, service: ServingStatus) -> Self:
        if service.failure:
            return cls(entry=None, cause=service.failure.cause, reason=service.failure.explanation)
        return cls(entry=service.entry.id if service.entry else None, cause=None, reason=None)


class HealthResponse(ResponseBody):
    usual_milliseconds: int | None = Field(description="The median time of the answers; null if there are none")
    answers: int
    failures: int


class EntryStateResponse(ResponseBody):
    id: str = Field(validation_alias=AliasPath("entry", "id"))
    state: entry_states.EntryState
    reason: NullIfEmpty
    health: HealthResponse | None = Field(description="From its latest searches; null if it has no vendor")


class StatusResponse(ResponseBody):
    search: ServingResponse
    fetch: ServingResponse
    entries: list[EntryStateResponse]


@router.get("/status", auth=SEE)
def get_status(request: ApiRequest) -> StatusResponse:
    """Who would serve the next search and the next fetch, or why nobody would, and each entry's state."""
    status = observations.team_status(loading.list_entries())
    states = entry_states.of_entries(list(status.entries.values()), status)
    services = {service.operation: ServingResponse.of(service) for service in status.services()}
    return StatusResponse.model_validate({**services, "entries": states})
