"""A backup is one SQLite file, whichever database it came from. It holds every table, and never the master key."""

from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.utils import timezone

from dshweb.core import atomic_files
from dshweb.core.db import copying, versions
from dshweb.core.errors import InstallationError
from dshweb.core.vault import unlock


def require_data() -> str:
    """The fingerprint of the key that the data needs. A mistyped DSHWEB_DATA_DIR must not pass for an empty team."""
    on_sqlite = connection.vendor == "sqlite"
    fingerprint = None if on_sqlite and not settings.SQLITE_FILE.exists() else unlock.needed_fingerprint()
    if fingerprint is None:
        where = settings.DATA_DIR if on_sqlite else "the database that DSHWEB_DATABASE_URL names"
        raise InstallationError(f"There is no dshweb data in {where}.")
    return fingerprint


def write(path: Path) -> None:
    """Copy the data as it is at one moment, and at its own version, without holding up a server."""
    with atomic_files.temporary_file_beside(path) as scratch:
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(scratch)])
        else:
            _export(scratch)
        atomic_files.move_into_place(scratch, path)


def place_for(occasion: str) -> Path:
    """Where to keep a backup that nobody asked for."""
    folder: Path = settings.DATA_DIR / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{occasion}-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"


def _export(scratch: Path) -> None:
    source, version = connections[DEFAULT_DB_ALIAS], versions.current()
    with copying.sqlite_at(scratch):
        versions.create_tables(version)
    with transaction.atomic(), source.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        with copying.sqlite_at(scratch):
            copying.replace_rows(versions.models_at(version), source)
