"""Putting a backup in place of the data. It is checked and upgraded as a scratch copy before anything is touched."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

from dshweb.core import atomic_files
from dshweb.core.db import copying, versions
from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key, unlock
from dshweb.server import backup, key_rotation, revocations, startup
from dshweb.team import members


@dataclass(frozen=True)
class RestoreResult:
    kept: Path | None  # where the data that it replaced is
    notes: list[str]  # where it differs from the backup, for the operator


def restore(path: Path, confirm: Callable[[], None]) -> RestoreResult:
    """`confirm` is called if there is data to replace."""
    on_sqlite = connection.vendor == "sqlite"
    with (
        startup.maintenance(),
        startup.exclusive_access("restore a backup"),
        atomic_files.temporary_file_beside(settings.SQLITE_FILE) as scratch,
    ):
        _copy_checked(path, scratch)
        with copying.sqlite_at(scratch):
            _bring_up_to_date(path)
        kept, notes = None, []
        if settings.SQLITE_FILE.exists() if on_sqlite else unlock.needed_fingerprint():
            confirm()
            kept, notes = backup.place_for("before-restore"), _keep_revocations(scratch)
        (_onto_sqlite if on_sqlite else _onto_postgresql)(scratch, kept)
    return RestoreResult(kept, notes)


def _copy_checked(path: Path, scratch: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(scratch)) as copy,
        ):
            source.backup(copy)
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.Error as error:
        raise InstallationError(f"{path} cannot be read as a dshweb backup: {error}. Nothing was changed.") from None


def _bring_up_to_date(path: Path) -> None:
    needed = unlock.needed_fingerprint()
    if needed is None:
        raise InstallationError(f"{path} is not a dshweb backup. Nothing was changed.")
    behind, backups_key = versions.needs_upgrade(), master_key.find(needed)
    if backups_key is None:
        raise unlock.wrong_key_error("this backup", needed)
    if behind:
        versions.upgrade()
    key_rotation.reseal(
        backups_key, master_key.current()
    )  # also when they are the same: it proves that every secret opens


def _keep_revocations(scratch: Path) -> list[str]:
    """Damage to the present data may be the very reason for restoring, so it is only read, and may be unreadable."""
    read_only = f"{settings.SQLITE_FILE.as_uri()}?mode=ro"
    try:
        with copying.sqlite_at(read_only) if connection.vendor == "sqlite" else nullcontext():
            replaced = revocations.read()
    except DatabaseError:
        return ["The data that it replaced is unreadable, so tokens revoked and members removed since work again."]
    with copying.sqlite_at(scratch):
        notes = revocations.carry_over(replaced)
        if notes and not members.has_admin():
            notes.append("No admin is left. The server prints a link that creates one when it starts.")
    return notes


def _onto_sqlite(scratch: Path, kept: Path | None) -> None:
    live = settings.SQLITE_FILE
    for suffix in "-shm", "-wal", "":
        part = live.with_name(live.name + suffix)
        if kept and part.exists():
            part.rename(kept.with_name(kept.name + suffix))
        part.unlink(missing_ok=True)  # a stray journal would be played into the new file
    atomic_files.move_into_place(scratch, live)


def _onto_postgresql(scratch: Path, kept: Path | None) -> None:
    if kept:
        backup.write(kept)
    if versions.needs_upgrade():
        versions.upgrade()
    with closing(copying.sqlite(scratch)) as source:
        copying.replace_rows(versions.models_at(versions.current()), source)
