"""The books of a search: its key, its budget and its ledger row, for a whole batch of calls in one transaction.

An attempt is opened before the vendor is called and closed before the caller is answered. So budgets are exact
across workers, and no answered call can be missing from the ledger.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from typing import Literal

from django.db import connection
from django.utils import timezone

from dshweb.core.causes import CallError
from dshweb.core.db import sql
from dshweb.core.db.locks import write_lock
from dshweb.pools import selection
from dshweb.pools.models import Pool
from dshweb.search.attempts import Attempt
from dshweb.team import budgets, tokens
from dshweb.usage import ledger
from dshweb.usage.models import OK, PENDING

Job = tuple[Literal["open", "close"], Attempt]


def do_books(jobs: list[Job]) -> list[None]:
    opening = [attempt for step, attempt in jobs if step == "open"]
    closing = [attempt for step, attempt in jobs if step == "close"]
    _tune_connection()
    try:
        with write_lock(attempts=len(opening)) as ids:
            now = timezone.now()
            _close([attempt for attempt in closing if attempt not in opening], now)  # frees credit and benches keys
            _open(opening, iter(ids), now)
            _close([attempt for attempt in closing if attempt in opening], now)  # their callers hung up at once
    except Exception:
        for attempt in opening:
            attempt.id = None  # rolled back, so there is nothing to close
        raise
    return [None] * len(jobs)


def _tune_connection() -> None:
    """On this thread's SQLite connection alone. Its commits survive a crash, if not the last instant of a power cut.

    With many members and keys each batch touches pages all over the ledger's indexes, hence the larger sizes.
    """
    if connection.connection is None and connection.vendor == "sqlite":
        for pragma in "synchronous=NORMAL", "cache_size=-16000", "wal_autocheckpoint=10000":
            sql.fetch_all(f"PRAGMA {pragma}", [])


def _open(attempts: list[Attempt], ids: Iterator[int], now: datetime) -> None:
    if not attempts:
        return
    budget = budgets.BatchBudgets([attempt.errand.member for attempt in attempts], now)
    rotations = _rotations(attempts, now)
    amounts: defaultdict[int, float] = defaultdict(float)
    turns, rows = {}, []
    for attempt, row_id in zip(attempts, ids, strict=True):
        errand = attempt.errand
        try:
            _admit(attempt, row_id, budget, rotations, now)
        except CallError as refusal:
            attempt.refusal, attempt.outcome, attempt.credential = refusal, refusal.cause, None
            if attempt.tried:  # its earlier attempts already tell the story
                continue
        key_id = attempt.credential.key_id if attempt.credential else None
        if key_id:
            amounts[key_id] += attempt.amount(attempt.credits)
            if not errand.probing:
                turns[key_id] = row_id
        attempt.id, attempt.opened_at = row_id, now
        errand.attempts.append(attempt)
        rows.append(_row(attempt, row_id, key_id, now))
    ledger.open_rows(rows)
    selection.add_usage(amounts, turns)
    budget.save()
    used = [attempt.errand.token for attempt in attempts]
    tokens.record_use([token.pk for token in used if token and tokens.should_record_use(token, now)], now)


def _rotations(attempts: list[Attempt], now: datetime) -> dict[Pool, selection.KeySelector]:
    depths: Counter[Pool] = Counter()
    for attempt in attempts:
        if attempt.pool:
            depths[attempt.pool] += 1 + len(attempt.tried)
    return {pool: selection.KeySelector(pool, depth, now) for pool, depth in depths.items()}


def _admit(
    attempt: Attempt,
    row_id: int,
    budget: budgets.BatchBudgets,
    rotations: dict[Pool, selection.KeySelector],
    now: datetime,
) -> None:
    if attempt.refusal:
        raise attempt.refusal
    budget.check(attempt.errand.member, attempt.credits)
    if attempt.pool and attempt.credential is None:
        keys = rotations[attempt.pool]
        if attempt.errand.probing:
            attempt.credential = keys.take_for_probe(attempt.tried)
        elif not attempt.tried and attempt.pool.vendor.meter.counts(attempt.operation):
            attempt.credential = keys.take_for_trial()
        attempt.credential = attempt.credential or keys.take(attempt.tried, row_id, attempt.amount(attempt.credits))
        if attempt.credential is None:
            raise selection.no_key_error(attempt.pool, now)
    budget.reserve(attempt.errand.member, attempt.credits)


def _row(attempt: Attempt, row_id: int, key_id: int | None, now: datetime) -> ledger.Opened:
    errand = attempt.errand
    return ledger.Opened(
        id=row_id,
        call_id=errand.attempts[0].id or row_id,
        started_at=sql.to_db_time(now),
        member_id=errand.member.pk,
        via=errand.via,
        entry=attempt.entry_id,
        fallback=errand.fallback,
        operation=attempt.operation.value,
        pool_id=attempt.pool.pk if attempt.pool else None,
        key_id=key_id,
        credential=attempt.key_name,
        outcome=attempt.refusal.cause.value if attempt.refusal else PENDING,
        credits=0 if attempt.refusal else attempt.credits,
    )


def _close(attempts: list[Attempt], now: datetime) -> None:
    as_reserved = []
    corrections: Counter[tuple[int, date]] = Counter()
    amounts: defaultdict[int, float] = defaultdict(float)
    for attempt in attempts:
        if attempt.id is None or attempt.opened_at is None or attempt.credential is None:
            continue
        row = ledger.Completed(str(attempt.outcome), attempt.status, attempt.milliseconds, attempt.charged, attempt.id)
        if attempt.charged == attempt.credits:
            as_reserved.append(row)
        elif ledger.complete_one(row):
            corrections[attempt.errand.member.pk, attempt.opened_at.date()] += attempt.charged - attempt.credits
            if key_id := attempt.credential.key_id:
                amounts[key_id] += attempt.amount(attempt.charged) - attempt.amount(attempt.credits)
        changes_keys = attempt.pool and not attempt.errand.probing
        if attempt.outcome == OK and (attempt.credential.on_trial or (attempt.retrying and changes_keys)):
            selection.reinstate_key(attempt.credential, attempt.opened_at)
        elif attempt.verdict and changes_keys:
            selection.suspend_key(attempt.credential, attempt.verdict, now)
    ledger.complete(as_reserved)
    budgets.charge(corrections)
    selection.add_usage(amounts, {})
