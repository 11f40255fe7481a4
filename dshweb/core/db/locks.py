"""One writer at a time, on either database.

SQLite allows only one. On PostgreSQL every write transaction first updates the same row, which has the same effect:
nothing can come between a check and the write that follows it, and two writers cannot deadlock.
The gateway stays fast by writing in batches.
"""

import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django.db import transaction

from dshweb.core.db.sql import fetch_all

# The column `attempts` holds the last ledger id that was handed out.
_TAKE_LOCK = """
    INSERT INTO db_writelock (id, version, attempts) VALUES (1, %s, %s)
    ON CONFLICT (id) DO UPDATE SET
        version = COALESCE(NULLIF(excluded.version, ''), db_writelock.version),
        attempts = db_writelock.attempts + excluded.attempts
    RETURNING attempts
"""


@contextmanager
def write_lock(*, ledger_ids: int = 0, version: str = "") -> Iterator[range]:
    """A transaction that holds the write lock. It yields as many fresh ledger ids as were asked for."""
    with transaction.atomic():
        last = fetch_all(_TAKE_LOCK, [version, ledger_ids])[0][0]
        yield range(last - ledger_ids + 1, last + 1)


def write_and_notify_workers() -> AbstractContextManager[range]:
    """Take the write lock, for a change that the very next request on every worker must see."""
    return write_lock(version=secrets.token_hex(8))


def current_config_version() -> str:
    rows = fetch_all("SELECT version FROM db_writelock")
    return rows[0][0] if rows else ""
