"""Copying every row from one database to another of either kind, with its id, a batch at a time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.backends.sqlite3.base import DatabaseWrapper as SQLite
from django.db.models import AutoField, Model

BATCH = 2000
_SOURCE = "source"


def sqlite(path: Path | str) -> Database:
    """A connection to a scratch file. Nothing is flushed to disk: its maker does that once, when it is whole."""
    options = {"init_command": "PRAGMA synchronous=OFF; PRAGMA secure_delete=ON"}
    return SQLite(connections[DEFAULT_DB_ALIAS].settings_dict | {"NAME": path, "OPTIONS": options})


@contextmanager
def sqlite_at(path: Path | str) -> Iterator[None]:
    """Inside, this thread's queries and migrations go to that file, or `file:` URI, in place of the real database."""
    real = connections[DEFAULT_DB_ALIAS]
    with closing(sqlite(path)) as scratch:
        connections[DEFAULT_DB_ALIAS] = scratch
        try:
            yield
        finally:
            connections[DEFAULT_DB_ALIAS] = real


def replace_rows(models: list[type[Model]], source: Database) -> None:
    """Make the tables of these models equal to the source's, all or nothing."""
    target = connections[DEFAULT_DB_ALIAS]
    connections[_SOURCE] = source
    try:
        with transaction.atomic():
            target.ops.execute_sql_flush(target.ops.sql_flush(no_style(), [model._meta.db_table for model in models]))
            for model in models:
                _copy(model, target)
                if isinstance(model._meta.pk, AutoField):
                    _carry_counter(model, source, target)
    finally:
        del connections[_SOURCE]


def _copy(model: type[Model], target: Database) -> None:
    fields, quote = model._meta.local_concrete_fields, target.ops.quote_name
    columns, blanks = ", ".join(quote(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    statement = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({blanks})"
    rows = model._base_manager.using(_SOURCE).values_list(*(field.attname for field in fields)).iterator(BATCH)

    def prepared(row: tuple[Any, ...]) -> list[Any]:
        return [field.get_db_prep_save(value, target) for field, value in zip(fields, row, strict=True)]

    with target.cursor() as cursor:
        while batch := list(islice(rows, BATCH)):
            cursor.executemany(statement, [prepared(row) for row in batch])


def _carry_counter(model: type[Model], source: Database, target: Database) -> None:
    """The ledger remembers the ids of deleted rows, so none may be handed out again."""
    table, column = model._meta.db_table, model._meta.pk.column
    with source.cursor() as cursor:
        if source.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", [table, column])
        (last,) = cursor.fetchone()
    if not last:
        return
    with target.cursor() as cursor:
        if target.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:  # a sequence is not rolled back, so it may only go up
            higher = "setval(name, greatest(%s, pg_sequence_last_value(name)))"
            cursor.execute(f"SELECT {higher} FROM pg_get_serial_sequence(%s, %s) AS name", [last, table, column])
