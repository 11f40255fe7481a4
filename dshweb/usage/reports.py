"""Calls, failures and latency: the stored totals plus the rows not yet folded, so exact and current."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.team.models import Member
from dshweb.usage import rollups
from dshweb.usage.filters import ActivityFilter
from dshweb.usage.models import EVERY_ENTRY, EVERY_MEMBER, Span, Total
from dshweb.usage.totals import LENGTHS, SUMS, CallTotals, start_of, tally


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
        """Its start, as Activity's filter takes it."""
        return f"{timezone.localtime(self.series[0][0]):%Y-%m-%dT%H:%M}"


def summarize(over: ReportRange, wanted: ActivityFilter) -> UsageSummary:
    member, entry = wanted.member.pk if wanted.member else EVERY_MEMBER, wanted.entry or EVERY_ENTRY
    last = start_of(over.span, timezone.now())
    starts = [last - step * LENGTHS[over.span] for step in reversed(range(over.steps))]
    totals = Total.objects.filter(span=over.span, start__range=(starts[0], last))
    stored, tail = rollups.read_with_unrolled(
        lambda: (
            _by("start", totals.filter(member=member, entry=entry).values()),
            _by("entry", _summed(totals.filter(member=member), "entry")),
            _by("member", _summed(totals.filter(entry=entry, **({"member": member} if member else {})), "member")),
        ),
        tally,
    )
    series, entries, members = stored
    for cell, figures in tail.items():
        if cell.span == over.span and starts[0] <= cell.start <= last:
            if cell.member == member:
                entries[cell.entry].add(figures)
            if cell.entry == entry:
                members[cell.member].add(figures)
            if (cell.member, cell.entry) == (member, entry):
                series[cell.start].add(figures)
    total = CallTotals()
    for figures in series.values():
        total.add(figures)
    names = _names()
    return UsageSummary(
        over.span,
        total,
        [(start, series[start]) for start in starts],
        _ranked({name: each for name, each in entries.items() if name != EVERY_ENTRY and wanted.entry in ("", name)}),
        _ranked({names[pk]: each for pk, each in members.items() if pk and member in (EVERY_MEMBER, pk)}),
    )


def daily_totals(wanted: ActivityFilter) -> list[tuple[datetime, CallTotals]]:
    """Each UTC day with a call in it that the filter's times touch, newest first."""
    member, entry = wanted.member.pk if wanted.member else EVERY_MEMBER, wanted.entry or EVERY_ENTRY
    found, tail = rollups.read_with_unrolled(
        lambda: _by("start", Total.objects.filter(span=Span.DAY, member=member, entry=entry).values()), tally
    )
    for cell, figures in tail.items():
        if (cell.span, cell.member, cell.entry) == (Span.DAY, member, entry):
            found[cell.start].add(figures)
    return [
        (start, found[start])
        for start in sorted(found, reverse=True)
        if (not wanted.since or start + LENGTHS[Span.DAY] > wanted.since) and (not wanted.until or start < wanted.until)
    ]


def _summed(totals: QuerySet[Total], column: str) -> list[dict[str, Any]]:
    rows = totals.values_list(column).annotate(*(Sum(name) for name in SUMS))
    return [dict(zip((column, *SUMS), row, strict=True)) for row in rows]


def _by(column: str, rows: Any) -> defaultdict[Any, CallTotals]:
    return defaultdict(CallTotals, {row[column]: CallTotals.stored(row) for row in rows})


def _names() -> dict[int, str]:
    return dict(Member.objects.values_list("pk", "name"))


def _ranked(named: dict[str, CallTotals]) -> list[tuple[str, CallTotals]]:
    busy = [(name, figures) for name, figures in named.items() if figures.calls or figures.credits]
    return sorted(busy, key=lambda pair: (-pair[1].calls, pair[0]))
