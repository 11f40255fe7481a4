"""Rolling the ledger up into totals, and deleting its rows once they are rolled up and old.

Every search waits for the write lock, so the reading and adding are done before taking it.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.db.models import Max, Min, Q
from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.usage import ledger, pool_totals, sql
from dshweb.usage.models import PENDING, Attempt, Call, RollupProgress, Span, SpendSample, Total
from dshweb.usage.totals import CallTotals, TotalKey, sum_ledger

Stored = TypeVar("Stored")
Latest = TypeVar("Latest")

BATCH = 10_000
ROWS_KEPT = timedelta(days=90)
HOURS_KEPT = timedelta(days=2)
SAMPLES_KEPT = timedelta(days=8)
_HIGHEST_ID = 2**63 - 1


def read_up_to_date(read_totals: Callable[[], Stored], sum_rows: Callable[[int, int], Latest]) -> tuple[Stored, Latest]:
    """Return the stored totals, and the sum of the ledger rows that they lack. Together they are exact."""
    while True:
        last_id = RollupProgress.current().last_id
        stored = read_totals()
        if RollupProgress.current().last_id == last_id:  # otherwise a roll-up came between, and would count twice
            return stored, sum_rows(last_id + 1, _HIGHEST_ID)


def roll_up() -> bool:
    """Add the next batch of rows to the totals. Return whether more may be waiting."""
    first_id = RollupProgress.current().last_id + 1
    last_id = _last_finished_id(first_id)
    if last_id < first_id:
        return False
    totals = sum_ledger(first_id, last_id)
    _add_stored_totals(totals)
    pool_hours = pool_totals.sum_attempts(first_id, last_id)
    searched = ledger.has_ever_searched()
    with write_lock():
        if RollupProgress.current().last_id + 1 != first_id:
            return False  # another worker was quicker
        sql.save_totals(totals)
        sql.add_pool_totals(pool_hours)
        RollupProgress(pk=1, last_id=last_id, searched=searched).save()
    return last_id - first_id + 1 >= BATCH


def _last_finished_id(first_id: int) -> int:
    """Where the next batch ends. It stops before the first row that may still change."""
    last_id: int = Call.objects.filter(pk__gte=first_id).order_by("pk")[:BATCH].aggregate(id=Max("pk", default=0))["id"]
    still_counting = Q(refusals__isnull=False, started_at__gt=timezone.now() - 3 * ledger.FLOOD_WINDOW)
    for rows in Call.objects.filter(Q(outcome=PENDING) | still_counting), Attempt.objects.filter(outcome=PENDING):
        last_id = rows.filter(pk__range=(first_id, last_id)).aggregate(id=Min("pk", default=last_id + 1))["id"] - 1
    return last_id


def _add_stored_totals(additions: dict[TotalKey, CallTotals]) -> None:
    starts, members = {key.start for key in additions}, {key.member for key in additions}
    for row in Total.objects.filter(span__in=Span.values, start__in=starts, member__in=members).values():
        if figures := additions.get(TotalKey(row["span"], row["start"], row["member"], row["entry"])):
            figures.add(CallTotals.from_row(row))


def delete_old_calls() -> bool:
    """Delete the next batch of old calls, each with its attempts. Return whether more may be waiting."""
    last_id = RollupProgress.current().last_id
    oldest = Call.objects.filter(pk__lte=last_id).exclude(attempts__pk__gt=last_id).order_by("pk")[:BATCH]
    cutoff = timezone.now() - ROWS_KEPT
    old_ids = [pk for pk, started_at in oldest.values_list("pk", "started_at") if started_at < cutoff]
    if old_ids:
        with write_lock():
            Attempt.objects.filter(call__in=old_ids).delete()
            Call.objects.filter(pk__in=old_ids).delete()
    return len(old_ids) == BATCH


def delete_old_totals() -> None:
    """Daily totals are kept for good."""
    now = timezone.now()
    with write_lock():
        Total.objects.filter(span=Span.HOUR, start__lt=now - HOURS_KEPT).delete()
        SpendSample.objects.filter(at__lt=now - SAMPLES_KEPT).delete()
