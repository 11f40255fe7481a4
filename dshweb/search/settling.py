"""The settle stage: what each attempt really cost, and what it showed of its key. Call it with the write lock."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime

from django.db.models import Case, Q, QuerySet, Value, When

from dshweb.core.causes import Cause
from dshweb.pools import key_states, selection
from dshweb.pools.models import EVERY_SHAPE, Grouping, Key
from dshweb.pools.selection import KeyWait
from dshweb.search.jobs import Reservation, SettleJob
from dshweb.team import budgets
from dshweb.usage import ledger, sql
from dshweb.usage.models import ANSWERED, KEYLESS, OK
from providers.contract import Operation, VendorFailure, Verdict

# A pace does not show on any page, so it is held only briefly. A key that must wait longer shows as cooling.
LONGEST_HOLD = 60
LONGEST_HOLD_WHILE_COOLING = 5


def settle(jobs: list[SettleJob], now: datetime) -> list[KeyWait | None]:
    """Return, for each attempt that was refused as too fast, how long its key now pauses."""
    _finish_rows(jobs)
    return [_learn_about_key(job, now) for job in jobs]


def _finish_rows(jobs: list[SettleJob]) -> None:
    """Most attempts cost what was reserved. For each of the others, the difference is charged or refunded."""
    answered_calls, as_reserved = [], []
    member_corrections: Counter[tuple[int, date]] = Counter()
    key_corrections: defaultdict[int, float] = defaultdict(float)
    for job in jobs:
        reservation, result = job.reservation, job.result
        call, reserved = reservation.call, reservation.job
        assert call.id
        uncharged = result.credits - job.charge
        row = sql.FinishedAttempt(
            str(result.outcome), result.status, result.milliseconds, job.charge, uncharged, reservation.attempt_id
        )
        if (result.credits, job.charge) == (reserved.credits, reserved.charge):
            as_reserved.append(row)
        elif sql.finish_attempt(row):
            member_corrections[call.caller.member.pk, reservation.reserved_at.date()] += job.charge - reserved.charge
            if key_id := reservation.credential.key_id:
                key_corrections[key_id] += reserved.gauge_amount(result.credits)
                key_corrections[key_id] -= reserved.gauge_amount(reserved.credits)
        if job.ends_call:
            answered_calls.append(sql.FinishedCall(OK, reserved.need.entry_id, result.milliseconds, call.id))
    sql.finish_rows(answered_calls, as_reserved)
    budgets.charge(member_corrections)
    selection.add_usage(key_corrections, {})


def _learn_about_key(job: SettleJob, now: datetime) -> KeyWait | None:
    reservation, result, failure = job.reservation, job.result, job.result.failure
    credential, need = reservation.credential, reservation.job.need
    if result.outcome in ANSWERED:
        if credential.on_trial:
            key_states.reinstate_key(credential.key_row, reservation.reserved_at)
        elif credential.was_refused:
            credential.key_row.update(refused_shape="")
        if result.seconds_to_reset and credential.pace_name:
            (pace,) = selection.load_paces([credential.pace_name])
            pace.hold(now.timestamp() + min(result.seconds_to_reset, LONGEST_HOLD))
            selection.save_paces([pace])
    elif failure and not need.is_connection_test:
        if failure.verdict is Verdict.RATE_LIMIT and not credential.on_trial:
            return _slow_down(reservation, failure, now)
        if failure.verdict is Verdict.NOT_ENTITLED or (
            failure.verdict is Verdict.NO_CREDIT and not failure.may_suspend_key
        ):
            is_first_kind = When(refused_shape__in=["", need.shape], then=Value(need.shape))
            credential.key_row.update(refused_shape=Case(is_first_kind, default=Value(EVERY_SHAPE)), refused_at=now)
        elif failure.may_suspend_key:
            key_states.suspend_key(credential.key_row, failure, now)
    return None


def _slow_down(reservation: Reservation, failure: VendorFailure, now: datetime) -> KeyWait:
    credential, need = reservation.credential, reservation.job.need
    keys = _keys_with_same_limit(credential.key_row)
    of_key = Q(key__in=keys) if need.pool else Q(entry=need.entry_id, key=None, credential=credential.mask or KEYLESS)
    operations = [each for each in Operation if need.vendor.limited_as(each) is need.limited_as]

    def count_accepted(since: float) -> int:
        attempts = ledger.attempts_since(datetime.fromtimestamp(since, UTC))
        return attempts.filter(of_key, call__operation__in=operations).exclude(outcome=Cause.RATE_LIMIT).count()

    (pace,) = selection.load_paces([credential.pace_name])
    sent_at, documented = reservation.reserved_at.timestamp(), need.vendor.rate_limits.get(need.limited_as, ())
    pause = pace.slow_down(now.timestamp(), sent_at, failure.retry_after, count_accepted, documented)
    # A key is cooling only if it cannot search. An operation with a limit of its own waits by itself.
    is_cooling = need.pool is not None and failure.may_suspend_key and need.limited_as is Operation.SEARCH
    if is_cooling:
        key_states.suspend_key(keys, replace(failure, retry_after=pause), now)
    pace.hold(now.timestamp() + min(pause, LONGEST_HOLD_WHILE_COOLING if is_cooling else LONGEST_HOLD))
    selection.save_paces([pace])
    return KeyWait(pause, pause)


def _keys_with_same_limit(key: QuerySet[Key]) -> QuerySet[Key]:
    """The key itself, and those that are known to be on its account."""
    account = key.exclude(grouping=Grouping.UNSURE).values("account")
    on_account = Q(account__in=account) & ~Q(grouping=Grouping.UNSURE)
    return Key.objects.filter(Q(pk__in=key.values("pk")) | on_account)
