"""Reading the ledger and the audit log, newest first. A page goes on from an id, so it costs the same at any depth."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from dshweb.core.causes import Cause
from dshweb.team.models import AuditEvent
from dshweb.usage.filters import FAILED, ActivityFilter
from dshweb.usage.models import FAILURE, FOLLOW_UP, OK, PENDING, Attempt

PAGE = 50

T = TypeVar("T")


@dataclass(frozen=True)
class CursorPage(Generic[T]):
    items: list[T]
    older: int | None  # the next page's `before`


@dataclass(frozen=True)
class Call:
    attempts: list[Attempt]

    @property
    def first(self) -> Attempt:
        return self.attempts[0]

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def credits(self) -> int:
        return sum(attempt.credits for attempt in self.attempts)


def attempts(wanted: ActivityFilter, size: int = PAGE) -> CursorPage[Attempt]:
    """The matching attempts by themselves."""
    return _page(_matching(wanted).select_related("member"), wanted, size)


def calls(wanted: ActivityFilter, size: int = PAGE) -> CursorPage[Call]:
    """The calls that have a matching attempt, each with all of its attempts."""
    rows = _matching(wanted)
    again = _later().filter(_terms(wanted), *([Q(started_at__lt=wanted.until)] if wanted.until else []))
    found = _page(rows.filter(~Exists(again)).only("call_id"), wanted, size)
    call_ids = [row.call_id for row in found.items]
    whole = Attempt.objects.filter(Q(pk__in=call_ids) | Q(FOLLOW_UP, call_id__in=call_ids))
    by_call = defaultdict(list)
    for attempt in sorted(whole.select_related("member", "key"), key=lambda attempt: attempt.pk):
        by_call[attempt.call_id].append(attempt)
    return CursorPage([Call(by_call[call_id]) for call_id in call_ids if call_id in by_call], found.older)


def events(wanted: ActivityFilter, size: int = PAGE) -> CursorPage[AuditEvent]:
    terms = {
        "actor": wanted.member,
        "action__startswith": wanted.action,
        "target__icontains": wanted.target,
        "at__gte": wanted.since,
        "at__lt": wanted.until,
    }
    rows = AuditEvent.objects.filter(**{term: value for term, value in terms.items() if value})
    return _page(rows.select_related("actor"), wanted, size)


Row = TypeVar("Row", Attempt, AuditEvent)


def _page(rows: QuerySet[Row], wanted: ActivityFilter, size: int) -> CursorPage[Row]:
    found = list((rows.filter(pk__lt=wanted.before) if wanted.before else rows).order_by("-pk")[: size + 1])
    return CursorPage(found[:size], found[size - 1].pk if len(found) > size else None)


def _terms(wanted: ActivityFilter) -> Q:
    outcomes = {
        "": Q(),
        FAILED: FAILURE,
        # Nearly every row is an answer, so put this way it leaves the database to use another filter's index.
        OK: ~Q(outcome__in=[PENDING, *Cause.values]),
    }
    terms = {"member": wanted.member, "entry": wanted.entry, "key": wanted.key}
    outcome = outcomes.get(wanted.outcome, Q(outcome=wanted.outcome))
    return Q(outcome, **{term: value for term, value in terms.items() if value})


def _matching(wanted: ActivityFilter) -> QuerySet[Attempt]:
    """Ids rise with time, so times become bounds on the id, which every index can use."""
    rows = Attempt.objects.filter(_terms(wanted))
    if wanted.outcome == FAILED:
        rows = rows.filter(~Exists(_later()))
    if wanted.since:
        rows = rows.filter(pk__gte=_edge(wanted.since, "gte", ""))
    if wanted.until:
        rows = rows.filter(pk__lte=_edge(wanted.until, "lt", "-"))
    return rows


def _edge(moment: datetime, side: str, direction: str) -> Subquery:
    nearest = Attempt.objects.filter(**{f"started_at__{side}": moment})
    return Subquery(nearest.order_by(f"{direction}started_at", f"{direction}pk").values("pk")[:1])


def _later() -> QuerySet[Attempt]:
    return Attempt.objects.filter(FOLLOW_UP, call_id=OuterRef("call_id"), pk__gt=OuterRef("pk"))
