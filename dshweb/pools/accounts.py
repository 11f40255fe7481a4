"""An account's usage, counted once however many keys draw on it. Call these while holding the write lock."""

from datetime import datetime
from math import inf
from typing import NamedTuple

from django.db.models import Sum

from dshweb.core.db import sql
from dshweb.pools.models import Account, Grouping, Key


def current_usage(account: Account) -> float:
    """The running figure: a reading, plus our own calls that it has not seen."""
    used: float = account.keys.aggregate(total=Sum("used", default=0))["total"]
    return account.adjustment + used


def unshared_account(key: Key) -> Account | None:
    """The key's account if no other key is in it. None asks `move` for a new one."""
    return None if Key.objects.filter(account=key.account).exclude(pk=key.pk).exists() else key.account


def move_key(key: Key, account: Account | None, grouping: Grouping) -> None:
    """Put a key in an account, or in a new one."""
    left, account = key.account, account or Account.objects.create(vendor_id=key.pool.vendor_id)
    running = current_usage(account) if account.keys.exists() else None
    key.account, key.grouping = account, grouping
    key.save()
    recalculate(account, running)
    if left and left != account:
        recalculate(left, None)


def give_each_its_own(keys: list[Key], vendor_id: str) -> None:
    """On an admin's word. There can be thousands, so it is done in two statements and not with `move`."""
    made = Account.objects.bulk_create(
        Account(
            vendor_id=vendor_id,
            cap=key.account_cap,
            reported=key.account_reported or 0,
            adjustment=(key.account_reported or 0) - key.reported,
        )
        for key in keys
    )
    rows = [(account.pk, Grouping.CONFIRMED.value, key.pk) for account, key in zip(made, keys, strict=True)]
    sql.execute_many('UPDATE pools_key SET account_id = %s, "grouping" = %s WHERE id = %s', rows)


def detach_key(key: Key) -> None:
    """Take out a key that is going away. What it used stays used."""
    if account := key.account:
        running = current_usage(account)
        Key.objects.filter(pk=key.pk).update(account=None, grouping=Grouping.UNSURE)
        recalculate(account, running)


def recalculate(account: Account, running: float | None, most_unseen: float = inf) -> None:
    """Set an account's figures from its keys' readings, or delete it if it has no key left.

    Readings lag, so the `running` figure stands if it is higher, though by no more than `most_unseen`.
    """
    fields = "account_reported", "account_cap", "checked_at", "grouping", "used", "reported"
    keys = list(account.keys.order_by("-account_reported").values_list(*fields, named=True))
    if not keys:
        account.delete()
        return
    if any(key.grouping == Grouping.UNSURE for key in keys):  # they may be on several accounts, so take the poorest
        trusted = min(keys, key=lambda key: (key.account_cap or 0) - (key.account_reported or 0))
    else:
        trusted = max(keys, key=lambda key: key.checked_at or 0)
    account.cap, account.reported = trusted.account_cap, trusted.account_reported or 0

    used = account.reported if running is None else min(running, account.reported + most_unseen)
    unseen = 0.0
    for key in keys:
        # A call that its own key's reading has not seen is in no lower reading either. A higher one predates a reset.
        if (level := key.account_reported or 0) <= account.reported:
            unseen += key.used - key.reported
            used = max(used, level + unseen)
    account.adjustment = used - sum(key.used for key in keys)
    account.save()


class KeyUsage(NamedTuple):
    """A balance is negative usage under a limit of 0."""

    at: datetime
    key_used: float
    key_limit: float | None
    account_used: float
    account_limit: float | None

    @classmethod
    def of(cls, key: Key) -> "KeyUsage | None":
        """None if the key has had no reading."""
        if key.checked_at is None or key.account_reported is None:
            return None
        return cls(key.checked_at, key.reported, key.cap, key.account_reported, key.account_cap)

    @property
    def key_left(self) -> float:
        return inf if self.key_limit is None else self.key_limit - self.key_used

    @property
    def account_left(self) -> float:
        return inf if self.account_limit is None else self.account_limit - self.account_used

    @property
    def left(self) -> float:
        """What the key can still spend. It is infinite where the vendor has told of no limit."""
        return min(self.key_left, self.account_left)
