"""What ledger rows add up to. A call counts once, where it ended, and credits count where they were charged."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import product
from math import ceil, log
from typing import Any, NamedTuple

import orjson
from django.db.models import Sum, TextField
from django.db.models.functions import Cast, Coalesce, Left

from dshweb.usage.models import EVERY_ENTRY, EVERY_MEMBER, OK, PENDING, Attempt, Call, Span

SPAN_LENGTHS: dict[str, timedelta] = {Span.HOUR: timedelta(hours=1), Span.DAY: timedelta(days=1)}
SUMMED_FIELDS = ("calls", "failures", "answers", "cache_hits", "saved_credits", "credits", "milliseconds")
# A ledger row's UTC hour, such as "2027-01-04 17". On SQLite, Django's `TruncHour` would call Python for every row.
HOUR_TEXT = Left(Cast("started_at", TextField()), 13)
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

    def count_calls(self, outcome: str, milliseconds: int, saved_credits: int | None, count: int) -> None:
        """Add `count` calls that are alike."""
        self.calls += count
        if saved_credits is not None:
            self.cache_hits += count
            self.saved_credits += count * saved_credits
        elif outcome == OK:
            self.answers += count
            self.milliseconds += count * milliseconds
            self.latencies[str(ceil(log(max(milliseconds, 1), _BAND_RATIO)))] += count
        elif outcome != PENDING:
            self.failures += count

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


def parse_hour(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def sum_ledger(first_id: int, last_id: int) -> dict[TotalKey, CallTotals]:
    """What the calls and attempts in this range of ids add to each total."""
    hours: defaultdict[tuple[str, int, str], CallTotals] = defaultdict(CallTotals)
    calls = Call.objects.filter(pk__range=(first_id, last_id))
    alike = calls.values_list(HOUR_TEXT, "member", "entry", "outcome", "milliseconds", "saved_credits")
    for hour, member, entry, *figures in alike.annotate(count=Sum(Coalesce("refusals", 1))):
        hours[hour, member, entry].count_calls(*figures)
    attempts = Attempt.objects.filter(pk__range=(first_id, last_id)).values_list(HOUR_TEXT, "call__member", "entry")
    for hour, member, entry, credits in attempts.annotate(Sum("credits")):
        hours[hour, member, entry].credits += credits

    totals: defaultdict[TotalKey, CallTotals] = defaultdict(CallTotals)
    for (hour, member, entry), figures in hours.items():
        for span, member_or_all, entry_or_all in product(SPAN_LENGTHS, (member, EVERY_MEMBER), (entry, EVERY_ENTRY)):
            totals[TotalKey(span, start_of(span, parse_hour(hour)), member_or_all, entry_or_all)].add(figures)
    return totals
