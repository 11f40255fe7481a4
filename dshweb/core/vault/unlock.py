"""Checking the master key against the data, before anything is read or written with it."""

import secrets

from django.conf import settings
from django.db import connection

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key
from dshweb.core.vault.cipher import fingerprint_in
from dshweb.core.vault.models import Installation


def needed_fingerprint() -> str | None:
    """The fingerprint of the master key that the data is encrypted under, or None if there is no data yet."""
    if Installation._meta.db_table not in connection.introspection.table_names():
        return None
    sealed = Installation.objects.values_list("sealed", flat=True).first()
    return None if sealed is None else fingerprint_in(sealed)


def require_master_key() -> None:
    """Make a key for an empty database. For one with data, accept only the key that it was encrypted under."""
    needed = needed_fingerprint()
    if needed is None:
        if not master_key.exists():
            master_key.create()
        master_key.current()  # refuses a key that is too short
        return
    if master_key.next_file().exists() and master_key.read(master_key.next_file()).fingerprint == needed:
        master_key.promote_next()  # a rotation re-encrypted the data, but stopped before it renamed the key
    if not master_key.exists() or master_key.current().fingerprint != needed:
        raise wrong_key_error("this data", needed)


def wrong_key_error(subject: str, needed: str) -> InstallationError:
    if master_key.exists():
        present = master_key.current().fingerprint
        cause = f"The master key in {master_key.location()} (fingerprint {present}) is not the one for"
    else:
        cause = "The master key is missing, and without it nothing can read"
    place = master_key.VARIABLE if master_key.in_environment() else f"{master_key.key_file()} or {master_key.VARIABLE}"
    return InstallationError(
        f"{cause} {subject}. Put the key with fingerprint {needed} in {place}. Nothing was changed."
    )


def load_session_secret() -> None:
    """Give Django the secret that signs sessions, making it at the first start."""
    with write_lock():
        installation = Installation.objects.first() or Installation.objects.create(
            sealed=master_key.current().seal(secrets.token_urlsafe(48), Installation.seal_label)
        )
    settings.SECRET_KEY = installation.unseal_text()
