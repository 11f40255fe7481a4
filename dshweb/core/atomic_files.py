"""Writing a file so that a crash leaves either all of it or none."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def temporary_file_beside(path: Path) -> Iterator[Path]:
    """An empty file that only its owner can read, on the same disk as `path`, and gone afterwards."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        scratch.touch(mode=0o600)
        yield scratch


def move_into_place(finished: Path, path: Path) -> None:
    _flush(finished, os.O_RDWR)
    finished.replace(path)
    if os.name == "posix":  # elsewhere a folder cannot be opened
        _flush(path.parent, os.O_RDONLY)


def write_text(path: Path, text: str) -> None:
    with temporary_file_beside(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
        move_into_place(scratch, path)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
