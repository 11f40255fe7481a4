"""Writing as DSH does: hold `FILE.lock`, write a sibling, and rename it over the file."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dshweb.dsh.client.command_errors import CommandError

WAIT_SECONDS = 2


@contextmanager
def locked(file: Path) -> Iterator[None]:
    lock = file.with_name(f"{file.name}.lock")
    deadline = time.monotonic() + WAIT_SECONDS
    while not _claim(lock):
        late = time.monotonic() > deadline
        if _take_over(lock, late):
            continue
        if late:
            raise CommandError(f"Another program is writing {file}. Try again; if none is, delete {lock}.")
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def replace(file: Path, text: str | None) -> None:
    """None deletes the file. A link into a folder of dotfiles stays a link."""
    target = file.resolve()
    temporary = target.with_name(f"{target.name}.dshweb-new")  # one name, so that a killed run's is cleared away
    temporary.unlink(missing_ok=True)
    if text is None:
        target.unlink(missing_ok=True)
        return
    try:
        with open(temporary, "xb", opener=_private) as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _claim(lock: Path) -> bool:
    try:
        with open(lock, "xb", opener=_private) as stream:
            stream.write(b"%d\n" % os.getpid())
    except FileExistsError:
        return False
    return True


def _take_over(lock: Path, late: bool) -> bool:
    """Remove a lock whose holder has died. A second lock keeps two contenders from removing each other's."""
    with suppress(FileNotFoundError):
        record = lock.read_bytes()
        # A lock that is still empty after the whole wait is from a writer that was killed before it could sign.
        if not (_has_exited(int(record)) if record.strip().isdigit() else late and not record):
            return False
        claim = lock.with_name(f"{lock.name}.takeover-{hashlib.sha256(record).hexdigest()[:16]}")
        if not _claim(claim):
            return _take_over(claim, late)
        try:
            if lock.read_bytes() == record:
                lock.unlink()
        finally:
            claim.unlink()
        return True
    return False


def _has_exited(pid: int) -> bool:
    if sys.platform == "win32":  # where signal 0 is Ctrl+C
        import _winapi

        try:
            _winapi.CloseHandle(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid))
        except OSError as error:
            return not isinstance(error, PermissionError)
        return False
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return not isinstance(error, PermissionError)
    return False
