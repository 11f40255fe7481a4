"""When a key's usage may be checked. Vendors limit the checks for each account, and all workers share that limit."""

from datetime import datetime, timedelta

from django.db.models import Count
from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.pools.models import Grouping, Key, KeyState, UsageCall
from providers.contract import LIMITS, Operation

CHECK_INTERVAL = timedelta(minutes=5)
RETRY_INTERVAL = timedelta(minutes=1)


def claim_check(key: Key, *, routine: bool) -> datetime | None:
    """Claim one of the usage checks that the vendor allows and return None, or else return when to ask again.

    Routine checks, after a key's first, use only half the allowance. The rest is for checks that people ask for.
    """
    meter = key.pool.vendor.meter
    # The vendor counts a call from when it arrives, which can be as late as the call's time limit.
    window = timedelta(seconds=meter.per_seconds + LIMITS[Operation.USAGE].seconds)
    with write_lock():
        now = timezone.now()
        current = Key.objects.filter(pk=key.pk).first()
        if current is None:
            return now
        if routine and current.next_check_at > now:  # another worker has claimed this check
            return current.next_check_at
        allowed = meter.max_checks // 2 if routine and current.checked_at else meter.max_checks
        calls = _calls_against(current, now - window)
        if len(calls) >= allowed:
            postpone(current, now + RETRY_INTERVAL)
            return calls[-allowed] + window
        UsageCall.objects.create(pool_id=key.pool_id, key=key, at=now)
        Key.objects.filter(pk=key.pk).update(next_check_at=now + CHECK_INTERVAL)
        return None


def postpone(key: Key, until: datetime) -> None:
    """Put off the routine usage checks of this key and of the others that may be on its account."""
    key.pool.keys.filter(account=key.account_id, next_check_at__lt=until).update(next_check_at=until)


def delete_old_checks() -> None:
    with write_lock():
        UsageCall.objects.filter(at__lt=timezone.now() - timedelta(hours=1)).delete()


def _calls_against(key: Key, since: datetime) -> list[datetime]:
    """The times of the usage checks that the vendor may count against this key's account, oldest first."""
    calls = UsageCall.objects.filter(at__gt=since)
    # A key that has no usage report, or has been deleted, could be on any account, unless it is invalid.
    no_account = calls.filter(pool=key.pool_id, key__account=None)
    on_any_account = no_account.exclude(key__vendor_state=KeyState.INVALID) | no_account.filter(key=key)
    # Where either key is unsure, two accounts may really be one. Assume the worst: that it is the busiest of them.
    others = key.pool.keys.exclude(account=None).exclude(account=key.account_id)
    maybe_the_same = others if key.grouping == Grouping.UNSURE else others.filter(grouping=Grouping.UNSURE)
    by_account = calls.filter(key__account__in=maybe_the_same.values("account")).values("key__account")
    busiest = by_account.annotate(calls=Count("pk")).order_by("-calls").values_list("key__account", flat=True).first()
    on_this_account = calls.filter(key__account__in=[key.account_id, busiest])
    return sorted([*on_any_account.values_list("at", flat=True), *on_this_account.values_list("at", flat=True)])
