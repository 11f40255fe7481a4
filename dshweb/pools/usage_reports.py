"""What a reading does to a key's figures, to its account and to its state."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from math import inf

from django.db.models import F, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_lock
from dshweb.pools import account_matching, accounts, billing_periods, check_schedule, selection
from dshweb.pools.accounts import KeyUsage
from dshweb.pools.models import NEVER, Account, Grouping, Key, KeyState, Pool
from providers.contract import VendorFailure, Verdict
from providers.results import UsageReport

INVALID_INTERVAL = timedelta(hours=1)
LONGEST_LAG = timedelta(minutes=15)  # after which a reading is trusted to show what a call really cost


def record(read: Key, reading: UsageReport, asked_at: datetime, recent_use: Mapping[int, float]) -> None:
    """`recent_use` is what each key of its account was charged within `LONGEST_LAG`: all that the reading can lack."""
    with write_lock():
        key = Key.objects.select_related("pool", "account").filter(pk=read.pk, sealed=read.sealed).first()
        if key is None or (key.checked_at and key.checked_at > asked_at):  # it was overtaken by a later one
            return
        currency = _currency_of(key, reading.balances)
        before = KeyUsage.of(key) if currency == key.pool.currency else None
        if currency != key.pool.currency and not _change_currency(key, currency):
            return
        running = accounts.current_usage(key.account) if key.account else None
        _end_invalidity(key, read)
        now = _take_figures(key, reading, reading.balances.get(currency, 0), asked_at, recent_use.get(key.pk, 0))
        _judge_credit(key, before if key.account else None, now)

        account, grouping = account_matching.find_account(key, before, now, reading.account_id)
        if account is None or account != key.account or before is None:
            accounts.move_key(key, account, grouping)
            if before is None and account is None and grouping == Grouping.UNSURE:
                account_matching.hasten_proof(key)
            return
        key.grouping = grouping
        key.save()
        account_before = account.reported
        refilled = now.account_used < min(before.account_used, account_before)
        if _started_again(before.account_used, now.account_used) and refilled:
            calendar_start = billing_periods.current(key.pool.vendor.meter, now.at).start
            account.reset_at = calendar_start if calendar_start > before.at else now.at
        accounts.recalculate(account, None if refilled else running, sum(recent_use.values()))
        _add_spending(key, account, account_before, before, now)


def record_failure(key: Key, message: str, failure: VendorFailure | None) -> None:
    """The old reading stays. A usage call can show that a key is wrong, but says nothing of its right to search."""
    now = timezone.now()
    with write_lock():
        row = Key.objects.filter(pk=key.pk, sealed=key.sealed)
        row.update(check_error=message[:400], next_check_at=now + check_schedule.RETRY)
        match failure:
            case VendorFailure(verdict=Verdict.WRONG_KEY):
                row.update(next_check_at=now + INVALID_INTERVAL)
                for refused in row:
                    accounts.detach_key(refused)  # or its last figures would stand for good
                    if refused.vendor_state != KeyState.INVALID:
                        selection.suspend_key(selection.Credential(None, key.pk, key.sealed), failure, now)
            case VendorFailure(verdict=Verdict.NOT_ENTITLED):
                row.update(next_check_at=now + INVALID_INTERVAL)
            case VendorFailure(verdict=Verdict.RATE_LIMIT, retry_after=wait) if wait:
                check_schedule.postpone(key, now + timedelta(seconds=min(wait, selection.MAX_COOLING)))


def _currency_of(key: Key, balances: Mapping[str, float]) -> str:
    """That of the balance to use. An empty account fits any pool, since nothing is the same in every currency."""
    funded = [currency for currency, amount in balances.items() if amount > 0]
    if funded:
        return key.pool.currency if key.pool.currency in funded else max(funded, key=lambda name: balances[name])
    if balances and key.pool.currency not in balances and not _others_have_money(key):
        return next(iter(balances))
    return key.pool.currency


def _others_have_money(key: Key) -> bool:
    return key.pool.keys.exclude(pk=key.pk).filter(account_reported__lt=0).exists()


def _change_currency(key: Key, currency: str) -> bool:
    """A pool's balances are added up, so they must all be in one currency."""
    accounts.detach_key(key)
    key.account = None
    if _others_have_money(key):
        Key.objects.filter(pk=key.pk).update(account_reported=None)  # its money in the pool's currency is gone
        problem = _("Its balance is in %(own)s, and the pool's in %(pool)s. Give it a pool of its own.")
        record_failure(key, problem % {"own": currency, "pool": key.pool.currency}, None)
        return False
    Pool.objects.filter(pk=key.pool_id).update(currency=currency)
    return True


def _take_figures(key: Key, reading: UsageReport, balance: float, at: datetime, recent_use: float) -> KeyUsage:
    """Copy a reading onto its key. Our own count stands where it is higher, unless the reading fell."""
    key.checked_at, key.check_error, key.cap = at, "", reading.key_limit
    if reading.key_used is None:
        key.reported = key.used
    else:
        unseen = 0 if reading.key_used < key.reported else min(max(key.used - reading.key_used, 0), recent_use)
        key.used, key.reported = reading.key_used + unseen, reading.key_used
    if reading.balances:
        key.account_reported, key.account_cap = -balance, 0
    elif reading.account_used is None:
        key.account_reported, key.account_cap = key.reported, None
    else:
        key.account_reported, key.account_cap = reading.account_used, reading.account_limit
    key.lead = key.account_reported - key.reported if reading.key_used is None else 0
    return KeyUsage(at, key.reported, key.cap, key.account_reported, key.account_cap)


def _end_invalidity(key: Key, as_asked: Key) -> None:
    """The usage call has accepted the key. If only searches refuse it, that is believed once, and then no more."""
    usage_call_refused_it = bool(key.check_error)
    if key.vendor_state == as_asked.vendor_state == KeyState.INVALID and (usage_call_refused_it or key.shows_in_usage):
        key.vendor_state, key.reason, key.shows_in_usage = KeyState.ACTIVE, "", usage_call_refused_it


def _judge_credit(key: Key, before: KeyUsage | None, now: KeyUsage) -> None:
    """Only a change in the figures changes a state, since unchanged ones may simply be lagging behind a real call."""
    if key.vendor_state == KeyState.SPENT and key.shows_in_usage and _has_new_credit(key, before, now):
        key.vendor_state, key.reason = KeyState.ACTIVE, ""
    ran_out = now.left <= 0 and (before is None or before.left > 0)
    if ran_out and key.vendor_state in (KeyState.ACTIVE, KeyState.COOLING):
        key.vendor_state, key.cooling_until, key.reason, key.shows_in_usage = KeyState.SPENT, None, "", True
        key.tried_at = NEVER  # the next call tries it all the same, in case the vendor allows more than it reports


def _has_new_credit(key: Key, before: KeyUsage | None, now: KeyUsage) -> bool:
    """More is left than at the previous reading. Failing that, this is the first or shows no use, and cannot be lag."""
    if now.left <= 0:
        return False
    if (before is None or now.account_used == 0) and now.at - key.tried_at > LONGEST_LAG:
        return True
    return before is not None and (
        now.account_used < before.account_used if now.left == inf else now.left > before.left
    )


def _started_again(before: float, now: float) -> bool:
    """Whether usage fell as it does at a reset. A small fall is a correction, and a balance's is a top-up."""
    return 0 <= now < before / 2


def _add_spending(key: Key, account: Account, account_before: float, before: KeyUsage, now: KeyUsage) -> None:
    """Add what has been used since the key's previous reading to its pools, for their forecasts."""

    def rise(old: float, new: float) -> float:
        return new if _started_again(old, new) else max(new - old, 0)

    if now.key_left < now.account_left:
        spent = rise(before.key_used, now.key_used)
    else:  # another key of the account may have reported part of it already
        spent = min(rise(before.account_used, now.account_used), rise(account_before, account.reported))
    if not spent:
        return
    pools = set(account.keys.exclude(grouping=Grouping.UNSURE).values_list("pool", flat=True))
    if not pools:  # it may be an account that is counted already, unless it has more left than all of those
        counted = Account.objects.filter(pk__in=key.pool.keys.exclude(grouping=Grouping.UNSURE).values("account"))
        if now.account_left > counted.aggregate(left=Sum(F("cap") - F("reported"), default=0))["left"]:
            pools = {key.pool_id}
    Pool.objects.filter(pk__in=pools).update(spent=F("spent") + spent)
