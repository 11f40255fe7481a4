"""Fill an empty installation and print its tokens: `python -m benchmarks.team MOCK_URL SIZE LEDGER_ROWS`.

SIZE is the number of Tavily keys, and of members, each with a token and both budgets.
"""

import json
import random
import secrets
import sys
from datetime import timedelta

from dshweb.cli import context

DAYS = 30


def fill(url: str, size: int, ledger_rows: int) -> list[str]:
    from django.utils import timezone

    from dshweb.core.db import sql
    from dshweb.core.db.locks import write_and_notify_workers, write_lock
    from dshweb.entries import loading, plugins, store
    from dshweb.pools import check_schedule, keys, pools
    from dshweb.pools.models import Key
    from dshweb.schemaforms.documents import ConfigOp
    from dshweb.team import budgets, members, tokens
    from dshweb.team.models import Member
    from dshweb.usage import rollups
    from dshweb.usage.sql import NewAttempt, NewCall, insert_rows

    now, chance = timezone.now(), random.Random(0)
    with write_and_notify_workers():
        for name in "web-search-tavily", "web-search-tinyfish", "youcom":
            entry = store.create(name, name, plugins.get(name).base_at(url), enabled=True, by=None)
            count = size if entry.vendor.id == "tavily" else 1
            pasted = "\n".join(entry.vendor.key_prefix + secrets.token_hex(16) for _ in range(count))
            keys.add(pools.get(entry.pool_name), pasted, by=None)
        fallbacks = ConfigOp(op="set", path=("fallbacks",), value=["youcom"])
        store.mutate(plugins.WEB, [fallbacks], seen=loading.get_snapshot(plugins.WEB).revision, by=None)
        limits = {"daily_credits": members.MAX_CREDITS, "monthly_credits": members.MAX_CREDITS}
        team = Member.objects.bulk_create(Member(name=f"member-{n}", role="member", **limits) for n in range(size))
        issued = [tokens.create(member, "benchmark", by=None).reveal() for member in team]
        budgets.charge({(member.pk, now.date() - timedelta(days=n)): 30 for member in team for n in range(DAYS)})
        pooled = list(pools.get("TAVILY_API_KEY").keys.all())
        for key in pooled:  # as on a server that has been up for a while, where readings fall due one by one
            key.next_check_at = now + check_schedule.CHECK_INTERVAL * chance.random()
        Key.objects.bulk_update(pooled, ["next_check_at"], batch_size=200)
    for first in range(0, ledger_rows, 50_000):
        with write_lock(ledger_ids=min(50_000, ledger_rows - first)) as ids:
            calls, attempts, row_id = [], [], "web-search-tavily"
            for n in ids:
                key, at = chance.choice(pooled), sql.to_db_time(now - timedelta(days=DAYS) * (1 - n / ledger_rows))
                member_id = chance.choice(team).pk
                calls.append(NewCall(n, at, member_id, None, "benchmark", "dsh", "search", True, row_id, "ok", 400))
                attempts.append(NewAttempt(n, n, at, row_id, False, key.pool_id, key.pk, key.mask, "ok", 1, 200, 400))
            insert_rows(calls, attempts)
    while rollups.roll_up():
        pass
    return issued


if __name__ == "__main__":
    with context.open_data():
        print(json.dumps(fill(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))))
