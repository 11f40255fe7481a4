"""Helpers for raw SQL, which is mostly for statements that run at every search, where the ORM is too slow."""

from collections.abc import Sequence, Sized
from datetime import UTC, datetime
from typing import Any

from django.db import connection


def fetch_all(statement: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        rows: list[tuple[Any, ...]] = cursor.fetchall()
    return rows


def execute_many(statement: str, parameters: Sequence[Sequence[Any]]) -> None:
    if parameters:
        with connection.cursor() as cursor:
            cursor.executemany(statement, parameters)


def execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def tune_for_batches() -> None:
    """Set up this thread's new SQLite connection. Its commits survive a crash, if not the last instant of a power cut.

    With many members and keys, each batch touches pages all over the ledger's indexes, hence the larger sizes.
    """
    if connection.connection is None and connection.vendor == "sqlite":
        for pragma in "synchronous=NORMAL", "cache_size=-16000", "wal_autocheckpoint=10000":
            fetch_all(f"PRAGMA {pragma}")


def to_db_time(when: datetime | None) -> Any:
    return connection.ops.adapt_datetimefield_value(when)


def parse_db_time(value: object) -> datetime | None:
    """SQLite gives an aggregate's time as text. Both databases give it in UTC."""
    return datetime.fromisoformat(str(value)).replace(tzinfo=UTC) if value else None


def placeholders(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))
