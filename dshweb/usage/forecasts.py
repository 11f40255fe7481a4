"""When a pool will run out. The rate comes from its readings, so it includes what keys use outside dshweb."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Min
from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.pools import billing_periods, gauges, key_states
from dshweb.pools.gauges import PoolGauge
from dshweb.pools.models import Key, Pool
from dshweb.usage import pool_totals, rollups
from dshweb.usage.models import Span, SpendSample
from dshweb.usage.pool_totals import OwnCount, Since
from dshweb.usage.totals import start_of

DAY = timedelta(days=1)
WINDOW = timedelta(days=7)  # a whole week, so that a weekend does not read as a recovery
SHORTEST_WINDOW = timedelta(hours=3)
SHORTEST_PERIOD = timedelta(days=3)  # whose average is worth taking
LAG = timedelta(hours=1)  # by which a reading can show our calls late
HORIZON = 365  # days; nothing is said of later
BALANCE_DAYS = 7  # that a balance should last, having no reset to last until


@dataclass(frozen=True)
class Forecast:
    pool: Pool
    gauge: PoolGauge
    now: datetime
    watched: timedelta  # how long the recent samples go back
    spent: float  # in that time, by the readings
    own_recently: OwnCount  # in that time
    own_this_period: OwnCount
    most_ours: float  # of the vendor's count

    @property
    def watched_since(self) -> datetime:
        return self.now - self.watched

    @property
    def early(self) -> bool:
        """Use rises and falls over a day, so a shorter look at it is only a first guess."""
        return self.watched < DAY

    @property
    def per_day(self) -> float:
        """Our own count stands in where readings show less, as they do while they fail."""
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
        if self.gauge.remaining is None or self.gauge.remaining >= self.per_day * HORIZON:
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
        """No more exact than a forecast can be."""
        return self.days_left and round(self.days_left, 1 if self.days_left < 10 else 0)

    @property
    def runs_out_at(self) -> datetime | None:
        return None if self.days_left is None else self.now + self.days_left * DAY

    @property
    def lasts_until_reset(self) -> bool:
        return self.gauge.resets_at is not None and (self.days_left is None or self.days_left >= self.days_needed)

    @property
    def ours(self) -> OwnCount:
        """Our count, for the same time as the vendor's."""
        return self.own_recently if self.gauge.kind == "balance" and self.watched else self.own_this_period

    @property
    def theirs(self) -> float | None:
        """The vendor's count. A balance has none, so there it is how far the balance fell recently."""
        if self.gauge.kind == "balance":
            return self.spent if self.watched else None
        return self.gauge.reported

    @property
    def elsewhere(self) -> float:
        """What the vendor counts and cannot be ours, if it comes to a whole credit or cent."""
        gap = round((self.theirs or 0) - self.most_ours, 6) if self.pool.vendor.meter.priced else 0
        return gap if gap >= (0.01 if self.gauge.kind == "balance" else 1) else 0


def pool_forecasts(pools: Iterable[Pool] | None = None) -> list[Forecast]:
    """Of these pools, or of all."""
    now, found = timezone.now(), gauges.pool_gauges(Pool.objects.order_by("name") if pools is None else pools)
    first_recent = (
        SpendSample.objects.filter(at__gt=now - WINDOW).values("pool").annotate(first=Min("pk")).values("first")
    )
    samples = {sample.pool_id: sample for sample in SpendSample.objects.filter(pk__in=first_recent)}
    firsts = {pool: samples.get(pool.pk) or SpendSample(at=now, level=pool.spent) for pool in found}
    spans = {pool: _spans(pool, gauge, firsts[pool].at, now) for pool, gauge in found.items()}
    every_span = [span for of_pool in spans.values() for span in of_pool]
    counts, unfolded = rollups.read_with_unrolled(lambda: pool_totals.stored(every_span), pool_totals.tally)
    pool_totals.add_unfolded(counts, unfolded)
    return [
        Forecast(
            pool=pool,
            gauge=gauge,
            now=now,
            watched=now - firsts[pool].at,
            spent=pool.spent - firsts[pool].level,
            own_recently=counts[spans[pool].recent],
            own_this_period=counts[spans[pool].period],
            most_ours=counts[spans[pool].widest].most,
        )
        for pool, gauge in found.items()
    ]


class _Spans(NamedTuple):
    recent: Since
    period: Since
    widest: Since  # the longest time that the vendor's count can cover


def _spans(pool: Pool, gauge: PoolGauge, first_sample: datetime, now: datetime) -> _Spans:
    period = gauge.period or billing_periods.current(pool.vendor.meter, now)
    if gauge.kind == "balance":
        widest = first_sample - LAG
    elif gauge.kind == "calls":
        widest = period.start
    else:
        widest = gauge.reset_at - LAG if gauge.reset_at else (gauge.checked_at or now) - billing_periods.LONGEST_MONTH
    return _Spans(Since(pool, first_sample), Since(pool, period.start), Since(pool, widest))


def take_samples() -> None:
    """Once in each hour, for each pool that has had a reading.

    A pool with no key in rotation cannot be used, which says nothing of demand. Its samples start afresh afterwards.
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
