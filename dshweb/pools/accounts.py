"""An account's usage, counted once however many keys draw on it. Call these while holding the write lock."""

from datetime import datetime
from math import inf
from typing import NamedTuple

from django.db.models import Sum

from dshweb.pools import sql
from dshweb.pools.models import Account, Grouping, Key


def current_usage(account: Account) -> float:
    """Our count of the account's usage: what the vendor reported, plus our own calls that no report includes yet."""
    used: float = account.keys.aggregate(total=Sum("used", default=0))["total"]
    return account.adjustment + used


def unshared_account(key: Key) -> Account | None:
    """The key's account if no other key is on it, or else None."""
    return None if Key.objects.filter(account=key.account).exclude(pk=key.pk).exists() else key.account


def move_key(key: Key, account: Account | None, grouping: Grouping) -> None:
    """Put a key on an account, or on a new one if `account` is None."""
    old_account = key.account
    account = account or Account.objects.create(vendor_id=key.pool.vendor_id)
    our_count = current_usage(account) if account.keys.exists() else None
    key.account, key.grouping = account, grouping
    key.save()
    recalculate(account, our_count)
    if old_account and old_account != account:
        recalculate(old_account, None)


def give_own_accounts(keys: list[Key], vendor_id: str) -> None:
    """Put each key on a new, confirmed account. There can be thousands, for which `move_key` would be too slow."""
    new_accounts = Account.objects.bulk_create(
        Account(
            vendor_id=vendor_id,
            cap=key.account_cap,
            reported=key.account_reported or 0,
            adjustment=(key.account_reported or 0) - key.reported,
        )
        for key in keys
    )
    sql.confirm_accounts({key.pk: account.pk for key, account in zip(keys, new_accounts, strict=True)})


def detach_key(key: Key) -> None:
    """Take a key off its account. What the key has used stays in the account's usage."""
    if account := key.account:
        our_count = current_usage(account)
        Key.objects.filter(pk=key.pk).update(account=None, grouping=Grouping.UNSURE)
        recalculate(account, our_count)


def recalculate(account: Account, our_count: float | None, most_unreported: float = inf) -> None:
    """Set an account's figures from its keys' usage reports, or delete it if it has no key left.

    Reports lag, so `our_count` from before the change is kept if it is higher, but by no more than `most_unreported`.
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

    used = account.reported if our_count is None else min(our_count, account.reported + most_unreported)
    # Go from the highest report to the lowest. Calls that a key's own report lacks are missing from every lower report
    # too, so the account has used at least each report's figure plus all such calls so far.
    unreported = 0.0
    for key in keys:
        reported = key.account_reported or 0
        if reported <= account.reported:  # a report above the trusted one dates from before a reset
            unreported += key.used - key.reported
            used = max(used, reported + unreported)
    account.adjustment = used - sum(key.used for key in keys)
    account.save()


class KeyUsage(NamedTuple):
    """The figures of one usage report, in the form in which they are stored. See `Account` for balances."""

    checked_at: datetime
    key_used: float
    key_limit: float | None
    account_used: float
    account_limit: float | None

    @classmethod
    def of(cls, key: Key) -> "KeyUsage | None":
        """The key's last usage report, or None if it has had none."""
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
        """What the key can still spend. It is infinite where the vendor has reported no limit."""
        return min(self.key_left, self.account_left)
