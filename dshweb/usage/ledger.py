"""Opening and completing ledger rows. Call these while holding the write lock."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Q, Subquery
from django.utils import timezone

from dshweb.core.causes import Cause
from dshweb.core.db import sql
from dshweb.core.db.locks import write_lock
from dshweb.pools.models import Key
from dshweb.team import budgets
from dshweb.usage.models import PENDING, Attempt
from providers.contract import Operation

ABANDONED_AFTER = timedelta(minutes=6)  # longer than any call may take


class Opened(NamedTuple):
    id: int
    call_id: int
    started_at: Any
    member_id: int
    via: str
    entry: str
    fallback: bool
    operation: str
    pool_id: int | None
    key_id: int | None
    credential: str
    outcome: str
    credits: int
    milliseconds: int = 0


class Completed(NamedTuple):
    outcome: str
    status: int | None
    milliseconds: int
    credits: int
    id: int


_OPEN = f"INSERT INTO ledger_attempt ({', '.join(Opened._fields)}) VALUES ({', '.join(['%s'] * len(Opened._fields))})"
_COMPLETE = f"""
    UPDATE ledger_attempt SET outcome = %s, status = %s, milliseconds = %s, credits = %s
    WHERE id = %s AND outcome = '{PENDING}'
"""


def open_rows(rows: Sequence[Opened]) -> None:
    sql.execute_many(_OPEN, rows)


def complete(rows: Sequence[Completed]) -> None:
    sql.execute_many(_COMPLETE, rows)


def complete_one(row: Completed) -> bool:
    """False if the row had been given up for abandoned, and its credits given back already."""
    return bool(sql.fetch_all(_COMPLETE + " RETURNING id", row))


def release_abandoned() -> None:
    """Close the attempts of a worker that died. The member got no answer, so their reservation goes back."""
    abandoned = Attempt.objects.filter(outcome=PENDING, started_at__lt=timezone.now() - ABANDONED_AFTER)
    if not abandoned.exists():
        return
    with write_lock():
        refunds: Counter[tuple[int, date]] = Counter()
        for member_id, started_at, credits in abandoned.values_list("member", "started_at", "credits"):
            refunds[member_id, started_at.date()] -= credits
        budgets.charge(refunds)
        abandoned.update(outcome=Cause.INTERRUPTED, credits=0)


def recent_use_of_account(key: Key, since: datetime) -> dict[int, float]:
    """On the gauge's scale, for this key and each other one of its account. Calls under way count at their most."""
    keys = Key.objects.filter(Q(pk=key.pk) | Q(account__keys=key.pk))
    first = Attempt.objects.filter(started_at__gte=since).order_by("started_at", "pk").values("pk")[:1]
    rows = Attempt.objects.filter(key__in=keys, pk__gte=Subquery(first))  # ids rise with time, and are in the index
    amounts: defaultdict[int, float] = defaultdict(float)
    for key_id, operation, credits, calls in rows.values_list("key", "operation", "credits").annotate(Count("pk")):
        amounts[key_id] += calls * key.pool.vendor.meter.amount(Operation(operation), credits)
    return amounts
