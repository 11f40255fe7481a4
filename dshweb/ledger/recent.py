"""What keys were charged lately, which a vendor's reading may not show yet."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Count, Q, Subquery

from dshweb.ledger.models import Attempt
from dshweb.pools.models import Key
from providers.contract import Operation


def use_of_account(key: Key, since: datetime) -> dict[int, float]:
    """On the gauge's scale, for this key and each other one of its account. Calls under way count at their most."""
    keys = Key.objects.filter(Q(pk=key.pk) | Q(account__keys=key.pk))
    first = Attempt.objects.filter(started_at__gte=since).order_by("started_at", "pk").values("pk")[:1]
    rows = Attempt.objects.filter(key__in=keys, pk__gte=Subquery(first))  # ids rise with time, and are in the index
    amounts: defaultdict[int, float] = defaultdict(float)
    for key_id, operation, credits, calls in rows.values_list("key", "operation", "credits").annotate(Count("pk")):
        amounts[key_id] += calls * key.pool.vendor.meter.amount(Operation(operation), credits)
    return amounts
