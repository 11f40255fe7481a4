"""Moving every secret to a new master key, in one transaction, so that the data is never partly under each key."""

from collections.abc import Callable

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.core.paginator import Paginator

from dshweb.core.db import sql
from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key
from dshweb.core.vault.cipher import MasterKey
from dshweb.core.vault.models import SealedModel
from dshweb.server import backup, startup
from dshweb.team import audit
from dshweb.team.allauth_adapters import SECOND_FACTOR_LABEL

Progress = Callable[[int, int], None]  # takes the number of rows done, and the total

BATCH_SIZE = 500


def rotate(supplied: MasterKey | None, progress: Progress) -> tuple[MasterKey, MasterKey]:
    """Move to the supplied key, or to a new one in the key file. Returns the old key and the new."""
    if supplied and supplied.fingerprint == master_key.current().fingerprint:
        raise InstallationError("The new master key is the same as the present one.")
    with startup.maintenance():
        data_fingerprint = backup.require_data()
        if supplied and supplied.fingerprint == data_fingerprint:  # an earlier run has already moved the data
            return master_key.current(), supplied
        startup.prepare_data()
        with startup.exclusive_access("rotate the master key"):
            if not supplied and not master_key.next_file().exists():
                master_key.create(master_key.next_file())
            old = master_key.current()
            new = supplied or master_key.read(master_key.next_file())
            with write_and_notify_workers():
                reseal(old, new, progress)
                audit.record(None, "master_key.rotate", new.fingerprint, f"from {old.fingerprint}")
            if not supplied:
                master_key.promote_next()
            sql.execute("VACUUM")  # otherwise the old ciphertexts would stay in the database's free pages
    return old, new


def reseal(old: MasterKey, new: MasterKey, progress: Progress = lambda done, total: None) -> None:
    sealed = [model._base_manager.exclude(sealed="") for model in apps.get_models() if issubclass(model, SealedModel)]
    factors = Authenticator.objects.all()
    with write_and_notify_workers():
        total = sum(rows.count() for rows in [*sealed, factors])
        done = 0
        for rows in [*sealed, factors]:
            # In pages, since SQLite does not promise what an open cursor sees of rows that are being updated.
            for batch in Paginator(rows.order_by("pk"), BATCH_SIZE, allow_empty_first_page=False):
                for row in batch:
                    if isinstance(row, SealedModel):
                        row.sealed = new.seal(old.unseal(row.sealed, row.seal_label), row.seal_label)
                    else:
                        _reseal_factor(row, old, new)
                rows.bulk_update(batch, ["data" if rows is factors else "sealed"])
                done += len(batch)
                progress(done, total)


def _reseal_factor(factor: Authenticator, old: MasterKey, new: MasterKey) -> None:
    """allauth keeps a TOTP secret as `secret`, and what recovery codes are made from as `seed`."""
    for name in factor.data.keys() & {"secret", "seed"}:
        factor.data[name] = new.seal(old.unseal(factor.data[name], SECOND_FACTOR_LABEL), SECOND_FACTOR_LABEL)
