"""Getting from an empty folder, or an older one, to data that is ready to use."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from dshweb.db import claims, versions
from dshweb.entries import store
from dshweb.environment import CannotStart
from dshweb.server import backup
from dshweb.vault import unlock
from dshweb.vault.cipher import Unreadable

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 3600
LEAVING_SECONDS = 3  # for another process to finish stopping


@contextmanager
def in_use() -> Iterator[None]:
    """For a server, and for each command that uses the data. Any number may start at once."""
    with ExitStack() as stack:
        with upkeep():
            prepare()
            stack.enter_context(claims.hold(claims.USE, shared=True, seconds=UPKEEP_SECONDS))
        yield


@contextmanager
def upkeep() -> Iterator[None]:
    """Inside, no other process starts to use the data."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with claims.hold(claims.UPKEEP, seconds=UPKEEP_SECONDS):
            yield
    except claims.Taken:
        raise CannotStart("Another dshweb has been migrating or restoring this data for an hour.") from None
    except Unreadable as error:
        raise CannotStart(f"{error} The data is damaged; use an earlier backup. Nothing was changed.") from None
    finally:
        connection.close()


@contextmanager
def alone(purpose: str) -> Iterator[None]:
    """Inside, no other process has the data open. Enter it during `upkeep`."""
    try:
        with claims.hold(claims.USE, seconds=LEAVING_SECONDS):
            yield
    except claims.Taken:
        raise CannotStart(
            f"A dshweb server is running on this data. Stop every one to {purpose}. Nothing was changed."
        ) from None


def prepare() -> None:
    """Call this during `upkeep`."""
    if connection.vendor == "sqlite" and not settings.SQLITE_FILE.exists():
        settings.SQLITE_FILE.touch(mode=0o600)
    behind = versions.is_behind()
    unlock.require_master_key()
    if behind:
        _upgrade()
    call_command("createcachetable", verbosity=0)
    unlock.unlock()
    store.ensure_web()


def _upgrade() -> None:
    with alone("upgrade it"):
        if connection.vendor == "sqlite" and unlock.needed_fingerprint():
            backup.write(kept := backup.place_for("before-upgrade"))
            log.info("Backed the data up to %s before upgrading it", kept)
        versions.upgrade()
