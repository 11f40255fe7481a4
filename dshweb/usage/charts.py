"""The geometry of the usage charts, in percentages: a chart fits any width, and its text keeps its size."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.usage.models import Span
from dshweb.usage.reports import UsageSummary
from dshweb.usage.totals import CallTotals

MIN_MARK = 1.5  # so that one failure among thousands of calls can still be seen


@dataclass(frozen=True)
class Bar:
    x: str
    middle: str
    y: str
    height: str
    mark: str  # the height of the part that failed, at its top
    label: str  # on the axis, where there is room
    title: str


@dataclass(frozen=True)
class Chart:
    width: str  # of a bar
    top: int
    half: int
    bars: list[Bar]


def calls(report: UsageSummary) -> Chart:
    def title(totals: CallTotals) -> str:
        counts = {"calls": f"{totals.calls:,}", "failures": f"{totals.failures:,}"}
        return _("Calls: %(calls)s. Failed: %(failures)s.") % counts

    return _chart(report, lambda totals: (totals.calls, totals.failures), title)


def latency(report: UsageSummary) -> Chart:
    def title(totals: CallTotals) -> str:
        if not totals.answers:
            return _("No answers.")
        times = {"mean": f"{totals.mean_latency:,}", "slow": f"{totals.slow_latency:,}"}
        return _("Mean %(mean)s ms. 95%% within %(slow)s ms.") % times

    return _chart(report, lambda totals: (totals.mean_latency or 0, 0), title)


def _chart(
    report: UsageSummary, measure: Callable[[CallTotals], tuple[int, int]], title: Callable[[CallTotals], str]
) -> Chart:
    """`measure` gives a bar's value, and how much of that is marked as failed."""
    highest = max(measure(totals)[0] for _start, totals in report.series)
    round_numbers = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    top = next(number for number in round_numbers if number >= highest)
    steps = len(report.series)
    slot = 100 / steps
    labelled = range(steps - 1, -1, -2) if steps <= 7 else range(steps - 3, -1, -6)
    bars = []
    for index, (start, totals) in enumerate(report.series):
        height, mark = (max(100 * value / top, MIN_MARK) if value else 0 for value in measure(totals))
        short_name, full_name = _names(report.span, start)
        bars.append(
            Bar(
                x=f"{(index + 0.15) * slot:.2f}%",
                middle=f"{(index + 0.5) * slot:.2f}%",
                y=f"{100 - height:.2f}%",
                height=f"{height:.2f}%",
                mark=f"{mark:.2f}%",
                label=short_name if index in labelled else "",
                title=f"{full_name}\n{title(totals)}",
            )
        )
    return Chart(f"{0.7 * slot:.2f}%", top, top // 2, bars)


def _names(span: str, start: datetime) -> tuple[str, str]:
    if span == Span.DAY:
        return f"{start:%m-%d}", f"{start:%Y-%m-%d} UTC"
    local = timezone.localtime(start)
    return f"{local:%H:%M}", f"{local:%Y-%m-%d %H:%M}"
