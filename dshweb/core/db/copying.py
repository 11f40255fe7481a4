"""Copying every row from one database to another of either kind, with its id, a batch at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.backends.sqlite3.base import DatabaseWrapper as SQLite
from django.db.models import AutoField, Model

from dshweb.core.db import versions

BATCH_SIZE = 2000
_SOURCE_ALIAS = "source"


def connect_sqlite(path: Path | str) -> Database:
    """A connection to a scratch file. It never flushes to disk, so the caller must do that at the end."""
    options = {"init_command": "PRAGMA synchronous=OFF; PRAGMA secure_delete=ON"}
    return SQLite(connections[DEFAULT_DB_ALIAS].settings_dict | {"NAME": path, "OPTIONS": options})


@contextmanager
def use_sqlite_file(path: Path | str) -> Iterator[None]:
    """Inside, this thread's queries and migrations go to that file, or `file:` URI, in place of the real database."""
    real = connections[DEFAULT_DB_ALIAS]
    with closing(connect_sqlite(path)) as scratch:
        connections[DEFAULT_DB_ALIAS] = scratch
        try:
            yield
        finally:
            connections[DEFAULT_DB_ALIAS] = real


def export(path: Path) -> None:
    """Copy the data to an empty SQLite file, as it is at one moment and at its own version, while servers run on."""
    source = connections[DEFAULT_DB_ALIAS]
    if source.vendor == "sqlite":
        with source.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(path)])
        return
    version = versions.current()
    with use_sqlite_file(path):
        versions.create_tables(version)
    with transaction.atomic(), source.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        with use_sqlite_file(path):
            replace_rows(versions.models_at(version), source)


def copy_sqlite_file(source_path: Path, target_path: Path) -> None:
    """Raises `sqlite3.Error` if the source is not a SQLite database, or is damaged."""
    with (
        closing(sqlite3.connect(f"{source_path.absolute().as_uri()}?mode=ro", uri=True)) as source,
        closing(sqlite3.connect(target_path)) as target,
    ):
        source.backup(target)
        if target.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")


def replace_rows(models: list[type[Model]], source: Database) -> None:
    """Make the tables of these models equal to the source's, all or nothing."""
    target = connections[DEFAULT_DB_ALIAS]
    connections[_SOURCE_ALIAS] = source
    try:
        with transaction.atomic():
            target.ops.execute_sql_flush(target.ops.sql_flush(no_style(), [model._meta.db_table for model in models]))
            for model in models:
                _copy_rows(model, target)
                if isinstance(model._meta.pk, AutoField):
                    _copy_id_counter(model, source, target)
    finally:
        del connections[_SOURCE_ALIAS]


def _copy_rows(model: type[Model], target: Database) -> None:
    fields = model._meta.local_concrete_fields
    columns = ", ".join(target.ops.quote_name(str(field.column)) for field in fields)
    placeholders = ", ".join(["%s"] * len(fields))
    statement = f"INSERT INTO {target.ops.quote_name(model._meta.db_table)} ({columns}) VALUES ({placeholders})"
    rows = model._base_manager.using(_SOURCE_ALIAS).values_list(*(field.attname for field in fields))
    values = (
        [field.get_db_prep_save(value, target) for field, value in zip(fields, row, strict=True)]
        for row in rows.iterator(BATCH_SIZE)
    )
    with target.cursor() as cursor:
        while batch := list(islice(values, BATCH_SIZE)):
            cursor.executemany(statement, batch)


def _copy_id_counter(model: type[Model], source: Database, target: Database) -> None:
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
            advance = "setval(name, greatest(%s, pg_sequence_last_value(name)))"
            cursor.execute(f"SELECT {advance} FROM pg_get_serial_sequence(%s, %s) AS name", [last, table, column])
