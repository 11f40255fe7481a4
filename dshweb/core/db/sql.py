"""Helpers for raw SQL, which is mostly for statements that run at every search, where the ORM is too slow."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import connection


def fetch_all(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        rows: list[tuple[Any, ...]] = cursor.fetchall()
    return rows


def execute_many(statement: str, parameters: Sequence[Sequence[Any]]) -> None:
    if parameters:
        with connection.cursor() as cursor:
            cursor.executemany(statement, parameters)


def vacuum() -> None:
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")


def to_db_time(when: datetime | None) -> Any:
    return connection.ops.adapt_datetimefield_value(when)
