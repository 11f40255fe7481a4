"""Reading the ledger and the audit log, newest first. A page goes on from an id, so it costs the same at any depth."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from dshweb.core.causes import Cause
from dshweb.team.models import AuditEvent, Member
from dshweb.usage import ledger
from dshweb.usage.models import IS_FAILURE, PENDING, Attempt, Call

PAGE_SIZE = 50
FAILED = "failed"  # as a filter's outcome, a call that failed in the end; any other outcome is that of one attempt

Item = TypeVar("Item")
Row = TypeVar("Row", Call, AuditEvent)


@dataclass(frozen=True)
class ActivityFilter:
    member: Member | None = None
    entry: str = ""
    key: int | None = None
    outcome: str = ""
    action: str = ""
    target: str = ""
    since: datetime | None = None
    until: datetime | None = None  # not included
    before: int | None = None  # only rows with a lower id


@dataclass(frozen=True)
class CursorPage(Generic[Item]):
    items: list[Item]
    older: int | None  # the `before` that gives the next page


class CallDetail(NamedTuple):
    call: Call
    attempts: list[Attempt]  # a call that had none is shown with one that was not sent


def list_calls(filters: ActivityFilter, size: int = PAGE_SIZE) -> CursorPage[CallDetail]:
    page = _first_page(_matching_calls(filters, size + 1).select_related("member"), size)
    attempts = defaultdict(list)
    for attempt in Attempt.objects.filter(call__in=page.items).select_related("key").order_by("pk"):
        attempts[attempt.call_id].append(attempt)
    details = [CallDetail(call, attempts[call.pk] or [_unsent_attempt(call)]) for call in page.items]
    return CursorPage(details, page.older)


def matching_attempts(detail: CallDetail, filters: ActivityFilter) -> list[Attempt]:
    """Those of a listed call's attempts that the filter asks for."""
    if filters.outcome == FAILED:
        return detail.attempts[-1:]
    terms = _attempt_terms(filters).items()
    return [attempt for attempt in detail.attempts if all(getattr(attempt, name) == value for name, value in terms)]


def list_events(filters: ActivityFilter, size: int = PAGE_SIZE) -> CursorPage[AuditEvent]:
    terms = _given(
        actor=filters.member,
        action__startswith=filters.action,
        target__icontains=filters.target,
        at__gte=filters.since,
        at__lt=filters.until,
        pk__lt=filters.before,
    )
    return _first_page(AuditEvent.objects.filter(**terms).select_related("actor"), size)


def _matching_calls(filters: ActivityFilter, limit: int) -> QuerySet[Call]:
    """At least the newest `limit` of them."""
    bounds = _id_bounds(filters)
    calls = Call.objects.filter(**_given(member=filters.member), **{f"pk__{side}": id for side, id in bounds.items()})
    if filters.outcome == FAILED:
        return calls.filter(IS_FAILURE, **_given(entry=filters.entry, attempts__key=filters.key)).distinct()
    terms = _attempt_terms(filters)
    if not terms:
        return calls

    attempts = ledger.pending_attempts() if filters.outcome == PENDING else Attempt.objects.all()
    attempts = attempts.filter(**terms, **{f"call__{side}": id for side, id in bounds.items()})
    if filters.outcome in Cause.values:
        attempts = attempts.filter(IS_FAILURE)  # only with this can the database use the index of failures
    # Start from the index that narrows the search most: the member's calls, or else the matching attempts.
    if filters.member:
        ids = _newest(calls.filter(Exists(attempts.filter(call=OuterRef("pk")))), "pk", limit)
    else:
        ids = _newest(attempts, "call_id", limit)
    if not filters.key:
        ids += _newest(calls.filter(attempted=False, **terms), "pk", limit)
    return Call.objects.filter(pk__in=ids)


def _attempt_terms(filters: ActivityFilter) -> dict[str, object]:
    return _given(entry=filters.entry, key_id=filters.key, outcome=filters.outcome)


def _id_bounds(filters: ActivityFilter) -> dict[str, object]:
    """Ids rise with time, so the filter's times become bounds on the call's id, which every index can use."""
    by_time = Call.objects.order_by("started_at", "pk").values("pk")
    return _given(
        gte=filters.since and Subquery(by_time.filter(started_at__gte=filters.since)[:1]),
        lte=filters.until and Subquery(by_time.filter(started_at__lt=filters.until).reverse()[:1]),
        lt=filters.before,
    )


def _newest(rows: QuerySet[Any], id_field: str, limit: int) -> list[int]:
    return list(rows.order_by(f"-{id_field}").values_list(id_field, flat=True).distinct()[:limit])


def _unsent_attempt(call: Call) -> Attempt:
    return Attempt(
        pk=call.pk,
        call=call,
        started_at=call.started_at,
        entry=call.entry,
        fallback=False,
        outcome=call.outcome,
        credits=0,
        uncharged=0,
        waited=0,
        note="",
    )


def _first_page(rows: QuerySet[Row], size: int) -> CursorPage[Row]:
    newest = list(rows.order_by("-pk")[: size + 1])
    return CursorPage(newest[:size], newest[size - 1].pk if len(newest) > size else None)


def _given(**terms: object) -> dict[str, object]:
    """Only the terms that have a value."""
    return {name: value for name, value in terms.items() if value}
