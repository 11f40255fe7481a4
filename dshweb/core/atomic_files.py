"""Writing a file so that a crash leaves all of it or none. Members' machines use this too, so it needs no Django."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_text(path: Path, text: str | None) -> None:
    """Replace the file with exactly this text, or delete it if `text` is None. A symlink stays a symlink.

    The temporary file always has the same name, so that each write clears away what a killed one left.
    The caller must therefore hold a lock that keeps other writers of this file out.
    """
    target = path.resolve()
    temporary = target.with_name(f"{target.name}.dshweb-new")
    temporary.unlink(missing_ok=True)
    if text is None:
        target.unlink(missing_ok=True)
        return
    try:
        create_private_file(temporary, text.encode())
        move_into_place(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def temporary_file_beside(path: Path) -> Iterator[Path]:
    """An empty private file on `path`'s disk. It has a folder to itself, for SQLite's journals, and needs no lock."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        temporary = Path(folder, path.name)
        create_private_file(temporary, b"")
        yield temporary


def create_private_file(path: Path, content: bytes) -> None:
    """Create a file that only its owner can read. Raises FileExistsError if the name is taken."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(content)


def move_into_place(finished: Path, path: Path) -> None:
    _fsync(finished, os.O_RDWR)
    finished.replace(path)
    if os.name == "posix":  # elsewhere a folder cannot be opened
        _fsync(path.parent, os.O_RDONLY)


def _fsync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL or not path.is_dir():  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
