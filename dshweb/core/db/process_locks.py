"""Locks between processes, on however many machines, which end when their holder dies.

On PostgreSQL each is an advisory lock. On SQLite it is the lock on an empty database beside the real one, which
works on every system that SQLite does.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from django.conf import settings
from django.db import connection

MAINTENANCE = "upkeep"  # held by one process at a time, to start, migrate, rotate the master key or restore
IN_USE = "use"  # shared by every process that has the data open


class LockTakenError(Exception):
    """Another process held the lock for longer than we would wait."""


def hold(name: str, *, shared: bool = False, seconds: float = 3600) -> AbstractContextManager[Any]:
    """Hold the lock on a connection of its own, so that it outlasts any transaction. Yields that connection."""
    hold_lock = _hold_on_sqlite if connection.vendor == "sqlite" else _hold_on_postgresql
    return hold_lock(name, shared, seconds)


@contextmanager
def _hold_on_sqlite(name: str, shared: bool, seconds: float) -> Iterator[sqlite3.Connection]:
    path = settings.DATA_DIR / f"{name}.lock"
    with (
        connection.wrap_database_errors,
        closing(sqlite3.connect(path, timeout=seconds, isolation_level=None)) as holder,
    ):
        try:
            holder.execute("PRAGMA journal_mode=OFF")  # so that it needs no room on a full disk
            holder.executescript("BEGIN; SELECT * FROM sqlite_schema" if shared else "BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise LockTakenError from None
            raise
        yield holder


@contextmanager
def _hold_on_postgresql(name: str, shared: bool, seconds: float) -> Iterator[Any]:
    import psycopg  # here, so that a server on SQLite does not spend memory on it

    parameters = connection.get_connection_params()
    with connection.wrap_database_errors, closing(psycopg.connect(**parameters, autocommit=True)) as holder:
        holder.execute("SELECT set_config('lock_timeout', %s, false)", [f"{seconds}s"])
        function = "pg_advisory_lock_shared" if shared else "pg_advisory_lock"
        try:
            holder.execute(f"SELECT {function}(%s)", [zlib.crc32(f"dshweb {name}".encode())])
        except psycopg.errors.LockNotAvailable:
            raise LockTakenError from None
        yield holder
