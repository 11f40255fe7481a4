"""The reserve and settle stages: each attempt's key, budget and ledger rows, a whole batch in one transaction.

An attempt is reserved before the vendor is called, and settled before the caller is answered. So budgets are exact
across workers, and no answered call can be missing from the ledger. This runs on a thread of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

from django.utils import timezone

from dshweb.core.causes import CallError
from dshweb.core.db.locks import write_lock
from dshweb.core.db.sql import to_db_time, tune_for_batches
from dshweb.pools import key_states, selection
from dshweb.pools.models import Pool
from dshweb.pools.selection import Credential, KeySelector
from dshweb.search.callers import Caller
from dshweb.team import budgets, tokens
from dshweb.usage import sql
from dshweb.usage.models import CONNECTION_TEST, KEYLESS, OK, PENDING
from providers.contract import Operation, VendorFailure


@dataclass(slots=True)
class CallRef:
    """Says which call a job belongs to."""

    caller: Caller
    operation: Operation
    id: int | None = None  # None while the call has no row in the ledger

    @property
    def is_connection_test(self) -> bool:
        """A connection test is paid for and recorded, but it suspends no key and takes no key's turn."""
        return self.caller.via == CONNECTION_TEST


@dataclass(slots=True)
class ReserveJob:
    """What an attempt needs."""

    call: CallRef
    entry_id: str
    is_fallback: bool
    credits: int = 0  # the most that it can cost
    pool: Pool | None = None
    tried_keys: frozenset[int | None] = frozenset()
    credential: Credential | None = None  # None asks for the pool's next key
    is_retry: bool = False
    error: CallError | None = None  # if the entry has refused it already, so that it is only to be recorded

    def gauge_amount(self, credits: int) -> float:
        return self.pool.vendor.meter.amount(self.call.operation, credits) if self.pool else 0


@dataclass(slots=True)
class Reservation:
    """An attempt that has its key and its credits, or the error that refused it."""

    call: CallRef  # which now has its id
    job: ReserveJob
    attempt_id: int
    reserved_at: datetime
    credential: Credential | None
    error: CallError | None

    @property
    def key_id(self) -> int | None:
        return self.credential.key_id if self.credential else None

    @property
    def key_name(self) -> str:
        if self.credential is None:
            return ""
        return self.credential.secret.mask if self.credential.secret else KEYLESS


@dataclass(slots=True)
class AttemptResult:
    outcome: str  # OK or a `Cause`
    credits: int = 0  # what the member is charged
    milliseconds: int = 0
    status: int | None = None
    failure: VendorFailure | None = None


@dataclass(slots=True)
class SettleJob:
    """A successful attempt also ends its call, which spares every search a trip to the database."""

    reservation: Reservation
    result: AttemptResult


@dataclass(slots=True)
class FailCallJob:
    call: CallRef
    cause: str
    entry_id: str


Job = ReserveJob | SettleJob | FailCallJob


def write_batch(jobs: list[Job]) -> list[Reservation | None]:
    """Return a reservation for each `ReserveJob`, and None for each other job."""
    to_reserve = [job for job in jobs if isinstance(job, ReserveJob)]
    failed = [job for job in jobs if isinstance(job, FailCallJob)]
    tune_for_batches()
    with write_lock(ledger_ids=len(to_reserve) + sum(job.call.id is None for job in failed)) as id_range:
        ids, now = iter(id_range), timezone.now()
        _settle([job for job in jobs if isinstance(job, SettleJob)], now)  # first, since it frees credit
        reservations = iter(_reserve(to_reserve, ids, now) if to_reserve else ())
        _fail_calls(failed, ids, now)
        used = [job.call.caller.token for job in jobs if not isinstance(job, SettleJob)]
        tokens.record_use([token.pk for token in used if token and tokens.should_record_use(token, now)], now)
    return [next(reservations) if isinstance(job, ReserveJob) else None for job in jobs]


def _reserve(jobs: list[ReserveJob], ids: Iterator[int], now: datetime) -> list[Reservation]:
    member_budgets = budgets.BatchBudgets([job.call.caller.member for job in jobs], now)
    keys_needed: Counter[Pool] = Counter()
    for job in jobs:
        if job.pool:
            keys_needed[job.pool] += 1 + len(job.tried_keys)
    selectors = {pool: KeySelector(pool, count, now) for pool, count in keys_needed.items()}

    reservations = []
    for job, attempt_id in zip(jobs, ids, strict=False):
        credential, error = None, job.error
        if error is None:
            try:
                member_budgets.check(job.call.caller.member, job.credits)
                credential = job.credential or _take_key(job, attempt_id, selectors, now)
                member_budgets.reserve(job.call.caller.member, job.credits)
            except CallError as refusal:
                error = refusal
        # A call takes the id of its first attempt.
        call = CallRef(job.call.caller, job.call.operation, job.call.id or attempt_id)
        reservations.append(Reservation(call, job, attempt_id, now, credential, error))

    member_budgets.save()
    _count_key_use(reservations)
    _insert_rows(reservations, now)
    return reservations


def _take_key(job: ReserveJob, attempt_id: int, selectors: dict[Pool, KeySelector], now: datetime) -> Credential:
    """A suspended key that is due for a trial comes first, and otherwise the next in the pool's order.

    An operation that the allowance does not count would succeed on a spent key, so it is no use as a trial.
    """
    assert job.pool
    selector, credential = selectors[job.pool], None
    if job.call.is_connection_test:
        credential = selector.take_for_connection_test(job.tried_keys)
    elif not job.tried_keys and job.pool.vendor.meter.counts(job.call.operation):
        credential = selector.take_for_trial()
    credential = credential or selector.take(job.tried_keys, attempt_id, job.gauge_amount(job.credits))
    if credential is None:
        raise key_states.no_key_error(job.pool, now)
    return credential


def _count_key_use(reservations: list[Reservation]) -> None:
    amounts: defaultdict[int, float] = defaultdict(float)
    turns = {}
    for reservation in reservations:
        if key_id := reservation.key_id:
            amounts[key_id] += reservation.job.gauge_amount(reservation.job.credits)
            if not reservation.call.is_connection_test:
                turns[key_id] = reservation.attempt_id
    selection.add_usage(amounts, turns)


def _insert_rows(reservations: list[Reservation], now: datetime) -> None:
    calls, attempts, started_at = [], [], to_db_time(now)
    for reservation in reservations:
        call, job, error = reservation.call, reservation.job, reservation.error
        assert call.id
        if job.call.id is None:  # this is its first attempt
            calls.append(_call_row(call, call.id, started_at, job.entry_id, PENDING))
        if error and job.tried_keys:  # no further key, or no budget for one; the call's own row says so
            continue
        attempts.append(
            sql.NewAttempt(
                id=reservation.attempt_id,
                call_id=call.id,
                started_at=started_at,
                entry=job.entry_id,
                fallback=job.is_fallback,
                pool_id=job.pool.pk if job.pool else None,
                key_id=reservation.key_id,
                credential=reservation.key_name,
                outcome=error.cause.value if error else PENDING,
                credits=0 if error else job.credits,
            )
        )
    sql.insert_rows(calls, attempts)


def _call_row(call: CallRef, call_id: int, started_at: object, entry_id: str, outcome: str) -> sql.NewCall:
    token = call.caller.token
    return sql.NewCall(
        id=call_id,
        started_at=started_at,
        member_id=call.caller.member.pk,
        token_id=token.pk if token else None,
        token_name=token.name if token else "",
        via=call.caller.via,
        operation=call.operation.value,
        attempted=call.id is not None,
        entry=entry_id,
        outcome=outcome,
    )


def _settle(jobs: list[SettleJob], now: datetime) -> None:
    """Most attempts cost what was reserved. For each of the others, the difference is charged or refunded."""
    answered_calls, as_reserved = [], []
    member_corrections: Counter[tuple[int, date]] = Counter()
    key_corrections: defaultdict[int, float] = defaultdict(float)
    for settled in jobs:
        reservation, result = settled.reservation, settled.result
        call, reserved = reservation.call, reservation.job.credits
        assert call.id
        row = sql.FinishedAttempt(
            str(result.outcome), result.status, result.milliseconds, result.credits, reservation.attempt_id
        )
        if result.credits == reserved:
            as_reserved.append(row)
        elif sql.finish_attempt(row):
            member_corrections[call.caller.member.pk, reservation.reserved_at.date()] += result.credits - reserved
            if key_id := reservation.key_id:
                key_corrections[key_id] += reservation.job.gauge_amount(result.credits)
                key_corrections[key_id] -= reservation.job.gauge_amount(reserved)
        if result.outcome == OK:
            answered_calls.append(sql.FinishedCall(OK, reservation.job.entry_id, result.milliseconds, call.id))
        _update_key_state(reservation, result, now)
    sql.finish_rows(answered_calls, as_reserved)
    budgets.charge(member_corrections)
    selection.add_usage(key_corrections, {})


def _update_key_state(reservation: Reservation, result: AttemptResult, now: datetime) -> None:
    credential, job = reservation.credential, reservation.job
    assert credential
    may_change = job.pool is not None and not reservation.call.is_connection_test
    if result.outcome == OK and (credential.on_trial or (job.is_retry and may_change)):
        key_states.reinstate_key(credential.key_row, reservation.reserved_at if credential.on_trial else None)
    elif result.failure and result.failure.may_suspend_key and may_change:
        key_states.suspend_key(credential.key_row, result.failure, now)


def _fail_calls(jobs: list[FailCallJob], ids: Iterator[int], now: datetime) -> None:
    """A call that made no attempt has no row yet, so it gets one here."""
    finished, unattempted = [], []
    for job in jobs:
        if job.call.id:
            finished.append(sql.FinishedCall(job.cause, job.entry_id, 0, job.call.id))
        else:
            unattempted.append(_call_row(job.call, next(ids), to_db_time(now), job.entry_id, job.cause))
    sql.finish_rows(finished, [])
    sql.insert_rows(unattempted, [])
