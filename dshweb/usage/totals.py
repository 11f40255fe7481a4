"""What ledger rows add up to. A call counts once, where its last attempt was; credits count where they were charged."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import product
from math import ceil, log
from typing import Any, NamedTuple

import orjson
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from dshweb.usage.models import EVERY_ENTRY, EVERY_MEMBER, FAILURE, FOLLOW_UP, OK, PENDING, Attempt, Span

LENGTHS: dict[str, timedelta] = {Span.HOUR: timedelta(hours=1), Span.DAY: timedelta(days=1)}
SUMS = ("calls", "failures", "answers", "credits", "milliseconds")
_BAND = 1.1  # each band of latency ends this much later than the one before


class Cell(NamedTuple):
    span: str
    start: datetime
    member: int
    entry: str


@dataclass(slots=True)
class CallTotals:
    calls: int = 0
    failures: int = 0
    answers: int = 0
    credits: int = 0
    milliseconds: int = 0
    latencies: dict[str, int] = field(default_factory=dict)

    @classmethod
    def stored(cls, row: Mapping[str, Any]) -> "CallTotals":
        calls, failures, answers, credits, milliseconds = (int(row[name]) for name in SUMS)
        return cls(calls, failures, answers, credits, milliseconds, orjson.loads(row.get("latencies", "{}")))

    def add(self, other: "CallTotals") -> None:
        self.calls += other.calls
        self.failures += other.failures
        self.answers += other.answers
        self.credits += other.credits
        self.milliseconds += other.milliseconds
        for band, count in other.latencies.items():
            self.latencies[band] = self.latencies.get(band, 0) + count

    @property
    def failure_percent(self) -> float:
        return 100 * self.failures / self.calls if self.calls else 0

    @property
    def mean_latency(self) -> int | None:
        return round(self.milliseconds / self.answers) if self.answers else None

    @property
    def slow_latency(self) -> int | None:
        """95% of the answers took no longer than this, which is at most a tenth above the true figure."""
        seen = 0
        for band in sorted(self.latencies, key=int):
            seen += self.latencies[band]
            if 20 * seen >= 19 * self.answers:
                return int(_BAND ** int(band))
        return None


def start_of(span: str, moment: datetime) -> datetime:
    return moment.replace(hour=moment.hour if span == Span.HOUR else 0, minute=0, second=0, microsecond=0)


def tally(after: int, through: int) -> dict[Cell, CallTotals]:
    """What the ledger rows with these ids add to each cell."""
    rows = Attempt.objects.filter(pk__gt=after, pk__lte=through)
    hours: defaultdict[tuple[datetime, int, str], CallTotals] = defaultdict(CallTotals)
    earlier = Attempt.objects.filter(FOLLOW_UP, call_id=OuterRef("call_id"), pk__lt=OuterRef("pk")).order_by("-pk")
    previous = rows.filter(FOLLOW_UP).values(previous=Coalesce(Subquery(earlier.values("pk")[:1]), "call_id"))
    # A failure that was followed up, perhaps folded long before, was not the end of its call after all.
    superseded = Attempt.objects.filter(FAILURE, pk__in=previous)
    for moment, member, entry in superseded.values_list("started_at", "member", "entry"):
        hours[start_of(Span.HOUR, moment), member, entry].add(CallTotals(calls=-1, failures=-1))

    columns = rows.values_list("started_at", "member", "entry", "outcome", "credits", "milliseconds")
    for moment, member, entry, outcome, credits, milliseconds in columns.iterator():
        figures = hours[start_of(Span.HOUR, moment), member, entry]
        figures.calls += 1
        figures.credits += credits
        if outcome == OK:
            band = str(ceil(log(max(milliseconds, 1), _BAND)))
            figures.answers += 1
            figures.milliseconds += milliseconds
            figures.latencies[band] = figures.latencies.get(band, 0) + 1
        elif outcome != PENDING:
            figures.failures += 1

    cells: defaultdict[Cell, CallTotals] = defaultdict(CallTotals)
    for (hour, member, entry), figures in hours.items():
        for span, who, where in product(LENGTHS, (member, EVERY_MEMBER), (entry, EVERY_ENTRY)):
            cells[Cell(span, start_of(span, hour), who, where)].add(figures)
    return cells
