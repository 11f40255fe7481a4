"""Daily and monthly credits for each member, counted in UTC days. Change them only under the write lock."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db import sql
from dshweb.team.models import Member

_USED = """
    SELECT member_id, SUM(CASE WHEN day = %s THEN credits ELSE 0 END), SUM(credits) FROM team_spend
    WHERE day BETWEEN %s AND %s AND member_id IN ({}) GROUP BY member_id
"""
_ADD = """
    INSERT INTO team_spend (member_id, day, credits) VALUES (%s, %s, %s)
    ON CONFLICT (member_id, day) DO UPDATE SET credits = team_spend.credits + excluded.credits
"""


@dataclass(slots=True)
class CreditsUsed:
    today: int = 0
    this_month: int = 0


def next_day(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time(), UTC)


def next_month(day: date) -> datetime:
    return datetime.combine((day.replace(day=1) + timedelta(days=32)).replace(day=1), time(), UTC)


def credits_used(member_ids: Collection[int], today: date) -> dict[int, CreditsUsed]:
    totals = {member_id: CreditsUsed() for member_id in member_ids}
    if totals:
        statement = _USED.format(", ".join(["%s"] * len(totals)))
        for member_id, day, month in sql.fetch_all(statement, [today, today.replace(day=1), today, *totals]):
            totals[member_id] = CreditsUsed(int(day), int(month))
    return totals


def credits_used_by(member: Member) -> CreditsUsed:
    return credits_used([member.pk], timezone.now().date())[member.pk]


def charge(credits: Mapping[tuple[int, date], int]) -> None:
    """Charge each member on each day; a negative amount gives credit back."""
    sql.execute_many(_ADD, [(member_id, day, amount) for (member_id, day), amount in credits.items() if amount])


class BatchBudgets:
    """The budgets of the members in one batch of calls."""

    def __init__(self, members: Collection[Member], now: datetime) -> None:
        self._now, self._today = now, now.date()
        limited = {m.pk for m in members if m.daily_credits is not None or m.monthly_credits is not None}
        self._used = credits_used(limited, self._today)
        self._reserved: Counter[tuple[int, date]] = Counter()

    def check(self, member: Member, credits: int) -> None:
        if (spent := self._used.get(member.pk)) is None:
            return
        wanted = credits + self._reserved[member.pk, self._today]
        if member.monthly_credits is not None and spent.this_month + wanted > member.monthly_credits:
            left = member.monthly_credits - spent.this_month - wanted + credits
            raise self._refusal(_("monthly"), member.monthly_credits, left, credits, next_month(self._today))
        if member.daily_credits is not None and spent.today + wanted > member.daily_credits:
            left = member.daily_credits - spent.today - wanted + credits
            raise self._refusal(_("daily"), member.daily_credits, left, credits, next_day(self._today))

    def reserve(self, member: Member, credits: int) -> None:
        self._reserved[member.pk, self._today] += credits

    def save(self) -> None:
        charge(self._reserved)

    def _refusal(self, period: str, limit: int, left: int, credits: int, resets: datetime) -> CallError:
        message = _(
            "Your %(period)s search budget has run out: %(left)d of %(limit)d credits are left, and this call can "
            "cost %(credits)d. It resets at %(resets)s UTC."
        ) % {"period": period, "left": max(0, left), "limit": limit, "credits": credits, "resets": f"{resets:%F %R}"}
        return CallError(Cause.OVER_BUDGET, message, retry_after=(resets - self._now).total_seconds())
