"""Folding the ledger into totals, and dropping rows once they are folded and old.

Every search waits for the write lock, so the reading and adding are done before taking it.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import orjson
from django.db.models import Max, Min, Q
from django.utils import timezone

from dshweb.dashboard import pool_totals
from dshweb.dashboard.figures import SUMS, Cell, Figures, tally
from dshweb.dashboard.models import Incident, Progress, Sample, Span, Total
from dshweb.db import sql
from dshweb.db.locks import locked
from dshweb.ledger.models import FOLLOW_UP, OK, PENDING, Attempt
from dshweb.search.attempts import PROBE

Stored = TypeVar("Stored")
Tail = TypeVar("Tail")

BATCH = 10_000
ROWS_KEPT = timedelta(days=90)
HOURS_KEPT = timedelta(days=2)
SAMPLES_KEPT = timedelta(days=8)

_FIGURES = (*SUMS, "latencies")
_STORE = f"""
    INSERT INTO dashboard_total ({", ".join(Cell._fields + _FIGURES)})
    VALUES ({", ".join(["%s"] * len(Cell._fields + _FIGURES))})
    ON CONFLICT (member, span, start, entry) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIGURES)}
"""


def progress() -> Progress:
    return Progress.objects.filter(pk=1).first() or Progress(pk=1)


def has_search(after: int) -> bool:
    """Whether a call other than a probe was answered after this ledger id."""
    return Attempt.objects.filter(pk__gt=after, outcome=OK).exclude(via=PROBE).exists()


def has_ever_searched() -> bool:
    seen = progress()
    return seen.searched or has_search(seen.folded)


def with_tail(read: Callable[[], Stored], tally_rows: Callable[[int, int], Tail]) -> tuple[Stored, Tail]:
    """Read stored totals, again if a fold came in between, and tally the rows that they lack."""
    folded = progress().folded
    while True:
        before, stored, folded = folded, read(), progress().folded
        if folded == before:
            return stored, tally_rows(folded, Attempt.objects.aggregate(last=Max("pk", default=0))["last"])


def fold() -> bool:
    """Fold the next rows, up to the first that is still pending. Says whether more may be waiting."""
    seen = progress()
    waiting = Attempt.objects.filter(pk__gt=seen.folded).order_by("pk")[:BATCH]
    ends = waiting.aggregate(last=Max("pk"), pending=Min("pk", filter=Q(outcome=PENDING)))
    through: int | None = ends["pending"] - 1 if ends["pending"] else ends["last"]
    if not through or through == seen.folded:
        return False
    cells = tally(seen.folded, through)
    near = {"start__in": {cell.start for cell in cells}, "member__in": {cell.member for cell in cells}}
    for row in Total.objects.filter(span__in=Span.values, **near).values():
        if figures := cells.get(Cell(row["span"], row["start"], row["member"], row["entry"])):
            figures.add(Figures.stored(row))
    rows = [
        (
            *cell._replace(span=str(cell.span), start=sql.moment(cell.start)),
            *(getattr(figures, name) for name in SUMS),
            orjson.dumps(figures.latencies).decode(),
        )
        for cell, figures in cells.items()
    ]
    pool_hours = pool_totals.tally(seen.folded, through)
    searched = seen.searched or has_search(seen.folded)
    with locked():
        if progress().folded != seen.folded:
            return False  # another worker was quicker
        sql.for_each(_STORE, rows)
        pool_totals.add(pool_hours)
        Progress(pk=1, folded=through, searched=searched).save()
    return through - seen.folded >= BATCH


def prune() -> bool:
    """Drop the oldest calls, each with all its attempts. Says whether more may be waiting."""
    folded = Attempt.objects.filter(pk__lte=progress().folded)
    oldest = list(folded.order_by("pk").values_list("pk", "started_at")[:BATCH])
    cutoff = timezone.now() - ROWS_KEPT
    old = [pk for pk, started_at in oldest if started_at < cutoff]
    if old:
        with locked():
            folded.filter(pk__in=old).delete()
            follow_ups = Attempt.objects.filter(FOLLOW_UP, call_id__in=old).values_list("pk", flat=True)
            folded.filter(pk__in=list(follow_ups)).delete()
    return len(old) == BATCH


def forget_old_detail() -> None:
    now = timezone.now()
    with locked():
        Total.objects.filter(span=Span.HOUR, start__lt=now - HOURS_KEPT).delete()
        Sample.objects.filter(at__lt=now - SAMPLES_KEPT).delete()
        Incident.objects.filter(closed_at__lt=now - ROWS_KEPT).delete()
