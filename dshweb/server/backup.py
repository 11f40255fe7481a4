"""A backup is one SQLite file, whichever database it came from. It holds every table, and never the master key."""

from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from dshweb.core import atomic_files
from dshweb.core.db import copying
from dshweb.core.errors import InstallationError
from dshweb.core.vault import unlock


def require_data() -> str:
    """Return the fingerprint of the data's master key. Fail if there is no data, as with a mistyped DSHWEB_DATA_DIR."""
    on_sqlite = connection.vendor == "sqlite"
    fingerprint = None if on_sqlite and not settings.SQLITE_FILE.exists() else unlock.needed_fingerprint()
    if fingerprint is None:
        where = settings.DATA_DIR if on_sqlite else "the database that DSHWEB_DATABASE_URL names"
        raise InstallationError(f"There is no dshweb data in {where}.")
    return fingerprint


def write(path: Path) -> None:
    with atomic_files.temporary_file_beside(path) as scratch:
        copying.export(scratch)
        atomic_files.move_into_place(scratch, path)


def automatic_path(occasion: str) -> Path:
    """A new path for the backup that dshweb makes by itself before an upgrade or a restore."""
    folder: Path = settings.DATA_DIR / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{occasion}-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"
