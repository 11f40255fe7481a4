"""What is left, for each key and for a whole pool. A gauge never overstates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Greatest
from django.utils import timezone

from dshweb.pools import billing_periods, check_schedule, key_states, sql
from dshweb.pools.billing_periods import BillingPeriod
from dshweb.pools.key_states import KeyCounts
from dshweb.pools.models import Account, Grouping, Key, KeyState, Pool

SYMBOLS = {"USD": "$", "CNY": "¥"}
STALE_AFTER = 6 * check_schedule.CHECK_INTERVAL


@dataclass(frozen=True)
class Gauge:
    kind: str  # the vendor's `Meter.kind`
    used: float | None  # None for a balance, and where no usage report covers this period
    limit: float | None  # None where the vendor has reported none
    remaining: float | None
    checked_at: datetime | None
    stale: bool
    currency: str  # "" unless the gauge is a balance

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
    at_least: bool  # more may be left: some keys have no usage report, or may be on accounts of their own
    reported: float | None  # this period's usage according to the vendor
    period: BillingPeriod | None  # a balance has none
    reset_at: datetime | None  # when the vendor's count began, if usage reports have shown that for every account
    counts: KeyCounts
    unsure_accounts: list[int]  # the ids of accounts to ask an admin about, those with the most keys first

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
    account_keys: int  # how many keys are on its account
    at_least: bool  # its account's figures are the poorest of several keys that may not belong together

    @property
    def is_suspended(self) -> bool:
        return self.state not in (KeyState.ACTIVE, KeyState.PAUSED)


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
    kind, now = pool.vendor.meter.kind, timezone.now()
    gauges = []
    for key in keys:
        state = KeyState(key.state)  # type: ignore[attr-defined]
        account = accounts.get(key.account_id or 0)
        used, limit = key.used, key.cap
        if account and account.cap is not None and (limit is None or account.cap - account.used < limit - used):
            used, limit = account.used, account.cap
        elif account and kind == "calls":
            used = account.used
        gauges.append(
            KeyGauge(
                kind=kind,
                used=used if _is_usage_known(pool, key.checked_at, now) else None,
                limit=None if kind == "balance" else limit,
                remaining=None if limit is None else 0 if state is KeyState.SPENT else _round_credit(limit - used),
                checked_at=key.checked_at,
                stale=_is_stale(key.checked_at, bool(key.check_error), now),
                currency=_currency(pool),
                key=key,
                state=state,
                account_keys=account.key_count if account else 1,
                at_least=account is not None and account.key_count > 1 and account.unsure_keys > 0,
            )
        )
    return gauges


def pool_gauge(pool: Pool) -> PoolGauge:
    return pool_gauges([pool])[pool]


def pool_gauges(pools: Iterable[Pool]) -> dict[Pool, PoolGauge]:
    """Only credit that a key in rotation can reach is counted as left."""
    pools, now = list(pools), timezone.now()
    pool_ids = [pool.pk for pool in pools]
    counts = key_states.count_keys(pool_ids, now)
    credits = sql.credit_by_pool(pool_ids, now)
    return {pool: _build_pool_gauge(pool, counts[pool.pk], credits[pool.pk], now) for pool in pools}


def _build_pool_gauge(pool: Pool, counts: KeyCounts, credits: list[sql.AccountCredit], now: datetime) -> PoolGauge:
    meter = pool.vendor.meter
    unsure = [credit for credit in credits if credit.unsure_account]
    counted = [credit for credit in credits if credit.sure_key_count]
    left = sum(credit.sure_left for credit in counted)
    # An unsure key may be on one of the counted accounts, so its credit is never added to theirs.
    # But if its account alone has more left than all of those, the gauge shows that account instead.
    richest = max(unsure, key=lambda credit: credit.left, default=None)
    if richest and (richest.left > left or not counted):
        counted, left = [richest], richest.left
    has_limit = any(credit.limited for credit in counted)
    left_known = has_limit or left > 0
    may_have_more = counts.has_unchecked or unsure or (left_known and any(credit.unlimited for credit in counted))
    usage_known = bool(counted) and _is_usage_known(pool, counts.checked_at, now)
    reset_at = min((credit.reset_at for credit in counted if credit.reset_at), default=None)
    unsure.sort(key=lambda credit: (-credit.key_count, credit.unsure_account))
    return PoolGauge(
        kind=meter.kind,
        used=sum(credit.used for credit in counted) if usage_known else None,
        limit=sum(credit.limit for credit in counted) if has_limit and meter.kind != "balance" else None,
        remaining=_round_credit(left) if left_known else None,
        checked_at=counts.checked_at,
        stale=_is_stale(counts.checked_at, counts.has_failed_check, now),
        currency=_currency(pool),
        at_least=bool(counted and may_have_more),
        reported=sum(credit.reported for credit in counted) if usage_known else None,
        period=None if meter.kind == "balance" else billing_periods.current_period(meter, now, reset_at),
        reset_at=None if any(credit.unknown_resets for credit in counted) else reset_at,
        counts=counts,
        unsure_accounts=[credit.unsure_account or 0 for credit in unsure],
    )


def _is_usage_known(pool: Pool, checked_at: datetime | None, now: datetime) -> bool:
    """A balance does not say what has been used, and yesterday's count of calls says nothing of today's."""
    meter = pool.vendor.meter
    if meter.kind == "calls":
        return checked_at is not None and checked_at >= billing_periods.current_period(meter, now).start
    return meter.kind == "credits"


def _currency(pool: Pool) -> str:
    return pool.currency if pool.vendor.meter.kind == "balance" else ""


def _round_credit(amount: float) -> float:
    return max(0.0, round(amount, 6))


def _is_stale(checked_at: datetime | None, check_failed: bool, now: datetime) -> bool:
    return checked_at is not None and (check_failed or now - checked_at > STALE_AFTER)
