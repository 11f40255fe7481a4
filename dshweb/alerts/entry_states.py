"""One plain state for each entry, with its reason. Only an entry that can do its job is ready."""

from dataclasses import dataclass

from django.db.models import TextChoices
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dshweb.alerts import notices
from dshweb.alerts.models import Incident, IncidentKind
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.routing.health import Health
from dshweb.routing.status import TeamStatus
from providers.contract import Operation


class EntryState(TextChoices):
    READY = "ready", gettext_lazy("Ready")
    UNUSABLE = "unusable", gettext_lazy("Cannot search")
    FAILING = "failing", gettext_lazy("Failing")
    INVALID = "invalid", gettext_lazy("Invalid")
    SETTINGS = "settings", gettext_lazy("On, settings only")
    OFF = "off", gettext_lazy("Off")


@dataclass(frozen=True)
class EntryStatus:
    entry: Snapshot
    state: EntryState
    reason: str
    serves: list[Operation]
    health: Health | None  # of its searches, if it has a vendor


def of_entries(entries: list[Snapshot], status: TeamStatus) -> list[EntryStatus]:
    failing = {row.subject: row for row in Incident.objects.filter(kind=IncidentKind.VENDOR_FAILING, closed_at=None)}
    services = status.services()
    statuses = []
    for entry in entries:
        state, reason = _state(entry, status, failing.get(entry.id))
        serves = [service.operation for service in services if service.entry and service.entry.id == entry.id]
        statuses.append(EntryStatus(entry, state, reason, serves, status.health.get((entry.id, Operation.SEARCH))))
    return statuses


def _state(entry: Snapshot, status: TeamStatus, failing: Incident | None) -> tuple[EntryState, str]:
    if entry.plugin.vendor is None and entry.id != WEB:
        if entry.enabled and entry.problems:
            return EntryState.INVALID, _("Its settings do not fit its schema.")
        return EntryState.SETTINGS if entry.enabled else EntryState.OFF, ""
    refusal = (
        status.service(Operation.SEARCH).failure if entry.id == WEB else status.call_error(entry, Operation.SEARCH)
    )
    reason = refusal.explanation if refusal else ""
    if not entry.enabled:
        return EntryState.OFF, reason
    if refusal:
        return EntryState.UNUSABLE, reason
    if failing:
        notice = notices.describe(failing)
        return EntryState.FAILING, f"{notice.detail} {notice.remedy}"
    if entry.id != WEB and status.health[entry.id, Operation.SEARCH].is_failing:
        return EntryState.FAILING, _(
            "Its latest searches failed or hung. It is ready again as soon as one is answered."
        )
    return EntryState.READY, ""
