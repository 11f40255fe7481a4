"""Getting from an empty folder, or an older one, to data that is ready to use."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from dshweb.core.db import process_locks, versions
from dshweb.core.errors import InstallationError
from dshweb.core.vault import unlock
from dshweb.core.vault.cipher import DecryptionError
from dshweb.entries import store
from dshweb.server import backup

log = logging.getLogger(__name__)

SHUTDOWN_WAIT_SECONDS = 3  # for another process to finish stopping


@contextmanager
def use_data() -> Iterator[None]:
    """Prepare the data and mark it as in use, for a server or a command. Any number may start at once."""
    with ExitStack() as stack:
        with maintenance():
            prepare_data()
            stack.enter_context(process_locks.hold(process_locks.IN_USE, shared=True))
        yield


@contextmanager
def maintenance() -> Iterator[None]:
    """Inside, no other process starts to use the data."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with process_locks.hold(process_locks.MAINTENANCE):
            yield
    except process_locks.LockTakenError:
        raise InstallationError("Another dshweb has been migrating or restoring this data for an hour.") from None
    except DecryptionError as error:
        raise InstallationError(f"{error} The data is damaged; use an earlier backup. Nothing was changed.") from None
    finally:
        connection.close()


@contextmanager
def exclusive_access(purpose: str) -> Iterator[None]:
    """Inside, no other process has the data open. Enter it only inside `maintenance`."""
    try:
        with process_locks.hold(process_locks.IN_USE, seconds=SHUTDOWN_WAIT_SECONDS):
            yield
    except process_locks.LockTakenError:
        raise InstallationError(
            f"A dshweb server is running on this data. Stop every one to {purpose}. Nothing was changed."
        ) from None


def prepare_data() -> None:
    """Create or upgrade the data, and check the master key. Call this only inside `maintenance`."""
    if connection.vendor == "sqlite" and not settings.SQLITE_FILE.exists():
        settings.SQLITE_FILE.touch(mode=0o600)
    needs_upgrade = versions.needs_upgrade()  # first, since it refuses data from a newer version
    unlock.require_master_key()
    if needs_upgrade:
        _upgrade()
    call_command("createcachetable", verbosity=0)
    unlock.load_session_secret()
    store.ensure_web_entry()


def _upgrade() -> None:
    with exclusive_access("upgrade it"):
        if connection.vendor == "sqlite" and unlock.needed_fingerprint():
            path = backup.automatic_path("before-upgrade")
            backup.write(path)
            log.info("Backed the data up to %s before upgrading it", path)
        versions.upgrade()
