"""Opening and closing incidents as conditions come and go, with one message for each change."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from dshweb.alerts import conditions
from dshweb.alerts.models import Delivery, Incident, IncidentKind, Webhook, WebhookEvent
from dshweb.core.db.locks import write_lock
from dshweb.routing.status import TeamStatus
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage.rollups import ROWS_KEPT


def review() -> None:
    """Bring the open incidents into line with the present conditions, and queue a message for each change."""
    opened = {(row.kind, row.subject): row for row in Incident.objects.filter(closed_at=None).order_by("pk")}
    found = {(condition.kind, condition.subject): condition for condition in conditions.find_conditions(opened)}
    ended = [incident for name, incident in opened.items() if name not in found]
    new_incidents, changed = [], []
    for name, (kind, subject, facts, member_id) in found.items():
        if facts and name not in opened:
            new_incidents.append(Incident(kind=kind, subject=subject, facts=facts, member_id=member_id))
        elif facts and facts != opened[name].facts:
            opened[name].facts = facts
            changed.append(opened[name])
    if not (new_incidents or ended or changed):
        return
    with write_lock():
        still_open = Incident.objects.filter(closed_at=None).values_list("pk", flat=True)
        if set(still_open) != {incident.pk for incident in opened.values()}:
            return  # another worker was quicker
        Incident.objects.bulk_update(changed, ["facts"])
        Incident.objects.filter(pk__in=[incident.pk for incident in ended]).update(closed_at=timezone.now())
        Incident.objects.bulk_create(new_incidents)
        Delivery.objects.bulk_create(
            Delivery(webhook=webhook, incident=incident, event=event)
            for webhook in Webhook.objects.all()
            for event, affected in [(WebhookEvent.RESOLVED, ended), (WebhookEvent.OPENED, new_incidents)]
            for incident in affected
        )


def delete_old_incidents() -> None:
    with write_lock():
        Incident.objects.filter(closed_at__lt=timezone.now() - ROWS_KEPT).delete()


def open_for(viewer: Member) -> list[Incident]:
    """The open incidents that the viewer may see, most urgent first. An empty pool is not also listed as low."""
    oldest_first = _visible(viewer).filter(closed_at=None).order_by("pk")
    rows = sorted(oldest_first, key=lambda row: IncidentKind.values.index(row.kind))
    empty = {row.subject for row in rows if row.kind == IncidentKind.POOL_EMPTY}
    return [row for row in rows if not (row.kind == IncidentKind.POOL_LOW and row.subject in empty)]


def as_of_now(viewer: Member, status: TeamStatus) -> list[Incident]:
    """Like `open_for`, but whether calls are served is worked out now, without waiting for the next review."""
    stored = open_for(viewer)
    opened_at = {(row.kind, row.subject): row.opened_at for row in stored}
    fresh = [
        Incident(kind=kind, subject=subject, facts=facts, opened_at=opened_at.get((kind, subject), timezone.now()))
        for kind, subject, facts, _member in conditions.not_serving(status, opened_at)
        if facts
    ]
    return fresh + [row for row in stored if row.kind != IncidentKind.NOT_SERVING]


def closed_for(viewer: Member) -> QuerySet[Incident]:
    return _visible(viewer).exclude(closed_at=None).order_by("-closed_at", "-pk")


def _visible(viewer: Member) -> QuerySet[Incident]:
    rows = Incident.objects.all()
    if not may(viewer, Permission.MANAGE_TEAM):
        rows = rows.filter(Q(member=None) | Q(member=viewer))
    return rows if may(viewer, Permission.EDIT_CONFIG) else rows.exclude(kind=IncidentKind.KEY_INVALID)
