"""The statements that run at every search, where the ORM would cost more than the call, and the totals' upserts."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from dshweb.core.db.sql import execute_many, fetch_all, placeholders, to_db_time
from dshweb.usage.models import PENDING, PoolTotal
from dshweb.usage.totals import SUMMED_FIELDS, CallTotals, TotalKey


class NewCall(NamedTuple):
    id: int
    started_at: Any  # from `to_db_time`
    member_id: int
    token_id: int | None
    token_name: str
    via: str
    operation: str
    attempted: bool
    entry: str
    outcome: str = PENDING
    milliseconds: int = 0
    skipped: str = ""
    saved_credits: int | None = None
    refusals: int | None = None


class NewAttempt(NamedTuple):
    id: int
    call_id: int
    started_at: Any  # from `to_db_time`
    entry: str
    fallback: bool
    pool_id: int | None
    key_id: int | None
    credential: str
    outcome: str
    credits: int
    status: int | None = None
    milliseconds: int = 0
    uncharged: int = 0
    waited: int = 0
    note: str = ""


class FinishedCall(NamedTuple):
    outcome: str
    entry: str
    milliseconds: int
    id: int


class FinishedAttempt(NamedTuple):
    outcome: str
    status: int | None
    milliseconds: int
    credits: int
    uncharged: int
    id: int


def _insert(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders(columns)})"


def _finish(table: str, columns: Sequence[str]) -> str:
    """Only a pending row is changed, so that one which was given up as abandoned stays so."""
    changes = ", ".join(f"{column} = %s" for column in columns if column != "id")
    return f"UPDATE {table} SET {changes} WHERE id = %s AND outcome = '{PENDING}'"


_INSERT_CALL = _insert("ledger_call", NewCall._fields)
_INSERT_ATTEMPT = _insert("ledger_attempt", NewAttempt._fields)
_FINISH_CALL = _finish("ledger_call", FinishedCall._fields)
_FINISH_ATTEMPT = _finish("ledger_attempt", FinishedAttempt._fields)


def insert_rows(calls: Sequence[NewCall], attempts: Sequence[NewAttempt]) -> None:
    execute_many(_INSERT_CALL, calls)
    execute_many(_INSERT_ATTEMPT, attempts)


def finish_rows(calls: Sequence[FinishedCall], attempts: Sequence[FinishedAttempt]) -> None:
    execute_many(_FINISH_CALL, calls)
    execute_many(_FINISH_ATTEMPT, attempts)


def finish_attempt(attempt: FinishedAttempt) -> bool:
    """Return False if the attempt had been given up as abandoned, and its credits refunded already."""
    return bool(fetch_all(f"{_FINISH_ATTEMPT} RETURNING id", attempt))


def count_refusals(counts: Mapping[int, int]) -> None:
    """Add to the rows that stand for floods of refusals, by their ids."""
    rows = [(count, call_id) for call_id, count in counts.items()]
    execute_many("UPDATE ledger_call SET refusals = refusals + %s WHERE id = %s", rows)


_LATEST_ATTEMPTS = """
    SELECT * FROM (
        SELECT entry, call_id, started_at, milliseconds, outcome, credential FROM ledger_attempt
        WHERE entry = %s ORDER BY call_id DESC LIMIT {limit}
    ) of_one_entry
"""


def latest_sent_attempts(entry_ids: Sequence[str], limit: int) -> list[tuple[Any, ...]]:
    """Of each entry's latest attempts, those that were sent: the entry, operation, via, start, time and outcome."""
    rows = []
    for start in range(0, len(entry_ids), 100):  # SQLite limits the parts of one statement
        ids = entry_ids[start : start + 100]
        statement = f"""
            SELECT latest.entry, operation, via, latest.started_at, latest.milliseconds, latest.outcome
            FROM ({" UNION ALL ".join([_LATEST_ATTEMPTS.format(limit=limit)] * len(ids))}) latest
            JOIN ledger_call ON ledger_call.id = call_id WHERE credential <> ''
        """
        rows += fetch_all(statement, ids)
    return rows


_TOTAL_FIGURES = (*SUMMED_FIELDS, "latencies")
_SAVE_TOTAL = f"""
    {_insert("ledger_total", ("member", "span", "start", "entry", *_TOTAL_FIGURES))}
    ON CONFLICT (member, span, start, entry) DO UPDATE
    SET {", ".join(f"{column} = excluded.{column}" for column in _TOTAL_FIGURES)}
"""


def save_totals(totals: Mapping[TotalKey, CallTotals]) -> None:
    """Store each total in place of the one that it had. This holds the write lock far less long than the ORM."""
    rows = [(key.member, key.span, to_db_time(key.start), key.entry, *new.to_row()) for key, new in totals.items()]
    execute_many(_SAVE_TOTAL, rows)


_ADD_POOL_TOTAL = f"""
    {_insert("ledger_pooltotal", ("pool", "vendor", "start", "calls", "amount", "unconfirmed"))}
    ON CONFLICT (vendor, start, pool) DO UPDATE
    SET calls = ledger_pooltotal.calls + excluded.calls,
        amount = ledger_pooltotal.amount + excluded.amount,
        unconfirmed = ledger_pooltotal.unconfirmed + excluded.unconfirmed
"""


def add_pool_totals(totals: Iterable[PoolTotal]) -> None:
    rows = [(t.pool, t.vendor, to_db_time(t.start), t.calls, t.amount, t.unconfirmed) for t in totals]
    execute_many(_ADD_POOL_TOTAL, rows)


_SUM_POOL_TOTALS = """
    WITH period (number, pool, vendor, since) AS (VALUES {periods})
    SELECT number,
        COALESCE(SUM(calls) FILTER (WHERE total.pool = period.pool), 0),
        COALESCE(SUM(amount) FILTER (WHERE total.pool = period.pool), 0),
        SUM(amount + unconfirmed)
    FROM period JOIN ledger_pooltotal total ON total.vendor = period.vendor AND start >= since
    GROUP BY number
"""


def sum_pool_totals(periods: Sequence[tuple[int, str, datetime]]) -> list[tuple[Any, ...]]:
    """Sum many periods in one query. Each is a pool's id, its vendor's id and a start.

    A row has the period's position, the pool's calls, their amount, and the most that all the vendor's pools used.
    """
    values = []
    for number, (pool_id, vendor_id, start) in enumerate(periods):
        values += [number, pool_id, vendor_id, to_db_time(start)]
    statement = _SUM_POOL_TOTALS.format(periods=", ".join(["(%s, %s, %s, %s)"] * len(periods)))
    return fetch_all(statement, values) if periods else []
