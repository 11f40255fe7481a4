from collections import defaultdict
from datetime import UTC, timedelta
from typing import Any

from django.db import migrations
from django.db.models import Count, Q, Sum
from django.db.models.functions import TruncHour
from django.utils import timezone

# What 0.1.0 took one credit to be on each gauge, where that was not 1.
PRICES = {("youcom", "search"): 0.005, ("youcom", "fetch"): 0.001, ("tinyfish", "fetch"): 0, ("deepseek", "search"): 0}
UNANSWERED = Q(outcome__in=["timeout", "dropped", "aborted", "too_large"])


def fill_pool_totals(apps: Any, schema_editor: Any) -> None:
    """From the ledger rows that have been folded already. No figure looks back further than a month."""
    progress = apps.get_model("dashboard", "Progress").objects.first()
    rows = apps.get_model("ledger", "Attempt").objects.filter(
        pk__lte=progress.folded if progress else 0,
        started_at__gte=timezone.now() - timedelta(days=32),
        pool__vendor_id__gt="",
        credits__gt=0,
    )
    sums = rows.values_list("pool", "pool__vendor_id", TruncHour("started_at", tzinfo=UTC), "operation").annotate(
        answers=Count("pk", filter=~UNANSWERED),
        answered=Sum("credits", filter=~UNANSWERED, default=0),
        unanswered=Sum("credits", filter=UNANSWERED, default=0),
    )
    totals: defaultdict[Any, dict[str, float]] = defaultdict(lambda: {"calls": 0, "amount": 0, "unconfirmed": 0})
    for pool, vendor, start, operation, answers, answered, unanswered in sums:
        total, price = totals[pool, vendor, start], PRICES.get((vendor, operation), 1)
        total["calls"] += answers
        total["amount"] += answered * price
        total["unconfirmed"] += unanswered * price
    model = apps.get_model("dashboard", "PoolTotal")
    model.objects.bulk_create(
        model(pool=pool, vendor=vendor, start=start, **total) for (pool, vendor, start), total in totals.items()
    )


def convert_samples(apps: Any, schema_editor: Any) -> None:
    """A level becomes a running sum of what was spent. It ends at 0, where `Pool.spent` starts."""
    model = apps.get_model("dashboard", "Sample")
    samples = list(model.objects.order_by("-pk"))
    spent_later: defaultdict[int, float] = defaultdict(float)
    for sample in samples:
        sample.level = -spent_later[sample.pool_id]
        spent_later[sample.pool_id] += sample.spent
    model.objects.bulk_update(samples, ["level"], batch_size=200)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0002_pool_totals"), ("ledger", "0003_failed_attempts")]

    operations = [migrations.RunPython(fill_pool_totals), migrations.RunPython(convert_samples)]
