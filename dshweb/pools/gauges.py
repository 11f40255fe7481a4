"""What is left, for each key and for a whole pool. A gauge never overstates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from dshweb.pools import billing_periods, check_schedule, key_states, sql
from dshweb.pools.billing_periods import BillingPeriod
from dshweb.pools.key_states import KeyCounts
from dshweb.pools.models import Account, Grouping, Key, KeyState, Pool

SYMBOLS = {"USD": "$", "CNY": "¥"}
STALE_AFTER = 6 * check_schedule.INTERVAL


@dataclass(frozen=True)
class Gauge:
    kind: str  # the vendor's `Meter.kind`
    used: float | None  # None for a balance, and where no reading covers this period
    limit: float | None  # None where the vendor has told of none
    remaining: float | None
    checked_at: datetime | None
    stale: bool
    currency: str  # of a balance; "" for any other kind

    @property
    def symbol(self) -> str:
        return SYMBOLS.get(self.currency, "¤")

    @property
    def percent_left(self) -> int | None:
        if not self.limit or self.remaining is None:
            return None
        return min(int(100 * self.remaining / self.limit), 100)


@dataclass(frozen=True)
class PoolGauge(Gauge):
    at_least: bool  # some keys have no reading, or may be on accounts of their own
    reported: float | None  # by the vendor, this period
    period: BillingPeriod | None  # a balance has none
    reset_at: datetime | None  # since when the vendor's count runs, if readings have shown that for every account
    counts: KeyCounts
    unsure_accounts: list[int]  # those with a key to ask an admin about, the largest first

    @property
    def resets_at(self) -> datetime | None:
        return self.period.end if self.period else None

    @property
    def states(self) -> dict[KeyState, int]:
        return self.counts.states

    @property
    def key_count(self) -> int:
        return sum(self.states.values())


@dataclass(frozen=True)
class KeyGauge(Gauge):
    """Its limit is whichever the key will meet first: its own or its account's."""

    key: Key
    state: KeyState
    account_keys: int
    at_least: bool  # its account's figures are the poorest of several keys that may not belong together

    @property
    def is_suspended(self) -> bool:
        return self.state not in (KeyState.ACTIVE, KeyState.PAUSED)


def format_amount(value: float, currency: str = "") -> str:
    """Rounded down, money too."""
    if not currency:
        return f"{int(value):,}"
    return f"{SYMBOLS.get(currency, f'{currency} ')}{int(round(value * 100, 4)) / 100:,.2f}"


def key_gauges(pool: Pool, keys: QuerySet[Key]) -> list[KeyGauge]:
    rows = list(key_states.with_state(keys))
    accounts = _accounts(Account.objects.filter(pk__in={key.account_id for key in rows if key.account_id}))
    kind, now = pool.vendor.meter.kind, timezone.now()
    gauges = []
    for key in rows:
        state = KeyState(key.state)  # type: ignore[attr-defined]
        used, limit, sharing, unsure = key.used, key.cap, 1, 0
        if key.account_id in accounts:
            account_used, account_limit, sharing, unsure = accounts[key.account_id]
            if account_limit is not None and (limit is None or account_limit - account_used < limit - used):
                used, limit = account_used, account_limit
            elif kind == "calls":
                used = account_used
        gauges.append(
            KeyGauge(
                kind=kind,
                used=used if _counts_use(pool, key.checked_at, now) else None,
                limit=None if kind == "balance" else limit,
                remaining=None if limit is None else 0 if state is KeyState.SPENT else _left(limit - used),
                checked_at=key.checked_at,
                stale=_stale(key.checked_at, bool(key.check_error), now),
                currency=_currency(pool),
                key=key,
                state=state,
                account_keys=sharing,
                at_least=sharing > 1 and unsure > 0,
            )
        )
    return gauges


def pool_gauge(pool: Pool) -> PoolGauge:
    return pool_gauges([pool])[pool]


def pool_gauges(pools: Iterable[Pool]) -> dict[Pool, PoolGauge]:
    """Only credit that a key in rotation can reach is counted as left."""
    pools, now = list(pools), timezone.now()
    ids = [pool.pk for pool in pools]
    counts, credits = key_states.count_keys(ids, now), sql.credit_by_pool(ids, now)
    return {pool: _pool_gauge(pool, counts[pool.pk], credits[pool.pk], now) for pool in pools}


def _pool_gauge(pool: Pool, counts: KeyCounts, credits: list[sql.AccountCredit], now: datetime) -> PoolGauge:
    meter = pool.vendor.meter
    unsure = [credit for credit in credits if credit.unsure_account]
    counted = [credit for credit in credits if credit.sure_keys]
    left = sum(credit.sure_left for credit in counted)
    # An unsure key may be on any of those accounts, so its credit is never added to theirs. It can stand by itself.
    richest = max(unsure, key=lambda credit: credit.left, default=None)
    if richest and (richest.left > left or not counted):
        counted, left = [richest], richest.left
    limited = any(credit.limited for credit in counted)
    known = limited or left > 0
    checked_at = counts.oldest_reading or counts.newest_reading
    counts_use = bool(counted) and _counts_use(pool, checked_at, now)
    reset_at = min((credit.reset_at for credit in counted if credit.reset_at), default=None)
    resets_known = not any(credit.unknown_resets for credit in counted)
    return PoolGauge(
        kind=meter.kind,
        used=sum(credit.used for credit in counted) if counts_use else None,
        limit=sum(credit.limit for credit in counted) if limited and meter.kind != "balance" else None,
        remaining=_left(left) if known else None,
        checked_at=checked_at,
        stale=_stale(checked_at, bool(counts.failing), now),
        currency=_currency(pool),
        at_least=bool(counted and (counts.unread or unsure or (known and any(one.unlimited for one in counted)))),
        reported=sum(credit.reported for credit in counted) if counts_use else None,
        period=None if meter.kind == "balance" else billing_periods.current(meter, now, reset_at),
        reset_at=reset_at if resets_known else None,
        counts=counts,
        unsure_accounts=[credit.unsure_account or 0 for credit in sorted(unsure, key=_largest_first)],
    )


def _largest_first(credit: sql.AccountCredit) -> tuple[int, int | None]:
    return -credit.keys, credit.unsure_account


def _counts_use(pool: Pool, checked_at: datetime | None, now: datetime) -> bool:
    """Whether there is a figure for what has been used. Yesterday's count of calls says nothing of today's."""
    meter = pool.vendor.meter
    if meter.kind == "calls":
        return checked_at is not None and checked_at >= billing_periods.current(meter, now).start
    return meter.kind == "credits"


def _accounts(accounts: QuerySet[Account]) -> dict[int, tuple[float, float | None, int, int]]:
    """Each account's usage, its limit, its number of keys, and how many of those are unsure."""
    unsure_keys = Count("keys", filter=Q(keys__grouping=Grouping.UNSURE))
    rows = accounts.values_list("pk", "adjustment", "reported", "cap")
    return {
        pk: (max(adjustment + (used or 0), reported), cap, keys, unsure)
        for pk, adjustment, reported, cap, used, keys, unsure in rows.annotate(
            total=Sum("keys__used"), size=Count("keys"), unsure=unsure_keys
        )
    }


def _currency(pool: Pool) -> str:
    return pool.currency if pool.vendor.meter.kind == "balance" else ""


def _left(amount: float) -> float:
    return max(0.0, round(amount, 6))


def _stale(checked_at: datetime | None, failing: bool, now: datetime) -> bool:
    return checked_at is not None and (failing or now - checked_at > STALE_AFTER)
