"""Keeping all workers' readings together inside the vendor's limit on them, which is for each account."""

from datetime import datetime, timedelta

from django.db.models import Count
from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.pools.models import Grouping, Key, KeyState, UsageCall
from providers.contract import LIMITS, Operation

INTERVAL = timedelta(minutes=5)
RETRY = timedelta(minutes=1)


def claim_check(key: Key, *, routine: bool) -> datetime | None:
    """Take one of the usage calls that the vendor allows. If the key cannot be read yet, return when it can.

    Routine readings of a key that has had one use only half the allowance, which leaves room for people.
    """
    meter = key.pool.vendor.meter
    # The vendor counts a call from when it arrives, which can be as late as the call's time limit.
    window = timedelta(seconds=meter.per_seconds + LIMITS[Operation.USAGE].seconds)
    with write_lock():
        now, current = timezone.now(), Key.objects.filter(pk=key.pk).first()
        if current is None:
            return now
        if routine and current.next_check_at > now:  # another worker has it in hand
            return current.next_check_at
        allowed = meter.readings // 2 if routine and current.checked_at else meter.readings
        calls = _calls_against(current, now - window)
        if len(calls) >= allowed:
            postpone(current, now + RETRY)
            return calls[-allowed] + window
        UsageCall.objects.create(pool_id=key.pool_id, key=key, at=now)
        Key.objects.filter(pk=key.pk).update(next_check_at=now + INTERVAL)
        return None


def postpone(key: Key, until: datetime) -> None:
    """Put off the routine readings of this key and of the others that may be on its account."""
    key.pool.keys.filter(account=key.account_id, next_check_at__lt=until).update(next_check_at=until)


def forget_old_calls() -> None:
    with write_lock():
        UsageCall.objects.filter(at__lt=timezone.now() - timedelta(hours=1)).delete()


def _calls_against(key: Key, since: datetime) -> list[datetime]:
    """The times of the calls that the vendor may hold against this key's account, oldest first.

    A key that has had no reading, or has been deleted, could be on any account of its pool. So could an unsure key,
    which is why the busiest account that may be the same one counts too.
    """
    calls = UsageCall.objects.filter(at__gt=since)
    unplaced = calls.filter(pool=key.pool_id, key__account=None)
    in_doubt = unplaced.exclude(key__vendor_state=KeyState.INVALID) | unplaced.filter(key=key)
    others = key.pool.keys.exclude(account=None).exclude(account=key.account_id)
    maybe_the_same = others if key.grouping == Grouping.UNSURE else others.filter(grouping=Grouping.UNSURE)
    by_account = calls.filter(key__account__in=maybe_the_same.values("account")).values("key__account")
    busiest = by_account.annotate(calls=Count("pk")).order_by("-calls").values_list("key__account", flat=True).first()
    placed = calls.filter(key__account__in=[key.account_id, busiest])
    return sorted([*in_doubt.values_list("at", flat=True), *placed.values_list("at", flat=True)])
