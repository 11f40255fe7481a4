"""Moving every secret to a new master key, in one transaction, so that the data is never under two."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.db import connection
from django.db.models import Model, QuerySet

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key
from dshweb.core.vault.cipher import MasterKey
from dshweb.core.vault.models import Sealed
from dshweb.server import backup, startup
from dshweb.team import audit
from dshweb.team.allauth_adapters import SECOND_FACTOR_ROW

M = TypeVar("M", bound=Model)
Progress = Callable[[int, int], None]  # the rows done, and all of them

BATCH = 500


def rotate(given: MasterKey | None, progress: Progress) -> tuple[MasterKey, MasterKey]:
    """Move to the given key, or to a new one in the key file. Returns the old key and the new."""
    if given and given.fingerprint == master_key.current().fingerprint:
        raise InstallationError("The new master key is the same as the present one.")
    with startup.maintenance():
        needed = backup.require_data()
        if given and given.fingerprint == needed:  # an earlier run got this far
            return master_key.current(), given
        startup.prepare()
        with startup.exclusive_access("rotate the master key"):
            if not given and not master_key.next_file().exists():
                master_key.create(master_key.next_file())
            old, new = master_key.current(), given or master_key.read(master_key.next_file())
            with write_and_notify_workers():
                reseal(old, new, progress)
                audit.record(None, "master_key.rotate", new.fingerprint, f"from {old.fingerprint}")
            if not given:
                master_key.promote_next()
            with connection.cursor() as cursor:
                cursor.execute("VACUUM")  # the old ciphertexts linger in free pages
    return old, new


def reseal(old: MasterKey, new: MasterKey, progress: Progress = lambda done, total: None) -> None:
    kinds = [model._base_manager.exclude(sealed="") for model in apps.get_models() if issubclass(model, Sealed)]
    with write_and_notify_workers():
        factors = Authenticator.objects.all()
        done, total = 0, sum(rows.count() for rows in [*kinds, factors])
        for rows in [*kinds, factors]:
            for batch in _batches(rows):
                for row in batch:
                    if isinstance(row, Sealed):
                        row.sealed = new.seal(old.unseal(row.sealed, row.row), row.row)
                    else:
                        _reseal_factor(row, old, new)
                rows.bulk_update(batch, ["data" if rows is factors else "sealed"])
                progress(done := done + len(batch), total)


def _reseal_factor(factor: Authenticator, old: MasterKey, new: MasterKey) -> None:
    """allauth keeps a TOTP secret as `secret`, and what recovery codes are made from as `seed`."""
    for name in factor.data.keys() & {"secret", "seed"}:
        factor.data[name] = new.seal(old.unseal(factor.data[name], SECOND_FACTOR_ROW), SECOND_FACTOR_ROW)


def _batches(rows: QuerySet[M]) -> Iterator[list[M]]:
    """By id, since SQLite does not promise what an open cursor sees of rows that are being updated."""
    batch = list(rows.order_by("pk")[:BATCH])
    while batch:
        yield batch
        batch = list(rows.order_by("pk").filter(pk__gt=batch[-1].pk)[:BATCH])
