"""What is left, for each key and for a whole pool. A gauge never overstates."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Greatest
from django.utils import timezone

from dshweb.pools import billing_periods, check_schedule, key_states, sql
from dshweb.pools.key_states import KeyCounts
from dshweb.pools.models import Account, Grouping, Key, KeyState, Pool

SYMBOLS = {"USD": "$", "CNY": "¥"}
STALE_AFTER = 6 * check_schedule.CHECK_INTERVAL


class Gauge:
    used: float | None  # None for a balance, and where no usage report covers this period
    limit: float | None  # None where the vendor has reported none
    remaining: float | None

    def __init__(self, pool: Pool, checked_at: datetime | None, check_failed: bool, now: datetime) -> None:
        meter = pool.vendor.meter
        self.kind = meter.kind
        self.currency = pool.currency if meter.kind == "balance" else ""
        self.symbol = {"balance": SYMBOLS.get(self.currency, "¤"), "calls": "#", "credits": "?"}[meter.kind]
        self.checked_at = checked_at
        self.stale = checked_at is not None and (check_failed or now - checked_at > STALE_AFTER)
        # A balance does not say what has been used, and yesterday's count of calls says nothing of today's.
        self._usage_known = meter.kind == "credits"
        if meter.kind == "calls" and checked_at:
            self._usage_known = checked_at >= billing_periods.current_period(meter, now).start

    @property
    def percent_left(self) -> int | None:
        if not self.limit or self.remaining is None:
            return None
        return min(int(100 * self.remaining / self.limit), 100)


class PoolGauge(Gauge):
    """Only credit that a key in rotation can reach is counted as left."""

    def __init__(self, pool: Pool, counts: KeyCounts, credits: list[sql.AccountCredit], now: datetime) -> None:
        super().__init__(pool, counts.checked_at, counts.has_failed_check, now)
        self.counts = counts
        self.states = counts.states
        self.key_count = sum(counts.states.values())

        unsure = [credit for credit in credits if credit.unsure_account]
        counted = [credit for credit in credits if credit.sure_key_count]
        left = sum(credit.sure_left for credit in counted)
        # An unsure key may be on one of the counted accounts, so its credit is never added to theirs.
        # But if its account alone has more left than all of those, the gauge shows that account instead.
        richest = max(unsure, key=lambda credit: credit.left, default=None)
        if richest and (richest.left > left or not counted):
            counted, left = [richest], richest.left
        # The id of the account to ask an admin about next: the one with the most keys.
        largest = min(unsure, key=lambda credit: (-credit.key_count, credit.unsure_account), default=None)
        self.unsure_account = largest.unsure_account if largest else None

        has_limit = any(credit.limited for credit in counted)
        left_known = has_limit or left > 0
        usage_known = counted and self._usage_known
        self.used = sum(credit.used for credit in counted) if usage_known else None
        self.reported = sum(credit.reported for credit in counted) if usage_known else None  # the vendor's count
        self.limit = sum(credit.limit for credit in counted) if has_limit and self.kind != "balance" else None
        self.remaining = _round_credit(left) if left_known else None
        may_have_more = counts.has_unchecked or unsure or (left_known and any(credit.unlimited for credit in counted))
        self.at_least = bool(counted and may_have_more)

        reset_at = min((credit.reset_at for credit in counted if credit.reset_at), default=None)
        # When the vendor's count began, if usage reports have shown that for every account.
        self.reset_at = None if any(credit.unknown_resets for credit in counted) else reset_at
        period = billing_periods.current_period(pool.vendor.meter, now, reset_at)
        self.period = None if self.kind == "balance" else period
        self.resets_at = self.period.end if self.period else None


class KeyGauge(Gauge):
    """Its limit is whichever the key will meet first: its own or its account's."""

    def __init__(self, pool: Pool, key: Key, account: Any, now: datetime) -> None:
        """`account` is the row of totals for the key's account, or None if it is on none yet."""
        super().__init__(pool, key.checked_at, bool(key.check_error), now)
        self.key = key
        self.state = KeyState(key.state)  # type: ignore[attr-defined]
        self.is_suspended = self.state not in (KeyState.ACTIVE, KeyState.PAUSED)
        self.account_keys: int = account.key_count if account else 1
        # Whether its account's figures are the poorest of several keys that may not belong together.
        self.at_least: bool = self.account_keys > 1 and account.unsure_keys > 0

        used, limit = key.used, key.cap
        if account and account.cap is not None and (limit is None or account.cap - account.used < limit - used):
            used, limit = account.used, account.cap
        elif account and self.kind == "calls":
            used = account.used
        self.used = used if self._usage_known else None
        self.limit = None if self.kind == "balance" else limit
        self.remaining = None if limit is None else 0 if self.state is KeyState.SPENT else _round_credit(limit - used)


def format_amount(value: float, currency: str = "") -> str:
    """Round down to a whole credit or a cent, so as never to overstate."""
    if not currency:
        return f"{int(value):,}"
    return f"{SYMBOLS.get(currency, f'{currency} ')}{int(round(value * 100, 4)) / 100:,.2f}"


def key_gauges(pool: Pool, keys: QuerySet[Key]) -> list[KeyGauge]:
    keys = key_states.with_state(keys)
    totals = Account.objects.filter(pk__in={key.account_id for key in keys if key.account_id}).annotate(
        used=Greatest(F("adjustment") + Sum("keys__used", default=0), "reported"),
        key_count=Count("keys"),
        unsure_keys=Count("keys", filter=Q(keys__grouping=Grouping.UNSURE)),
    )
    accounts = {row.id: row for row in totals.values_list("id", "cap", "used", "key_count", "unsure_keys", named=True)}
    now = timezone.now()
    return [KeyGauge(pool, key, accounts.get(key.account_id or 0), now) for key in keys]


def pool_gauge(pool: Pool) -> PoolGauge:
    return pool_gauges([pool])[pool]


def pool_gauges(pools: Iterable[Pool]) -> dict[Pool, PoolGauge]:
    pools, now = list(pools), timezone.now()
    pool_ids = [pool.pk for pool in pools]
    counts = key_states.count_keys(pool_ids, now)
    credits = sql.credit_by_pool(pool_ids, now)
    return {pool: PoolGauge(pool, counts[pool.pk], credits[pool.pk], now) for pool in pools}


def _round_credit(amount: float) -> float:
    return max(0.0, round(amount, 6))
