"""Asking an admin which keys share an account. No usage report overrules the answer."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import ConflictError, InvalidInputError
from dshweb.pools import accounts, keys
from dshweb.pools.models import Account, Grouping, Key, Pool
from dshweb.team import audit, tokens
from dshweb.team.models import Member


class AccountQuestion(NamedTuple):
    """Keys that may or may not be on one account."""

    account_id: int
    masks: list[str]

    @property
    def digest(self) -> str:
        """Sent back with the answer, to show which keys the admin was asked about."""
        return tokens.digest(" ".join(self.masks))[:16]


def get_question(pool: Pool, account_id: int) -> AccountQuestion:
    masks = pool.keys.filter(account=account_id).order_by("pk").values_list("mask", flat=True)
    return AccountQuestion(account_id, list(masks))


def record_answer(pool: Pool, account_id: int, *, shared: bool, seen: str | None, by: Member) -> None:
    """Settle the question about an account. `seen` is the digest of the question as the admin saw it."""
    with write_lock():
        current = get_question(pool, account_id)
        if not current.masks or seen not in (None, current.digest):
            raise ConflictError(_("The keys in this question have changed. Look at it again. Nothing was changed."))
        account = Account.objects.get(pk=account_id)
        asked_about = pool.keys.filter(account=account_id)
        our_count = accounts.current_usage(account) if shared else None
        if not shared:
            accounts.give_own_accounts(list(asked_about.filter(grouping=Grouping.UNSURE)), pool.vendor_id)
        asked_about.update(grouping=Grouping.CONFIRMED)
        accounts.recalculate(account, our_count)
        audit.record(by, "key.group", pool.name, "one account" if shared else "separate accounts")


def regroup_key(pool: Pool, key_id: int, shares_with: int | None, *, by: Member) -> None:
    """Put a key on the account of the key `shares_with`, or on an account of its own if that is None."""
    with write_lock():
        key = keys.get(pool, key_id)
        other = None if shares_with is None else keys.get(pool, shares_with)
        if key.account is None or (other and other.account is None):
            raise InvalidInputError(_("Keys can be grouped once they have had a reading."))
        # Confirm the keys that it leaves too, or the next usage report would match them to it again.
        Key.objects.filter(account=key.account, grouping=Grouping.MATCHED).update(grouping=Grouping.CONFIRMED)
        if other:
            pool.keys.filter(pk=other.pk).update(grouping=Grouping.CONFIRMED)
        accounts.move_key(key, other.account if other else accounts.unshared_account(key), Grouping.CONFIRMED)
        audit.record(by, "key.group", pool.name, f"{key.mask} with {other.mask}" if other else f"{key.mask} alone")
