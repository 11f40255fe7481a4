"""Daily and monthly credits for each member, counted in UTC days. Change them only under the write lock."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.team import sql
from dshweb.team.models import Member

charge = sql.add_credits  # for other domains, which do not import our `sql`


def next_day(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time(), UTC)


def next_month(day: date) -> datetime:
    return datetime.combine((day.replace(day=1) + timedelta(days=32)).replace(day=1), time(), UTC)


def with_credits_used(members: Collection[Member]) -> list[tuple[Member, sql.CreditsUsed]]:
    used = sql.credits_used([member.pk for member in members], timezone.now().date())
    return [(member, used[member.pk]) for member in members]


def credits_used_by(member: Member) -> sql.CreditsUsed:
    return with_credits_used([member])[0][1]


class BatchBudgets:
    """The budgets of the members in one batch of calls."""

    def __init__(self, members: Collection[Member], now: datetime) -> None:
        self._now = now
        self._today = now.date()
        limited = {m.pk for m in members if m.daily_credits is not None or m.monthly_credits is not None}
        self._used = sql.credits_used(limited, self._today)
        self._reserved: Counter[tuple[int, date]] = Counter()

    def refusal(self, member: Member, credits: int, reserved_beside: int = 0) -> CallError | None:
        """The error, if a call of this cost would take the member over a budget.

        `reserved_beside` is what the same call has reserved for another attempt, and will get back.
        """
        if member.pk not in self._used:
            return None
        used, reserved = self._used[member.pk], self._reserved[member.pk, self._today] - reserved_beside
        if member.monthly_credits is not None:
            left = member.monthly_credits - used.this_month - reserved
            if credits > left:
                return self._error(_("monthly"), member.monthly_credits, left, credits, next_month(self._today))
        if member.daily_credits is not None:
            left = member.daily_credits - used.today - reserved
            if credits > left:
                return self._error(_("daily"), member.daily_credits, left, credits, next_day(self._today))
        return None

    def reserve(self, member: Member, credits: int) -> None:
        self._reserved[member.pk, self._today] += credits

    def save(self) -> None:
        charge(self._reserved)

    def _error(self, period: str, limit: int, left: int, credits: int, resets: datetime) -> CallError:
        message = _(
            "Your %(period)s search budget has run out: %(left)d of %(limit)d credits are left, and this call can "
            "cost %(credits)d. It resets at %(resets)s UTC."
        ) % {"period": period, "left": max(0, left), "limit": limit, "credits": credits, "resets": f"{resets:%F %R}"}
        return CallError(Cause.OVER_BUDGET, message, retry_after=(resets - self._now).total_seconds())
