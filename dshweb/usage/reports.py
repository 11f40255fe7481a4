"""Calls, failures and latency over time. The ledger rows that are not yet rolled up are added to the stored totals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.team.models import Member
from dshweb.usage import rollups
from dshweb.usage.activity import ActivityFilter
from dshweb.usage.models import EVERY_ENTRY, EVERY_MEMBER, Span, Total
from dshweb.usage.totals import SPAN_LENGTHS, SUMMED_FIELDS, CallTotals, start_of, sum_ledger

Grouped = defaultdict[Any, CallTotals]


class ReportRange(NamedTuple):
    label: Any
    span: str
    steps: int  # the current hour or day is the last of them


RANGES = {
    "24h": ReportRange(_("24 hours"), Span.HOUR, 24),
    "7d": ReportRange(_("7 days"), Span.DAY, 7),
    "30d": ReportRange(_("30 days"), Span.DAY, 30),
}


@dataclass(frozen=True)
class UsageSummary:
    span: str
    total: CallTotals
    series: list[tuple[datetime, CallTotals]]
    entries: list[tuple[str, CallTotals]]  # busiest first
    members: list[tuple[str, CallTotals]]

    @property
    def since(self) -> str:
        """When it starts, written as Activity's filter takes a time."""
        return f"{timezone.localtime(self.series[0][0]):%Y-%m-%dT%H:%M}"


def summarize(over: ReportRange, filters: ActivityFilter) -> UsageSummary:
    member, entry = _member_and_entry(filters)
    last = start_of(over.span, timezone.now())
    starts = [last - step * SPAN_LENGTHS[over.span] for step in reversed(range(over.steps))]
    stored = Total.objects.filter(span=over.span, start__range=(starts[0], last))

    def read_totals() -> tuple[Grouped, Grouped, Grouped]:
        return (
            _group("start", stored.filter(member=member, entry=entry).values()),
            _sum_by("entry", stored.filter(member=member)),
            _sum_by("member", stored.filter(entry=entry, **({"member": member} if member else {}))),
        )

    groups, latest = rollups.read_up_to_date(read_totals, sum_ledger)
    by_start, by_entry, by_member = groups
    for key, totals in latest.items():
        if key.span == over.span and starts[0] <= key.start <= last:
            if key.member == member:
                by_entry[key.entry].add(totals)
            if key.entry == entry:
                by_member[key.member].add(totals)
            if (key.member, key.entry) == (member, entry):
                by_start[key.start].add(totals)

    total = CallTotals()
    for totals in by_start.values():
        total.add(totals)
    by_entry.pop(EVERY_ENTRY, None)
    by_member.pop(EVERY_MEMBER, None)
    names = dict(Member.objects.values_list("pk", "name"))
    return UsageSummary(
        span=over.span,
        total=total,
        series=[(start, by_start[start]) for start in starts],
        entries=_busiest_first({name: totals for name, totals in by_entry.items() if entry in (EVERY_ENTRY, name)}),
        members=_busiest_first({names[pk]: totals for pk, totals in by_member.items() if member in (EVERY_MEMBER, pk)}),
    )


def daily_totals(filters: ActivityFilter) -> list[tuple[datetime, CallTotals]]:
    """Each UTC day that has a call and that the filter's times touch, newest first."""
    member, entry = _member_and_entry(filters)
    stored = Total.objects.filter(span=Span.DAY, member=member, entry=entry)
    days, latest = rollups.read_up_to_date(lambda: _group("start", stored.values()), sum_ledger)
    for key, totals in latest.items():
        if (key.span, key.member, key.entry) == (Span.DAY, member, entry):
            days[key.start].add(totals)
    return [
        (start, days[start])
        for start in sorted(days, reverse=True)
        if not filters.since or start + SPAN_LENGTHS[Span.DAY] > filters.since
        if not filters.until or start < filters.until
    ]


def _member_and_entry(filters: ActivityFilter) -> tuple[int, str]:
    return filters.member.pk if filters.member else EVERY_MEMBER, filters.entry or EVERY_ENTRY


def _sum_by(column: str, totals: QuerySet[Total]) -> Grouped:
    rows = totals.values_list(column).annotate(*(Sum(name) for name in SUMMED_FIELDS))
    return _group(column, [dict(zip((column, *SUMMED_FIELDS), row, strict=True)) for row in rows])


def _group(column: str, rows: Iterable[Mapping[str, Any]]) -> Grouped:
    return defaultdict(CallTotals, {row[column]: CallTotals.from_row(row) for row in rows})


def _busiest_first(by_name: dict[str, CallTotals]) -> list[tuple[str, CallTotals]]:
    busy = [(name, totals) for name, totals in by_name.items() if totals.calls or totals.credits]
    return sorted(busy, key=lambda pair: (-pair[1].calls, pair[0]))
