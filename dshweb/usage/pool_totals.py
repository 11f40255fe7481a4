"""Our own count of what each pool has used. It comes from the ledger, so it outlasts any key."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

from django.db.models import Count
from django.db.models.functions import TruncHour

from dshweb.core.causes import MAY_BE_BILLED, Cause
from dshweb.core.db import sql
from dshweb.pools.models import Pool
from dshweb.usage.models import PENDING, Attempt, Span
from dshweb.usage.totals import start_of
from providers import vendors
from providers.contract import Operation

_UNANSWERED = {PENDING, Cause.INTERRUPTED, *MAY_BE_BILLED}
_ADD = """
    INSERT INTO ledger_pooltotal (pool, vendor, start, calls, amount, unconfirmed) VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (vendor, start, pool) DO UPDATE SET calls = ledger_pooltotal.calls + excluded.calls,
        amount = ledger_pooltotal.amount + excluded.amount,
        unconfirmed = ledger_pooltotal.unconfirmed + excluded.unconfirmed
"""
_SUMS = """
    WITH span (number, pool, vendor, since) AS (VALUES {})
    SELECT number, SUM(calls) FILTER (WHERE total.pool = span.pool), SUM(amount) FILTER (WHERE total.pool = span.pool),
        SUM(amount + unconfirmed)
    FROM span JOIN ledger_pooltotal total ON total.vendor = span.vendor AND start >= since GROUP BY number
"""


class PoolHour(NamedTuple):
    pool: int
    vendor: str
    start: datetime


class Since(NamedTuple):
    """A pool's use from the start of some moment's hour until now."""

    pool: Pool
    moment: datetime

    @property
    def hour(self) -> datetime:
        return start_of(Span.HOUR, self.moment)


@dataclass
class Charges:
    calls: int = 0
    amount: float = 0
    unconfirmed: float = 0


@dataclass
class OwnCount:
    calls: int = 0
    amount: float = 0
    most: float = 0  # that dshweb can have used at this vendor: through any pool, and with unanswered calls


def tally(after: int, through: int) -> dict[PoolHour, Charges]:
    """What the ledger rows with these ids add to each pool's hours."""
    rows = Attempt.objects.filter(pk__gt=after, pk__lte=through).exclude(key=None)
    columns = "pool", "pool__vendor_id", TruncHour("started_at", tzinfo=UTC), "operation", "outcome", "credits"
    hours: defaultdict[PoolHour, Charges] = defaultdict(Charges)
    for pool, vendor, start, operation, outcome, credits, calls in rows.values_list(*columns).annotate(Count("pk")):
        if vendor is None:  # the pool has been deleted
            continue
        charges, meter = hours[PoolHour(pool, vendor, start)], vendors()[vendor].meter
        if outcome in _UNANSWERED:  # an interrupted call has had its credits given back
            charges.unconfirmed += calls * meter.amount(Operation(operation), max(credits, 1))
        elif credits:
            charges.calls += calls
            charges.amount += calls * meter.amount(Operation(operation), credits)
    return hours


def add(hours: dict[PoolHour, Charges]) -> None:
    """Call this while holding the write lock."""
    rows = [
        (hour.pool, hour.vendor, sql.to_db_time(hour.start), charges.calls, charges.amount, charges.unconfirmed)
        for hour, charges in hours.items()
    ]
    sql.execute_many(_ADD, rows)


def stored(spans: Sequence[Since]) -> dict[Since, OwnCount]:
    """The count for each span, as far as the ledger has been folded."""
    counts = {span: OwnCount() for span in spans}
    values = [
        value
        for number, span in enumerate(spans)
        for value in (number, span.pool.pk, span.pool.vendor_id, sql.to_db_time(span.hour))
    ]
    statement = _SUMS.format(", ".join(["(%s, %s, %s, %s)"] * len(spans)))
    for number, calls, amount, most in sql.fetch_all(statement, values) if spans else []:
        counts[spans[number]] = OwnCount(int(calls or 0), amount or 0, most)
    return counts


def add_unfolded(counts: dict[Since, OwnCount], hours: dict[PoolHour, Charges]) -> None:
    for (span, count), (hour, charges) in product(counts.items(), hours.items()):
        if hour.vendor == span.pool.vendor_id and hour.start >= span.hour:
            count.most += charges.amount + charges.unconfirmed
            if hour.pool == span.pool.pk:
                count.calls += charges.calls
                count.amount += charges.amount
