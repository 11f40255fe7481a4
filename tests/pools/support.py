from django.utils import timezone

from dshweb.pools import usage_reports
from dshweb.pools.models import Key
from providers.results import UsageReport


def figures(pool):
    return pool["used"], pool["limit"], pool["remaining"], pool["atLeast"]


def accounts_in(pool):
    ids = [key["account"] for key in pool["keys"]]
    return [ids.index(account) for account in ids]


def check_usage(site, index, tavily, key, asked_at=None):
    """Record a usage report for this one key, without checking the others."""
    at_vendor = tavily.keys[key]
    row = Key.objects.get(pk=site.pool()["keys"][index]["id"])
    report = UsageReport(at_vendor.used, None, at_vendor.account.used, at_vendor.account.limit)
    usage_reports.record(row, report, asked_at or timezone.now(), {row.pk: 1000})
