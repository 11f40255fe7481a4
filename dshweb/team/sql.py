"""The raw SQL for budgets and tokens. It runs for every batch of searches, where the ORM would cost too much."""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from typing import NamedTuple

from dshweb.core.db.sql import execute_many, fetch_all, placeholders, to_db_time


class CreditsUsed(NamedTuple):
    today: int = 0
    this_month: int = 0


def credits_used(member_ids: Collection[int], today: date) -> dict[int, CreditsUsed]:
    if not member_ids:
        return {}
    statement = f"""
        SELECT member_id, SUM(CASE WHEN day = %s THEN credits ELSE 0 END), SUM(credits) FROM team_spend
        WHERE day BETWEEN %s AND %s AND member_id IN ({placeholders(member_ids)}) GROUP BY member_id
    """
    rows = fetch_all(statement, [today, today.replace(day=1), today, *member_ids])
    used = {member_id: CreditsUsed(int(day), int(month)) for member_id, day, month in rows}  # PostgreSQL gives decimals
    return dict.fromkeys(member_ids, CreditsUsed()) | used


def add_credits(credits: Mapping[tuple[int, date], int]) -> None:
    """Charge each member on each day; a negative amount gives credit back."""
    statement = """
        INSERT INTO team_spend (member_id, day, credits) VALUES (%s, %s, %s)
        ON CONFLICT (member_id, day) DO UPDATE SET credits = team_spend.credits + excluded.credits
    """
    execute_many(statement, [(member_id, day, amount) for (member_id, day), amount in credits.items() if amount])


def set_last_used(token_ids: Collection[int], now: datetime) -> None:
    execute_many("UPDATE team_token SET last_used_at = %s WHERE id = %s", [(to_db_time(now), pk) for pk in token_ids])
