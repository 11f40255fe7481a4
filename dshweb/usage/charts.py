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
    def title(of: CallTotals) -> str:
        return _("Calls: %(calls)s. Failed: %(failures)s.") % {"calls": f"{of.calls:,}", "failures": f"{of.failures:,}"}

    return _chart(report, lambda of: (of.calls, of.failures), title)


def latency(report: UsageSummary) -> Chart:
    def title(of: CallTotals) -> str:
        if not of.answers:
            return _("No answers.")
        times = {"mean": f"{of.mean_latency:,}", "slow": f"{of.slow_latency:,}"}
        return _("Mean %(mean)s ms. 95%% within %(slow)s ms.") % times

    return _chart(report, lambda of: (of.mean_latency or 0, 0), title)


def _chart(
    report: UsageSummary, measure: Callable[[CallTotals], tuple[int, int]], title: Callable[[CallTotals], str]
) -> Chart:
    highest = max(measure(figures)[0] for _start, figures in report.series)
    top = next(top for power in count() for step in (2, 4, 6, 8, 10) if (top := step * 10**power) >= highest)
    steps = len(report.series)
    slot, every = 100 / steps, 2 if steps <= 7 else 6
    bars = []
    for index, (start, figures) in enumerate(report.series):
        height, mark = (max(100 * value / top, MIN_MARK) if value else 0 for value in measure(figures))
        short, full = _names(report.span, start)
        sizes = (index + 0.15) * slot, (index + 0.5) * slot, 100 - height, height, mark
        x, middle, y, tall, marked = (f"{size:.2f}%" for size in sizes)
        labelled = (steps - 1 - index) % every == (0 if steps <= 7 else 2)
        bars.append(Bar(x, middle, y, tall, marked, short if labelled else "", f"{full}\n{title(figures)}"))
    return Chart(f"{0.7 * slot:.2f}%", top, top // 2, bars)


def _names(span: str, start: datetime) -> tuple[str, str]:
    if span == Span.DAY:
        return f"{start:%m-%d}", f"{start:%Y-%m-%d} UTC"
    local = timezone.localtime(start)
    return f"{local:%H:%M}", f"{local:%Y-%m-%d %H:%M}"
