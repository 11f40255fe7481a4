"""Keeping all workers' readings together inside the vendor's limit on them, which is for each account."""

from datetime import datetime, timedelta

from django.db.models import Count
from django.utils import timezone

from dshweb.db.locks import locked
from dshweb.pools.models import Key, State, UsageCall
from providers.contract import LIMITS, Operation

INTERVAL = timedelta(minutes=5)
RETRY = timedelta(minutes=1)


def claim(key: Key, *, routine: bool) -> datetime | None:
    """Take one of the usage calls that the vendor allows. If the key cannot be read yet, return when it can.

    Routine readings of a key that has had one use only half the allowance, which leaves room for people.
    """
    meter = key.pool.vendor.meter
    # The vendor counts a call from when it arrives, which can be as late as the call's time limit.
    window = timedelta(seconds=meter.per_seconds + LIMITS[Operation.USAGE].seconds)
    with locked():
        now, current = timezone.now(), Key.objects.filter(pk=key.pk).first()
        if current is None:
            return now
        if routine and current.read_after > now:  # another worker has it in hand
            return current.read_after
        allowed = meter.readings // 2 if routine and current.read_at else meter.readings
        calls = _calls_against(current, now - window)
        if len(calls) >= allowed:
            postpone(current, now + RETRY)
            return calls[-allowed] + window
        UsageCall.objects.create(pool_id=key.pool_id, key=key, at=now)
        Key.objects.filter(pk=key.pk).update(read_after=now + INTERVAL)
        return None


def postpone(key: Key, until: datetime) -> None:
    """Put off the routine readings of this key and of the others that may be on its account."""
    key.pool.keys.filter(account=key.account_id, read_after__lt=until).update(read_after=until)


def forget_old_calls() -> None:
    with locked():
        UsageCall.objects.filter(at__lt=timezone.now() - timedelta(hours=1)).delete()


def _calls_against(key: Key, since: datetime) -> list[datetime]:
    """The times of the calls that the vendor may hold against this key's account, oldest first.

    A key that has had no reading could be on any account of its pool. So could one that has been deleted.
    """
    calls = UsageCall.objects.filter(at__gt=since)
    unplaced = calls.filter(pool=key.pool_id, key__account=None)
    in_doubt = unplaced.exclude(key__bench=State.INVALID) | unplaced.filter(key=key)
    if key.account_id:
        placed = calls.filter(key__account=key.account_id)
    else:
        placed = calls.filter(key__account__in=key.pool.keys.values("account"))
        busiest = placed.values("key__account").annotate(calls=Count("pk")).order_by("-calls").values("key__account")
        placed = placed.filter(key__account__in=busiest[:1])
    return sorted([*in_doubt.values_list("at", flat=True), *placed.values_list("at", flat=True)])
