"""Who serves the next call."""

from ninja import Router

from dshweb.alerts import entry_states
from dshweb.core.api import SEE, ApiRequest
from dshweb.entries import snapshots
from dshweb.routing.status import ServingStatus, TeamStatus
from providers.replies import Json

router = Router()


@router.get("/status", auth=SEE)
def get_status(request: ApiRequest) -> Json:
    """Who would serve the next search and the next fetch, or why nobody would, and each entry's state."""
    status = TeamStatus(snapshots.list_entries())
    states = entry_states.of_entries(list(status.entries.values()), status)
    return {
        **{service.operation: _service(service) for service in status.services()},
        "entries": [{"id": one.entry.id, "state": one.state, "reason": one.reason or None} for one in states],
    }


def _service(service: ServingStatus) -> Json:
    if service.failure:
        return {"entry": None, "cause": service.failure.cause, "reason": service.failure.explanation}
    return {"entry": service.entry and service.entry.id, "cause": None, "reason": None}
