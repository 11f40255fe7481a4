"""Putting a backup in place of the data. It is checked and upgraded as a scratch copy before anything is touched."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

from dshweb.core import atomic_files
from dshweb.core.db import copying, versions
from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key, unlock
from dshweb.server import backup, key_rotation, revocations, startup
from dshweb.team import members


def restore(path: Path, confirm: Callable[[], None]) -> list[str]:
    """Returns the lines that tell the operator what was done. `confirm` is called if there is data to replace."""
    on_sqlite = connection.vendor == "sqlite"
    with (
        startup.maintenance(),
        startup.exclusive_access("restore a backup"),
        atomic_files.temporary_file_beside(settings.SQLITE_FILE) as scratch,
    ):
        _copy_backup(path, scratch)
        with copying.use_sqlite_file(scratch):
            _upgrade_and_reseal(path)
        replaced_file = None
        report = [f"Restored {path}."]
        has_data = settings.SQLITE_FILE.exists() if on_sqlite else unlock.needed_fingerprint() is not None
        if has_data:
            confirm()
            replaced_file = backup.automatic_path("before-restore")
            report = [f"Restored {path}. The data that it replaced is in {replaced_file}.", *_keep_revocations(scratch)]
        install = _install_on_sqlite if on_sqlite else _install_on_postgresql
        install(scratch, replaced_file)
    return report


def _copy_backup(path: Path, scratch: Path) -> None:
    try:
        copying.copy_sqlite_file(path, scratch)
    except sqlite3.Error as error:
        raise InstallationError(f"{path} cannot be read as a dshweb backup: {error}. Nothing was changed.") from None


def _upgrade_and_reseal(path: Path) -> None:
    """Bring the open copy of the backup to this version of dshweb, and under the present master key."""
    fingerprint = unlock.needed_fingerprint()
    if fingerprint is None:
        raise InstallationError(f"{path} is not a dshweb backup. Nothing was changed.")
    needs_upgrade = versions.needs_upgrade()  # first, since it refuses a backup from a newer version
    backup_key = master_key.find(fingerprint)
    if backup_key is None:
        raise unlock.wrong_key_error("this backup", fingerprint)
    if needs_upgrade:
        versions.upgrade()
    # This is done even when the two keys are the same, because it proves that every secret can be decrypted.
    key_rotation.reseal(backup_key, master_key.current())


def _keep_revocations(scratch: Path) -> list[str]:
    """Damage to the present data may be the very reason for restoring, so it is only read, and may be unreadable."""
    read_only = f"{settings.SQLITE_FILE.as_uri()}?mode=ro"
    try:
        with copying.use_sqlite_file(read_only) if connection.vendor == "sqlite" else nullcontext():
            replaced = revocations.AccessRecord()
    except DatabaseError:
        return ["The data that it replaced is unreadable, so tokens revoked and members removed since work again."]
    with copying.use_sqlite_file(scratch):
        notes = revocations.carry_over(replaced)
        if notes and not members.has_admin():
            notes.append("No admin is left. The server prints a link that creates one when it starts.")
    return notes


def _install_on_sqlite(scratch: Path, replaced_file: Path | None) -> None:
    live = settings.SQLITE_FILE
    for suffix in "-shm", "-wal", "":
        part = live.with_name(live.name + suffix)
        if replaced_file and part.exists():
            part.rename(replaced_file.with_name(replaced_file.name + suffix))
        part.unlink(missing_ok=True)  # a stray journal would be played into the new file
    atomic_files.move_into_place(scratch, live)


def _install_on_postgresql(scratch: Path, replaced_file: Path | None) -> None:
    if replaced_file:
        backup.write(replaced_file)
    if versions.needs_upgrade():
        versions.upgrade()
    with closing(copying.connect_sqlite(scratch)) as source:
        copying.replace_rows(versions.models_at(versions.current()), source)
