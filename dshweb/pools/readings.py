"""What a reading does to a key's figures, to its account and to its state."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from math import inf

from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.db.locks import locked
from dshweb.pools import accounts, matching, pacing, periods, rotation
from dshweb.pools.figures import Figures
from dshweb.pools.models import NEVER, Account, Grouping, Key, Pool, State
from providers.contract import Failure, Verdict
from providers.results import Reading

INVALID_INTERVAL = timedelta(hours=1)
LONGEST_LAG = timedelta(minutes=15)  # after which a reading is trusted to show what a call really cost


def record(read: Key, reading: Reading, asked_at: datetime, recent_use: Mapping[int, float]) -> None:
    """`recent_use` is what each key of its account was charged within `LONGEST_LAG`: all that the reading can lack."""
    with locked():
        key = Key.objects.select_related("pool", "account").filter(pk=read.pk, sealed=read.sealed).first()
        if key is None or (key.read_at and key.read_at > asked_at):  # it was overtaken by a later one
            return
        currency = _currency_of(key, reading.balances)
        before = Figures.of(key) if currency == key.pool.currency else None
        if currency != key.pool.currency and not _change_currency(key, currency):
            return
        running = accounts.usage(key.account) if key.account else None
        now = _take_figures(key, reading, reading.balances.get(currency, 0), asked_at, recent_use.get(key.pk, 0))
        _judge(key, before, now, was_invalid=read.bench == State.INVALID)

        account, grouping = matching.locate(key, before, now, reading.account_id)
        if account is None or account != key.account or before is None:
            accounts.move(key, account, grouping)
            return
        key.grouping = grouping
        key.save()
        account_before = account.reported
        refilled = now.account_used < min(before.account_used, account_before)
        if _started_again(before.account_used, now.account_used) and refilled:
            calendar_start = periods.current(key.pool.vendor.meter, now.at).start
            account.reset_at = calendar_start if calendar_start > before.at else now.at
        accounts.recalculate(account, None if refilled else running, sum(recent_use.values()))
        _add_spending(account, account_before, before, now)


def record_failure(key: Key, message: str, failure: Failure | None) -> None:
    """The old reading stays. A usage call can show that a key is wrong, but says nothing of its right to search."""
    now = timezone.now()
    with locked():
        row = Key.objects.filter(pk=key.pk, sealed=key.sealed)
        row.update(read_error=message[:400], read_after=now + pacing.RETRY)
        match failure:
            case Failure(verdict=Verdict.WRONG_KEY):
                rotation.bench(rotation.Credential(None, key.pk, key.sealed), failure, now)
                row.update(read_after=now + INVALID_INTERVAL)
                for refused in row.exclude(grouping=Grouping.CONFIRMED):  # or its last figures would stand for good
                    accounts.release(refused)
            case Failure(verdict=Verdict.NOT_ENTITLED):
                row.update(read_after=now + INVALID_INTERVAL)
            case Failure(verdict=Verdict.RATE_LIMIT, retry_after=wait) if wait:
                pacing.postpone(key, now + timedelta(seconds=min(wait, rotation.MAX_COOLING)))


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
    if _others_have_money(key):
        problem = _("Its balance is in %(own)s, and the pool's in %(pool)s. Give it a pool of its own.")
        record_failure(key, problem % {"own": currency, "pool": key.pool.currency}, None)
        return False
    accounts.release(key)
    key.account = None
    Pool.objects.filter(pk=key.pool_id).update(currency=currency)
    return True


def _take_figures(key: Key, reading: Reading, balance: float, at: datetime, recent_use: float) -> Figures:
    """Copy a reading onto its key. Our own count stands where it is higher, unless the reading fell."""
    key.read_at, key.read_error, key.cap = at, "", reading.key_limit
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
    return Figures(at, key.reported, key.cap, key.account_reported, key.account_cap)


def _judge(key: Key, before: Figures | None, now: Figures, *, was_invalid: bool) -> None:
    """Only a change in the figures changes a state, since unchanged ones may simply be lagging behind a real call."""
    accepted_again = was_invalid and key.bench == State.INVALID
    if accepted_again or (key.bench == State.SPENT and key.shows_in_usage and _has_new_credit(key, before, now)):
        key.bench, key.benched_until, key.reason = State.ACTIVE, None, ""
    ran_out = now.left <= 0 and (accepted_again or before is None or before.left > 0)
    if ran_out and key.bench in (State.ACTIVE, State.COOLING):
        key.bench, key.benched_until, key.reason, key.shows_in_usage = State.SPENT, None, "", True
        key.tried_at = NEVER  # the next call tries it all the same, in case the vendor allows more than it reports


def _has_new_credit(key: Key, before: Figures | None, now: Figures) -> bool:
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


def _add_spending(account: Account, account_before: float, before: Figures, now: Figures) -> None:
    """Add what has been used since the key's previous reading to its pools, for their forecasts."""

    def rise(old: float, new: float) -> float:
        return new if _started_again(old, new) else max(new - old, 0)

    if now.key_left < now.account_left:
        spent = rise(before.key_used, now.key_used)
    else:  # another key of the account may have reported part of it already
        spent = min(rise(before.account_used, now.account_used), rise(account_before, account.reported))
    if spent:
        counting = account.keys.exclude(grouping=Grouping.UNSURE).values("pool")
        Pool.objects.filter(pk__in=counting).update(spent=F("spent") + spent)
