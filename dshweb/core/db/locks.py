"""One writer at a time, on either database.

SQLite allows only one. On PostgreSQL every write transaction first updates the same row, which has the same effect:
nothing can come between a check and the write that follows it, and two writers cannot deadlock.
The gateway stays fast by writing in batches.
"""

import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection, transaction

from dshweb.core.db.sql import execute, fetch_all

# The column `attempts` holds the last ledger id that was handed out.
_TAKE_LOCK = """
    INSERT INTO db_writelock (id, version, attempts) VALUES (1, %s, %s)
    ON CONFLICT (id) DO UPDATE SET
        version = COALESCE(NULLIF(excluded.version, ''), db_writelock.version),
        attempts = db_writelock.attempts + excluded.attempts
    RETURNING attempts, version
"""


@contextmanager
def write_lock(*, ledger_ids: int = 0, version: str = "") -> Iterator[range]:
    """A transaction that holds the write lock. It yields as many fresh ledger ids as were asked for."""
    with transaction.atomic():
        last = fetch_all(_TAKE_LOCK, [version, ledger_ids])[0][0]
        yield range(last - ledger_ids + 1, last + 1)


@contextmanager
def batch_write_lock(ledger_ids: int) -> Iterator[tuple[range, str]]:
    """Like `write_lock`, for the gateway's batches. If it is asked for ids, it also yields the config version.

    On PostgreSQL, statements are sent without waiting for their answers until one's rows are read, which Django's own
    transactions do not allow. After an error the caller must close the connection, and that rolls back.
    """
    connection.ensure_connection()
    on_sqlite = connection.vendor == "sqlite"
    with connection.wrap_database_errors, nullcontext() if on_sqlite else connection.connection.pipeline():
        execute("BEGIN IMMEDIATE" if on_sqlite else "BEGIN")
        if ledger_ids:
            last, version = fetch_all(_TAKE_LOCK, ["", ledger_ids])[0]
            yield range(last - ledger_ids + 1, last + 1), version
        else:
            execute("UPDATE db_writelock SET id = id")
            yield range(0), ""
        execute("COMMIT")


def write_and_notify_workers() -> AbstractContextManager[range]:
    """Take the write lock, for a change that the very next request on every worker must see."""
    return write_lock(version=secrets.token_hex(8))


def current_config_version() -> str:
    rows = fetch_all("SELECT version FROM db_writelock")
    return rows[0][0] if rows else ""
