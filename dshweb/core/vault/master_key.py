"""Where the master key lives: DSHWEB_MASTER_KEY, else `master.key` in the data folder."""

import os
import secrets
from functools import cache
from pathlib import Path

from django.conf import settings

from dshweb.core import atomic_files
from dshweb.core.errors import InstallationError
from dshweb.core.vault.cipher import MasterKey
from providers.secret import Secret

VARIABLE = "DSHWEB_MASTER_KEY"
MIN_LENGTH = 32


def key_file() -> Path:
    return Path(settings.DATA_DIR) / "master.key"


def next_file() -> Path:
    """The new key, while a rotation is under way."""
    return key_file().with_name("master.next.key")


def retired_file(fingerprint: str) -> Path:
    """A key from before a rotation, which earlier backups need."""
    return key_file().with_name(f"master.{fingerprint}.key")


def in_environment() -> bool:
    return bool(os.environ.get(VARIABLE))


def location() -> str:
    return VARIABLE if in_environment() else str(key_file())


def exists() -> bool:
    return in_environment() or key_file().exists()


def create(path: Path | None = None) -> None:
    atomic_files.write_text(path or key_file(), secrets.token_urlsafe(32) + "\n")


def parse(text: str, source: str) -> MasterKey:
    text = text.strip()
    if len(text) < MIN_LENGTH or not text.isprintable():
        raise InstallationError(
            f"The master key in {source} must be one line of at least {MIN_LENGTH} random characters."
        )
    return MasterKey(Secret(text))


def read(path: Path) -> MasterKey:
    return parse(path.read_text(encoding="utf-8-sig", errors="replace"), str(path))


@cache
def current() -> MasterKey:
    return parse(os.environ[VARIABLE], VARIABLE) if in_environment() else read(key_file())


def find(fingerprint: str) -> MasterKey | None:
    """The present key or a retired one, whichever has this fingerprint."""
    if not exists():
        return None
    if current().fingerprint == fingerprint:
        return current()
    return read(retired_file(fingerprint)) if retired_file(fingerprint).exists() else None


def promote_next() -> None:
    """The last step of a rotation, once the data is under the new key."""
    if key_file().exists():
        old = read(key_file())
        atomic_files.write_text(retired_file(old.fingerprint), old.secret.reveal() + "\n")
    atomic_files.move_into_place(next_file(), key_file())
    current.cache_clear()
