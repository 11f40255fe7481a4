"""What ledger rows add up to. A call counts once, where it ended, and credits count where they were charged."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import product
from math import ceil, log
from typing import Any, NamedTuple

import orjson

from dshweb.usage.models import EVERY_ENTRY, EVERY_MEMBER, OK, PENDING, Attempt, Call, Span

SPAN_LENGTHS: dict[str, timedelta] = {Span.HOUR: timedelta(hours=1), Span.DAY: timedelta(days=1)}
SUMMED_FIELDS = ("calls", "failures", "answers", "cache_hits", "saved_credits", "credits", "milliseconds")
_BAND_RATIO = 1.1  # latencies are counted in bands, each of which ends this many times later than the one before


class TotalKey(NamedTuple):
    """Which `Total` row some figures belong in."""

    span: str
    start: datetime
    member: int
    entry: str


@dataclass(slots=True)
class CallTotals:
    calls: int = 0
    failures: int = 0
    answers: int = 0
    cache_hits: int = 0
    saved_credits: int = 0
    credits: int = 0
    milliseconds: int = 0
    latencies: Counter[str] = field(default_factory=Counter)  # the number of answers in each band

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "CallTotals":
        sums = {name: int(row[name]) for name in SUMMED_FIELDS}
        return cls(**sums, latencies=Counter(orjson.loads(row.get("latencies", "{}"))))

    def to_row(self) -> list[Any]:
        return [*(getattr(self, name) for name in SUMMED_FIELDS), orjson.dumps(self.latencies).decode()]

    def add(self, other: "CallTotals") -> None:
        self.calls += other.calls
        self.failures += other.failures
        self.answers += other.answers
        self.cache_hits += other.cache_hits
        self.saved_credits += other.saved_credits
        self.credits += other.credits
        self.milliseconds += other.milliseconds
        self.latencies.update(other.latencies)

    def count_call(self, outcome: str, milliseconds: int, saved_credits: int | None, refusals: int | None) -> None:
        self.calls += refusals or 1
        if saved_credits is not None:
            self.cache_hits += 1
            self.saved_credits += saved_credits
        elif outcome == OK:
            self.answers += 1
            self.milliseconds += milliseconds
            self.latencies[str(ceil(log(max(milliseconds, 1), _BAND_RATIO)))] += 1
        elif outcome != PENDING:
            self.failures += refusals or 1

    @property
    def failure_percent(self) -> float:
        return 100 * self.failures / self.calls if self.calls else 0

    @property
    def mean_latency(self) -> int | None:
        return round(self.milliseconds / self.answers) if self.answers else None

    @property
    def slow_latency(self) -> int | None:
        """The time within which 95% of the answers came. It is at most a tenth above the true figure."""
        counted = 0
        for band in sorted(self.latencies, key=int):
            counted += self.latencies[band]
            if 100 * counted >= 95 * self.answers:
                return int(_BAND_RATIO ** int(band))
        return None


def start_of(span: str, moment: datetime) -> datetime:
    return moment.replace(hour=moment.hour if span == Span.HOUR else 0, minute=0, second=0, microsecond=0)


def sum_ledger(first_id: int, last_id: int) -> dict[TotalKey, CallTotals]:
    """What the calls and attempts in this range of ids add to each total."""
    hours: defaultdict[tuple[datetime, int, str], CallTotals] = defaultdict(CallTotals)
    calls = Call.objects.filter(pk__range=(first_id, last_id))
    fields = "started_at", "member", "entry", "outcome", "milliseconds", "saved_credits", "refusals"
    for started_at, member, entry, *figures in calls.values_list(*fields).iterator():
        hours[start_of(Span.HOUR, started_at), member, entry].count_call(*figures)
    attempts = Attempt.objects.filter(pk__range=(first_id, last_id))
    for started_at, member, entry, credits in attempts.values_list("started_at", "call__member", "entry", "credits"):
        hours[start_of(Span.HOUR, started_at), member, entry].credits += credits

    totals: defaultdict[TotalKey, CallTotals] = defaultdict(CallTotals)
    for (hour, member, entry), figures in hours.items():
        for span, member_or_all, entry_or_all in product(SPAN_LENGTHS, (member, EVERY_MEMBER), (entry, EVERY_ENTRY)):
            totals[TotalKey(span, start_of(span, hour), member_or_all, entry_or_all)].add(figures)
    return totals
