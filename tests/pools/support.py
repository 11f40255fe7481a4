from django.utils import timezone

from dshweb.pools import usage_reports
from dshweb.pools.models import Key
from providers.results import UsageReport


def figures(pool):
    return pool["used"], pool["limit"], pool["remaining"], pool["atLeast"]


def accounts_in(pool):
    ids = [key["account"] for key in pool["keys"]]
    return [ids.index(account) for account in ids]


def read(site, index, tavily, key, asked_at=None):
    """One key's reading, by itself."""
    said = tavily.keys[key]
    row = Key.objects.get(pk=site.pool()["keys"][index]["id"])
    usage_reports.record(
        row,
        UsageReport(said.used, None, said.account.used, said.account.limit),
        asked_at or timezone.now(),
        {row.pk: 1000},
    )
