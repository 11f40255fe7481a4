"""An installation of a given size, and its pages as its admin gets them. Django must be set up first."""

import random
import secrets
import time
from datetime import timedelta
from typing import Any

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.sitemap import Address, Tags, crawl
from dshweb.alerts import incidents
from dshweb.core.causes import Cause
from dshweb.core.db import sql
from dshweb.core.db.locks import write_lock
from dshweb.entries import store
from dshweb.pools import keys, pools
from dshweb.pools.models import Account, Grouping, Key, KeyState
from dshweb.team import members, tokens
from dshweb.team.models import AuditEvent, Member
from dshweb.usage import rollups
from dshweb.usage.models import OK
from dshweb.usage.sql import NewAttempt, NewCall, insert_rows

MEMBERS = 20
ENTRIES = {"web-search-tavily": "TAVILY_API_KEY", "web-search-tinyfish": "TINYFISH_API_KEY", "youcom": "YDC_API_KEY"}
FORM = "/entries/web-search-tavily/"
SEEDS = [
    FORM,
    "/pools/TAVILY_API_KEY/",
    "/",
    "/?range=7d",
    "/?range=30d",
    "/activity/",
    "/activity/?member=member-1",
    "/activity/?entry=youcom",
    "/activity/?outcome=failed",
    "/activity/?outcome=tls&entry=web-search-tavily&member=member-1",  # nothing matches
    "/activity/?outcome=ok&entry=deleted",
]


def set_up() -> None:
    admin = members.add("admin", "admin", members.hash_password(secrets.token_hex()), by=None)
    for number in range(1, MEMBERS):
        member = members.add(f"member-{number}", "member", members.hash_password(None), by=admin)
        tokens.create(member, "laptop", by=member)
    for name, pool_name in ENTRIES.items():
        store.create(name, name, {}, enabled=True, by=admin)
        keys.add(pool := pools.get(pool_name), f"{pool.vendor.key_prefix}{0:032x}", by=admin)


def add_keys(count: int) -> None:
    """All in one pool and each on an account of its own, which is the most work for a gauge."""
    pool, now = pools.get("TAVILY_API_KEY"), timezone.now()
    keys.add(pool, "\n".join(f"tvly-dev-{pool.keys.count() + number:032x}" for number in range(count)), by=None)
    with write_lock():
        for key in pool.keys.filter(account=None):
            key.account = Account.objects.create(vendor_id=pool.vendor_id, cap=1000, reported=key.pk % 900)
            key.used = key.reported = key.account.reported
            key.checked_at, key.grouping = now, Grouping.MATCHED
            key.vendor_state = KeyState.INVALID if key.position == 3 else KeyState.ACTIVE
            key.save()
    incidents.review()


def add_rows(count: int) -> None:
    """Over the last 30 days. One attempt in 25 is refused and followed up, and one in 100 ends in an outage."""
    chance, now = random.Random(count), timezone.now()
    team = list(Member.objects.values_list("pk", flat=True))
    held = {name: list(pools.get(pool).keys.values_list("pool", "pk", "mask")) for name, pool in ENTRIES.items()}
    for done in range(0, count, 20_000):
        with write_lock(ledger_ids=min(20_000, count - done)) as ids:
            calls: list[NewCall] = []
            attempts, outcome = [], OK
            for number, row_id in enumerate(ids, done):
                at = sql.to_db_time(now - timedelta(days=30 * (1 - number / count)))
                if outcome != Cause.RATE_LIMIT:
                    (entry,) = chance.choices(list(ENTRIES), [6, 2, 1])
                    calls.append(NewCall(row_id, at, chance.choice(team), None, "laptop", "dsh", "search", True, entry))
                (outcome,) = chance.choices([OK, Cause.RATE_LIMIT.value, Cause.OUTAGE.value], [95, 4, 1])
                milliseconds = chance.randrange(300, 2000)
                calls[-1] = calls[-1]._replace(outcome=outcome, milliseconds=milliseconds)
                sent = row_id, calls[-1].id, at, entry, False, *chance.choice(held[entry])
                attempts.append(NewAttempt(*sent, outcome, int(outcome == OK), None, milliseconds))
            insert_rows(calls, attempts)
    while rollups.roll_up():
        pass
    AuditEvent.objects.bulk_create(
        AuditEvent(actor_id=chance.choice(team), action="pool.strategy", target="TAVILY_API_KEY")
        for _event in range(count // 100)
    )


class Visitor:
    def __init__(self) -> None:
        self.client = Client(SERVER_NAME="localhost", headers={"Accept-Encoding": "gzip"})
        self.client.force_login(members.get("admin"))

    def addresses(self) -> list[Address]:
        middle = (timezone.now() - timedelta(days=15)).date()
        narrowed = [f"/activity/?until={middle}", f"/activity/?key={Key.objects.earliest('pk').pk}"]
        return crawl(self._plain, [*SEEDS, *narrowed])

    def seconds(self, address: Address) -> float:
        started = time.perf_counter()
        answer = self.client.get(address.path, headers=address.headers)
        assert answer.status_code in (200, 204), address
        return time.perf_counter() - started

    def queries(self, address: Address) -> int:
        with CaptureQueriesContext(connection) as made:
            self.seconds(address)
        return len(made)

    def cold_bytes(self) -> int:
        """A provider's form and every file that it names, with their headers."""
        tags = Tags(self._plain(FORM).content.decode()).found
        named = {
            tag.get("src") or tag.get("href", "") for tag in tags if tag["tag"] in ("link", "script", "img", "use")
        }
        answers = [self.client.get(path) for path in {FORM, *(name.partition("#")[0] for name in named)} - {""}]
        return sum(len(answer.serialize_headers()) + int(answer["Content-Length"]) for answer in answers)

    def _plain(self, path: str) -> Any:
        return self.client.get(path, headers={"Accept-Encoding": "identity"})
