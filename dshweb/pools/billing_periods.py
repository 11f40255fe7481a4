"""The day or month that a vendor counts usage in. Vendors do not say when an account's month starts."""

import calendar
from datetime import datetime, timedelta
from typing import NamedTuple

from providers.contract import Meter

LONGEST_MONTH = timedelta(days=31)


class BillingPeriod(NamedTuple):
    start: datetime
    end: datetime


def current_period(meter: Meter, now: datetime, reset_at: datetime | None = None) -> BillingPeriod:
    """Months count from `reset_at`, the last reset that a usage report showed. Without one, they are UTC months."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if meter.period == "day":
        return BillingPeriod(today, today + timedelta(days=1))
    first = reset_at or today.replace(day=1)
    months = (now.year - first.year) * 12 + now.month - first.month
    if _months_later(first, months) > now:
        months -= 1
    return BillingPeriod(_months_later(first, months), _months_later(first, months + 1))


def _months_later(moment: datetime, months: int) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, calendar.monthrange(year, month + 1)[1]))
