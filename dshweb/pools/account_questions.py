"""An admin's word on which keys share an account. Readings never overrule it."""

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
        """Changes with the keys that are asked about."""
        return tokens.digest(" ".join(self.masks))[:16]


def question(pool: Pool, account_id: int) -> AccountQuestion:
    return AccountQuestion(
        account_id, list(pool.keys.filter(account=account_id).order_by("pk").values_list("mask", flat=True))
    )


def answer(pool: Pool, account_id: int, *, shared: bool, seen: str | None, by: Member) -> None:
    """Settle the question about an account. `seen` is the digest of the question as the admin saw it."""
    with write_lock():
        if not (asked_about := question(pool, account_id)).masks or seen not in (None, asked_about.digest):
            raise ConflictError(_("The keys in this question have changed. Look at it again. Nothing was changed."))
        account, asked = Account.objects.get(pk=account_id), pool.keys.filter(account=account_id)
        running = accounts.current_usage(account) if shared else None
        if not shared:
            accounts.give_each_its_own(list(asked.filter(grouping=Grouping.UNSURE)), pool.vendor_id)
        asked.update(grouping=Grouping.CONFIRMED)
        accounts.recalculate(account, running)
        audit.record(by, "key.group", pool.name, "one account" if shared else "separate accounts")


def correct(pool: Pool, key_id: int, shares_with: int | None, *, by: Member) -> None:
    """Say that a key is on another key's account, or (None) on one of its own."""
    with write_lock():
        key = keys.get(pool, key_id)
        other = None if shares_with is None else keys.get(pool, shares_with)
        if key.account is None or (other and other.account is None):
            raise InvalidInputError(_("Keys can be grouped once they have had a reading."))
        # Confirm the keys that it leaves too, or the next reading would match them to it again.
        Key.objects.filter(account=key.account, grouping=Grouping.MATCHED).update(grouping=Grouping.CONFIRMED)
        if other:
            pool.keys.filter(pk=other.pk).update(grouping=Grouping.CONFIRMED)
        accounts.move_key(key, other.account if other else accounts.unshared_account(key), Grouping.CONFIRMED)
        audit.record(by, "key.group", pool.name, f"{key.mask} with {other.mask}" if other else f"{key.mask} alone")
