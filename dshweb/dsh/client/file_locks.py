"""Locking a file as DSH does: the writer creates `FILE.lock`, and puts its process id in it."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dshweb.core import atomic_files
from dshweb.dsh.client.command_errors import CommandError

WAIT_SECONDS = 2


@contextmanager
def locked(file: Path) -> Iterator[None]:
    lock = file.with_name(f"{file.name}.lock")
    deadline = time.monotonic() + WAIT_SECONDS
    while not _try_lock(lock):
        timed_out = time.monotonic() > deadline
        if _remove_if_stale(lock, timed_out):
            continue
        if timed_out:
            raise CommandError(f"Another program is writing {file}. Try again; if none is, delete {lock}.")
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _try_lock(lock: Path) -> bool:
    try:
        atomic_files.create_private_file(lock, b"%d\n" % os.getpid())
    except FileExistsError:
        return False
    return True


def _remove_if_stale(lock: Path, timed_out: bool) -> bool:
    """Remove a lock whose holder has died. A second lock keeps two contenders from removing each other's."""
    with suppress(FileNotFoundError):
        content = lock.read_bytes()
        holder_died = content.strip().isdigit() and _has_exited(int(content))
        killed_while_locking = timed_out and not content  # it created the lock, but never wrote its process id
        if not (holder_died or killed_while_locking):
            return False
        takeover_lock = lock.with_name(f"{lock.name}.takeover-{hashlib.sha256(content).hexdigest()[:16]}")
        if not _try_lock(takeover_lock):
            return _remove_if_stale(takeover_lock, timed_out)
        try:
            if lock.read_bytes() == content:
                lock.unlink()
        finally:
            takeover_lock.unlink()
        return True
    return False


def _has_exited(pid: int) -> bool:
    try:
        if sys.platform == "win32":  # where signal 0 is Ctrl+C
            import _winapi

            _winapi.CloseHandle(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid))
        else:
            os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return not isinstance(error, PermissionError)
    return False
