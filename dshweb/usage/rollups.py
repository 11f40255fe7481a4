"""Folding the ledger into totals, and dropping rows once they are folded and old.

Every search waits for the write lock, so the reading and adding are done before taking it.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import orjson
from django.db.models import Max, Min, Q
from django.utils import timezone

from dshweb.core.db import sql
from dshweb.core.db.locks import write_lock
from dshweb.usage import pool_totals
from dshweb.usage.models import (
    CONNECTION_TEST,
    FOLLOW_UP,
    OK,
    PENDING,
    Attempt,
    RollupProgress,
    Span,
    SpendSample,
    Total,
)
from dshweb.usage.totals import SUMS, CallTotals, Cell, tally

Stored = TypeVar("Stored")
Tail = TypeVar("Tail")

BATCH = 10_000
ROWS_KEPT = timedelta(days=90)
HOURS_KEPT = timedelta(days=2)
SAMPLES_KEPT = timedelta(days=8)

_FIGURES = (*SUMS, "latencies")
_STORE = f"""
    INSERT INTO ledger_total ({", ".join(Cell._fields + _FIGURES)})
    VALUES ({", ".join(["%s"] * len(Cell._fields + _FIGURES))})
    ON CONFLICT (member, span, start, entry) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIGURES)}
"""


def progress() -> RollupProgress:
    return RollupProgress.objects.filter(pk=1).first() or RollupProgress(pk=1)


def has_search(after: int) -> bool:
    """Whether a call other than a probe was answered after this ledger id."""
    return Attempt.objects.filter(pk__gt=after, outcome=OK).exclude(via=CONNECTION_TEST).exists()


def has_ever_searched() -> bool:
    seen = progress()
    return seen.searched or has_search(seen.folded)


def read_with_unrolled(read: Callable[[], Stored], tally_rows: Callable[[int, int], Tail]) -> tuple[Stored, Tail]:
    """Read stored totals, again if a fold came in between, and tally the rows that they lack."""
    folded = progress().folded
    while True:
        before, stored, folded = folded, read(), progress().folded
        if folded == before:
            return stored, tally_rows(folded, Attempt.objects.aggregate(last=Max("pk", default=0))["last"])


def roll_up() -> bool:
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
            figures.add(CallTotals.stored(row))
    rows = [
        (
            *cell._replace(span=str(cell.span), start=sql.to_db_time(cell.start)),
            *(getattr(figures, name) for name in SUMS),
            orjson.dumps(figures.latencies).decode(),
        )
        for cell, figures in cells.items()
    ]
    pool_hours = pool_totals.tally(seen.folded, through)
    searched = seen.searched or has_search(seen.folded)
    with write_lock():
        if progress().folded != seen.folded:
            return False  # another worker was quicker
        sql.execute_many(_STORE, rows)
        pool_totals.add(pool_hours)
        RollupProgress(pk=1, folded=through, searched=searched).save()
    return through - seen.folded >= BATCH


def delete_old_calls() -> bool:
    """Drop the oldest calls, each with all its attempts. Says whether more may be waiting."""
    folded = Attempt.objects.filter(pk__lte=progress().folded)
    oldest = list(folded.order_by("pk").values_list("pk", "started_at")[:BATCH])
    cutoff = timezone.now() - ROWS_KEPT
    old = [pk for pk, started_at in oldest if started_at < cutoff]
    if old:
        with write_lock():
            folded.filter(pk__in=old).delete()
            follow_ups = Attempt.objects.filter(FOLLOW_UP, call_id__in=old).values_list("pk", flat=True)
            folded.filter(pk__in=list(follow_ups)).delete()
    return len(old) == BATCH


def delete_old_totals() -> None:
    now = timezone.now()
    with write_lock():
        Total.objects.filter(span=Span.HOUR, start__lt=now - HOURS_KEPT).delete()
        SpendSample.objects.filter(at__lt=now - SAMPLES_KEPT).delete()
