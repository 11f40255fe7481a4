"""Opening and completing ledger rows. Call these while holding the write lock."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from dshweb.causes import Cause
from dshweb.db import sql
from dshweb.db.locks import locked
from dshweb.ledger.models import PENDING, Attempt
from dshweb.team import budgets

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
    sql.for_each(_OPEN, rows)


def complete(rows: Sequence[Completed]) -> None:
    sql.for_each(_COMPLETE, rows)


def complete_one(row: Completed) -> bool:
    """False if the row had been given up for abandoned, and its credits given back already."""
    return bool(sql.rows(_COMPLETE + " RETURNING id", row))


def release_abandoned() -> None:
    """Close the attempts of a worker that died. The member got no answer, so their reservation goes back."""
    abandoned = Attempt.objects.filter(outcome=PENDING, started_at__lt=timezone.now() - ABANDONED_AFTER)
    if not abandoned.exists():
        return
    with locked():
        refunds: Counter[tuple[int, date]] = Counter()
        for member_id, started_at, credits in abandoned.values_list("member", "started_at", "credits"):
            refunds[member_id, started_at.date()] -= credits
        budgets.add(refunds)
        abandoned.update(outcome=Cause.INTERRUPTED, credits=0)
