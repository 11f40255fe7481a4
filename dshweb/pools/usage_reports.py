"""What a usage report does to a key's figures, to its account and to its state."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from math import inf

from django.db.models import F, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_lock
from dshweb.pools import account_matching, accounts, billing_periods, check_schedule, key_states
from dshweb.pools.accounts import KeyUsage
from dshweb.pools.models import NEVER, Account, Grouping, Key, KeyState, Pool
from providers.contract import VendorFailure, Verdict
from providers.results import UsageReport

REFUSED_INTERVAL = timedelta(hours=1)  # between the usage checks of a key for which the vendor refuses them
LONGEST_LAG = timedelta(minutes=15)  # after this long, usage reports are trusted to include what a call really cost


def record(checked_key: Key, report: UsageReport, asked_at: datetime, recent_use: Mapping[int, float]) -> None:
    """Store a usage report. `checked_key` is the key as it was when the vendor was asked.

    `recent_use` is what each key on its account was charged within `LONGEST_LAG`: the most that the report can lack.
    """
    with write_lock():
        key = Key.objects.select_related("pool", "account").filter(pk=checked_key.pk, sealed=checked_key.sealed).first()
        if key is None or (key.checked_at and key.checked_at > asked_at):  # the key is gone, or has a later report
            return
        currency = _choose_currency(key, report.balances)
        previous = KeyUsage.of(key) if currency == key.pool.currency else None
        if currency != key.pool.currency and not _change_currency(key, currency):
            return
        our_count = accounts.current_usage(key.account) if key.account else None
        _reinstate_if_invalid(key, checked_key)
        latest = _copy_figures(key, report, report.balances.get(currency, 0), asked_at, recent_use.get(key.pk, 0))
        _update_spent_state(key, previous if key.account else None, latest)

        account, grouping = account_matching.find_account(key, previous, latest, report.account_id)
        if account is None or account != key.account or previous is None:
            accounts.move_key(key, account, grouping)
            if previous is None and account is None and grouping == Grouping.UNSURE:
                account_matching.schedule_proof(key)
            return

        # The key stays on its account, so the difference between its two reports is a refill or spending.
        key.grouping = grouping
        key.save()
        reported_before = account.reported
        refilled = latest.account_used < min(previous.account_used, reported_before)
        if refilled and _is_reset(previous.account_used, latest.account_used):
            calendar_start = billing_periods.current_period(key.pool.vendor.meter, asked_at).start
            account.reset_at = calendar_start if calendar_start > previous.checked_at else asked_at
        accounts.recalculate(account, None if refilled else our_count, sum(recent_use.values()))
        _add_spending(key, account, reported_before, previous, latest)


def record_failure(key: Key, message: str, failure: VendorFailure | None) -> None:
    """Note a failed usage check. The last report stays. Only a wrong key is suspended: any other may still search."""
    now = timezone.now()
    with write_lock():
        row = Key.objects.filter(pk=key.pk, sealed=key.sealed)
        row.update(check_error=message[:400], next_check_at=now + check_schedule.RETRY_INTERVAL)
        match failure:
            case VendorFailure(verdict=Verdict.WRONG_KEY):
                row.update(next_check_at=now + REFUSED_INTERVAL)
                for refused in row:
                    accounts.detach_key(refused)  # or its last figures would stand for good
                    if refused.vendor_state != KeyState.INVALID:
                        key_states.suspend_key(row, failure, now)
            case VendorFailure(verdict=Verdict.NOT_ENTITLED):
                row.update(next_check_at=now + REFUSED_INTERVAL)
            case VendorFailure(verdict=Verdict.RATE_LIMIT, retry_after=wait) if wait:
                check_schedule.postpone(key, now + timedelta(seconds=min(wait, key_states.MAX_COOLING_SECONDS)))


def _choose_currency(key: Key, balances: Mapping[str, float]) -> str:
    """Which of an account's balances to use. An empty account fits any pool, since 0 is 0 in every currency."""
    funded = [currency for currency, amount in balances.items() if amount > 0]
    if funded:
        return key.pool.currency if key.pool.currency in funded else max(funded, key=lambda name: balances[name])
    if balances and key.pool.currency not in balances and not _others_have_money(key):
        return next(iter(balances))
    return key.pool.currency


def _others_have_money(key: Key) -> bool:
    return key.pool.keys.exclude(pk=key.pk).filter(account_reported__lt=0).exists()


def _change_currency(key: Key, currency: str) -> bool:
    """Switch the pool to the key's currency, unless other keys have money in the old one. Returns whether it did."""
    accounts.detach_key(key)
    key.account = None
    if _others_have_money(key):
        Key.objects.filter(pk=key.pk).update(account_reported=None)  # its money in the pool's currency is gone
        problem = _("Its balance is in %(own)s, and the pool's in %(pool)s. Give it a pool of its own.")
        record_failure(key, problem % {"own": currency, "pool": key.pool.currency}, None)
        return False
    Pool.objects.filter(pk=key.pool_id).update(currency=currency)
    return True


def _copy_figures(key: Key, report: UsageReport, balance: float, asked_at: datetime, recent_use: float) -> KeyUsage:
    """Copy a usage report onto its key. Our own count is kept where it is higher, unless the reported usage fell."""
    key.checked_at = asked_at
    key.check_error = ""
    key.cap = report.key_limit
    if report.key_used is None:
        key.reported = key.used
    else:
        unreported = 0 if report.key_used < key.reported else min(max(key.used - report.key_used, 0), recent_use)
        key.used, key.reported = report.key_used + unreported, report.key_used
    if report.balances:
        key.account_reported, key.account_cap = -balance, 0
    elif report.account_used is None:
        key.account_reported, key.account_cap = key.reported, None
    else:
        key.account_reported, key.account_cap = report.account_used, report.account_limit
    key.lead = key.account_reported - key.reported if report.key_used is None else 0
    return KeyUsage(asked_at, key.reported, key.cap, key.account_reported, key.account_cap)


def _reinstate_if_invalid(key: Key, checked_key: Key) -> None:
    """Reinstate an invalid key that passed a usage check. If only searches refused it, do so once, or it would flap."""
    last_check_failed = bool(key.check_error)
    if key.vendor_state == checked_key.vendor_state == KeyState.INVALID and (
        last_check_failed or key.check_may_reinstate
    ):
        key.set_vendor_state(KeyState.ACTIVE)
        key.check_may_reinstate = last_check_failed


def _update_spent_state(key: Key, previous: KeyUsage | None, latest: KeyUsage) -> None:
    """Only a change in the figures changes a state, since unchanged ones may simply be lagging behind a real call."""
    if key.vendor_state == KeyState.SPENT and key.check_may_reinstate and _has_new_credit(key, previous, latest):
        key.set_vendor_state(KeyState.ACTIVE)
    ran_out = latest.left <= 0 and (previous is None or previous.left > 0)
    if ran_out and key.vendor_state in key_states.IN_ROTATION:
        key.set_vendor_state(KeyState.SPENT)
        key.check_may_reinstate = True
        key.tried_at = NEVER  # the next call tries it all the same, in case the vendor allows more than it reports


def _has_new_credit(key: Key, previous: KeyUsage | None, latest: KeyUsage) -> bool:
    if latest.left <= 0:
        return False
    # A first report, or one of an unused account, is believed once the key's last refusal is too old for it to lag.
    if (previous is None or latest.account_used == 0) and latest.checked_at - key.tried_at > LONGEST_LAG:
        return True
    if previous is None:
        return False
    return latest.account_used < previous.account_used if latest.left == inf else latest.left > previous.left


def _is_reset(old_usage: float, new_usage: float) -> bool:
    """Whether usage fell as it does at a reset. A small fall is a correction, and a balance's is a top-up."""
    return 0 <= new_usage < old_usage / 2


def _usage_between(old_usage: float, new_usage: float) -> float:
    return new_usage if _is_reset(old_usage, new_usage) else max(new_usage - old_usage, 0)


def _add_spending(key: Key, account: Account, reported_before: float, previous: KeyUsage, latest: KeyUsage) -> None:
    """Add what has been used since the key's previous report to the pools that use its account, for their forecasts."""
    if latest.key_left < latest.account_left:
        spent = _usage_between(previous.key_used, latest.key_used)
    else:  # another key of the account may have reported part of it already
        spent = _usage_between(previous.account_used, latest.account_used)
        spent = min(spent, _usage_between(reported_before, account.reported))
    if not spent:
        return
    pool_ids = set(account.keys.exclude(grouping=Grouping.UNSURE).values_list("pool", flat=True))
    if not pool_ids:  # it may be an account that is counted already, unless it has more left than all of those
        counted = Account.objects.filter(pk__in=key.pool.keys.exclude(grouping=Grouping.UNSURE).values("account"))
        if latest.account_left > counted.aggregate(left=Sum(F("cap") - F("reported"), default=0))["left"]:
            pool_ids = {key.pool_id}
    Pool.objects.filter(pk__in=pool_ids).update(spent=F("spent") + spent)
