"""An account's usage, counted once however many keys draw on it. Call these while holding the write lock."""

from math import inf

from django.db.models import Sum

from dshweb.db import sql
from dshweb.pools.models import Account, Grouping, Key


def usage(account: Account) -> float:
    """The running figure: a reading, plus our own calls that it has not seen."""
    used: float = account.keys.aggregate(total=Sum("used", default=0))["total"]
    return account.adjustment + used


def own(key: Key) -> Account | None:
    """The key's account if no other key is in it. None asks `move` for a new one."""
    return None if Key.objects.filter(account=key.account).exclude(pk=key.pk).exists() else key.account


def move(key: Key, account: Account | None, grouping: Grouping) -> None:
    """Put a key in an account, or in a new one."""
    left, account = key.account, account or Account.objects.create(vendor_id=key.pool.vendor_id)
    running = usage(account) if account.keys.exists() else None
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
    sql.for_each('UPDATE pools_key SET account_id = %s, "grouping" = %s WHERE id = %s', rows)


def release(key: Key) -> None:
    """Take out a key that is going away. What it used stays used."""
    if account := key.account:
        running = usage(account)
        Key.objects.filter(pk=key.pk).update(account=None, grouping=Grouping.UNSURE)
        recalculate(account, running)


def recalculate(account: Account, running: float | None, most_unseen: float = inf) -> None:
    """Set an account's figures from its keys' readings, or delete it if it has no key left.

    Readings lag, so the `running` figure stands if it is higher, though by no more than `most_unseen`.
    """
    fields = "account_reported", "account_cap", "read_at", "grouping", "used", "reported"
    keys = list(account.keys.order_by("-account_reported").values_list(*fields, named=True))
    if not keys:
        account.delete()
        return
    if any(key.grouping == Grouping.UNSURE for key in keys):  # they may be on several accounts, so take the poorest
        trusted = min(keys, key=lambda key: (key.account_cap or 0) - (key.account_reported or 0))
    else:
        trusted = max(keys, key=lambda key: key.read_at or 0)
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
