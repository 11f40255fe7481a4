"""For the few statements that run at every search, where the ORM would cost more than the whole call."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import connection


def fetch_all(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        found: list[tuple[Any, ...]] = cursor.fetchall()
    return found


def execute_many(statement: str, parameters: Sequence[Sequence[Any]]) -> None:
    if parameters:
        with connection.cursor() as cursor:
            cursor.executemany(statement, parameters)


def to_db_time(when: datetime | None) -> Any:
    return connection.ops.adapt_datetimefield_value(when)
