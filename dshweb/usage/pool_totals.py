"""Our own count of what each pool has used. It comes from the ledger, so it outlasts any key."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import NamedTuple

from django.db.models import Count

from dshweb.core.causes import MAY_BE_BILLED, Cause
from dshweb.pools.models import Pool
from dshweb.usage import sql
from dshweb.usage.models import BILLED, PENDING, Attempt, PoolTotal
from dshweb.usage.totals import HOUR_TEXT, parse_hour
from providers import vendors
from providers.contract import Operation

_UNANSWERED = {PENDING, Cause.INTERRUPTED, *MAY_BE_BILLED}


class PoolPeriod(NamedTuple):
    """The time from the start of some hour until now, for one pool."""

    pool: Pool
    first_hour: datetime


@dataclass
class OwnCount:
    calls: int = 0
    amount: float = 0
    upper_bound: float = 0  # the most that dshweb can have used at this vendor, in any pool, answered or not


def sum_attempts(first_id: int, last_id: int) -> list[PoolTotal]:
    """What the attempts in this range of ids add to the pools' hours. One hour may come in several parts."""
    attempts = Attempt.objects.filter(pk__range=(first_id, last_id)).exclude(key=None)
    groups = attempts.values_list("pool", "pool__vendor_id", HOUR_TEXT, "call__operation", "outcome", BILLED)
    totals = []
    for pool_id, vendor_id, hour, operation, outcome, credits, count in groups.annotate(Count("pk")):
        if vendor_id is None:  # the pool has been deleted
            continue
        meter = vendors()[vendor_id].meter
        total = PoolTotal(pool=pool_id, vendor=vendor_id, start=parse_hour(hour), calls=0, amount=0, unconfirmed=0)
        if outcome in _UNANSWERED:  # 0.1.0 kept no figure for an attempt that was interrupted
            total.unconfirmed = count * meter.amount(Operation(operation), max(credits, 1))
        elif credits:
            total.calls = count
            total.amount = count * meter.amount(Operation(operation), credits)
        totals.append(total)
    return totals


def stored_counts(periods: Sequence[PoolPeriod]) -> dict[PoolPeriod, OwnCount]:
    """The count for each period, as far as the ledger has been rolled up."""
    counts = {period: OwnCount() for period in periods}
    rows = sql.sum_pool_totals([(period.pool.pk, period.pool.vendor_id, period.first_hour) for period in periods])
    for position, calls, amount, upper_bound in rows:
        counts[periods[position]] = OwnCount(int(calls), amount, upper_bound)
    return counts


def add_to_counts(counts: dict[PoolPeriod, OwnCount], totals: Iterable[PoolTotal]) -> None:
    for (period, count), total in product(counts.items(), totals):
        if total.vendor == period.pool.vendor_id and total.start >= period.first_hour:
            count.upper_bound += total.amount + total.unconfirmed
            if total.pool == period.pool.pk:
                count.calls += total.calls
                count.amount += total.amount
