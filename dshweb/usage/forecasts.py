"""When a pool will run out. The rate comes from usage checks, so it includes what keys use outside dshweb."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from django.db.models import Min
from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.pools import billing_periods, gauges, key_states
from dshweb.pools.gauges import PoolGauge
from dshweb.pools.models import Key, Pool
from dshweb.usage import pool_totals, rollups
from dshweb.usage.models import Span, SpendSample
from dshweb.usage.pool_totals import OwnCount, PoolPeriod
from dshweb.usage.totals import start_of

DAY = timedelta(days=1)
WINDOW = timedelta(days=7)  # a whole week, so that a weekend does not read as a recovery
SHORTEST_WINDOW = timedelta(hours=3)
SHORTEST_PERIOD = timedelta(days=3)  # of a billing period, before its average is a fair guess at the rate
LAG = timedelta(hours=1)  # how late a vendor's count may show our calls
HORIZON_DAYS = 365  # nothing is forecast beyond this
BALANCE_DAYS = 7  # a balance never resets, so it is called low when it will not last this long


@dataclass(frozen=True)
class Forecast:
    pool: Pool
    gauge: PoolGauge
    now: datetime
    watched: timedelta  # how long the recent samples go back
    spent: float  # what usage checks showed was used in that time
    own_recently: OwnCount  # what the ledger shows for that time
    own_this_period: OwnCount
    own_upper_bound: float  # the most of the vendor's count that can be ours

    @property
    def watched_since(self) -> datetime:
        return self.now - self.watched

    @property
    def early(self) -> bool:
        """Use rises and falls over a day, so a shorter look at it is only a first guess."""
        return self.watched < DAY

    @property
    def per_day(self) -> float:
        """The recent rate. Our own count is used where it is higher, as it is while usage checks fail."""
        spent = max(self.spent, self.own_recently.amount)
        rate = spent / (self.watched / DAY) if self.watched >= SHORTEST_WINDOW else 0
        if self.early and self.gauge.period and (elapsed := self.now - self.gauge.period.start) >= SHORTEST_PERIOD:
            return max(rate, (self.gauge.used or 0) / (elapsed / DAY))
        return rate

    @property
    def days_needed(self) -> float:
        """How long the credit has to last."""
        return (self.gauge.resets_at - self.now) / DAY if self.gauge.resets_at else BALANCE_DAYS

    @property
    def has_run_out(self) -> bool:
        return not self.gauge.counts.in_rotation or (self.gauge.remaining == 0 and not self.gauge.at_least)

    @property
    def days_at_this_rate(self) -> float | None:
        if self.gauge.remaining is not None and self.has_run_out:
            return 0
        if self.gauge.remaining is None or self.gauge.remaining >= self.per_day * HORIZON_DAYS:
            return None
        return self.gauge.remaining / self.per_day

    @property
    def days_left(self) -> float | None:
        """None if no end is in sight. A first guess is good enough to warn, but not to reassure."""
        days = self.days_at_this_rate
        return None if days is None or (self.early and days >= self.days_needed) else days

    @property
    def too_early(self) -> bool:
        return self.early and self.days_left is None

    @property
    def about_days_left(self) -> float | None:
        """Rounded, since a forecast cannot be exact."""
        return self.days_left and round(self.days_left, 1 if self.days_left < 10 else 0)

    @property
    def runs_out_at(self) -> datetime | None:
        return None if self.days_left is None else self.now + self.days_left * DAY

    @property
    def lasts_until_reset(self) -> bool:
        return self.gauge.resets_at is not None and (self.days_left is None or self.days_left >= self.days_needed)

    @property
    def our_count(self) -> OwnCount:
        """Our count, for the same time as the vendor's."""
        return self.own_recently if self.gauge.kind == "balance" and self.watched else self.own_this_period

    @property
    def vendor_count(self) -> float | None:
        """The vendor's count. A balance has none, so there it is how far the balance fell recently."""
        if self.gauge.kind == "balance":
            return self.spent if self.watched else None
        return self.gauge.reported

    @property
    def elsewhere(self) -> float:
        """What the vendor counts and cannot be ours, if it comes to a whole credit or cent."""
        gap = round((self.vendor_count or 0) - self.own_upper_bound, 6) if self.pool.vendor.meter.priced else 0
        return gap if gap >= (0.01 if self.gauge.kind == "balance" else 1) else 0


def pool_forecasts(pools: Iterable[Pool] | None = None) -> list[Forecast]:
    """A forecast for each of these pools, or for all of them."""
    now = timezone.now()
    pool_gauges = gauges.pool_gauges(Pool.objects.order_by("name") if pools is None else pools)
    first_ids = SpendSample.objects.filter(at__gt=now - WINDOW).values("pool").annotate(first=Min("pk")).values("first")
    samples = {sample.pool_id: sample for sample in SpendSample.objects.filter(pk__in=first_ids)}
    first_samples = {pool: samples.get(pool.pk) or SpendSample(at=now, level=pool.spent) for pool in pool_gauges}
    periods = {pool: _periods(pool, gauge, first_samples[pool].at, now) for pool, gauge in pool_gauges.items()}
    all_periods = list(chain.from_iterable(periods.values()))
    counts, latest = rollups.read_up_to_date(lambda: pool_totals.stored_counts(all_periods), pool_totals.sum_attempts)
    pool_totals.add_to_counts(counts, latest)
    return [
        Forecast(
            pool=pool,
            gauge=gauge,
            now=now,
            watched=now - first_samples[pool].at,
            spent=pool.spent - first_samples[pool].level,
            own_recently=counts[periods[pool].recent],
            own_this_period=counts[periods[pool].billing],
            own_upper_bound=counts[periods[pool].widest].upper_bound,
        )
        for pool, gauge in pool_gauges.items()
    ]


class _Periods(NamedTuple):
    recent: PoolPeriod  # since the first sample in the window
    billing: PoolPeriod  # since the vendor's day or month began
    widest: PoolPeriod  # the longest time that the vendor's count can cover


def _periods(pool: Pool, gauge: PoolGauge, first_sample: datetime, now: datetime) -> _Periods:
    billing = gauge.period or billing_periods.current_period(pool.vendor.meter, now)
    if gauge.kind == "balance":
        widest = first_sample - LAG
    elif gauge.kind == "calls":
        widest = billing.start
    else:
        widest = gauge.reset_at - LAG if gauge.reset_at else (gauge.checked_at or now) - billing_periods.LONGEST_MONTH
    return _Periods(*(PoolPeriod(pool, start_of(Span.HOUR, since)) for since in (first_sample, billing.start, widest)))


def take_samples() -> None:
    """Note each pool's running total once an hour, from its first usage check on.

    While a pool has no key in rotation, its low use says nothing of demand. So its earlier samples are dropped.
    """
    now = timezone.now()
    fresh = SpendSample.objects.filter(at__gte=start_of(Span.HOUR, now)).values("pool")
    due = Pool.objects.filter(pk__in=Key.objects.exclude(checked_at=None).values("pool")).exclude(pk__in=fresh)
    if due_ids := list(due.values_list("pk", flat=True)):
        counts = key_states.count_keys(due_ids, now)
        with write_lock():
            SpendSample.objects.filter(pool__in=[pk for pk in due_ids if not counts[pk].in_rotation]).delete()
            SpendSample.objects.bulk_create(
                SpendSample(pool=pool, at=now, level=pool.spent) for pool in due.filter(pk__in=due_ids)
            )
