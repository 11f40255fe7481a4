"""Searches, saves and readings go on while processes are killed. Nothing acknowledged may be lost."""

import itertools
import json
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import httpx

from providers.simulation import SimulatedAccount
from tests.support.needs import eventually
from tests.support.ports import free_port
from tests.support.process import Installation
from tests.support.sample import query
from tests.support.site import Site, sets

BUDGET = 100
ENTRY = "web-search-tavily"
MOST_CALLS = 20_000  # for each thread
REVISIONS = f"""
import json
from dshweb.entries.models import Revision
print(json.dumps({{row.number: row.layers()[1] for row in Revision.objects.filter(entry__row_id="{ENTRY}")}}))
"""


class Team:
    """Works on every server at once, and remembers what it was told had succeeded."""

    def __init__(self, installation, servers, tavily):
        self.installation, self.tavily = installation, tavily
        self.account = SimulatedAccount(limit=10**9)
        self.admin = installation.admin_of(servers[0])
        self.admin.add_entry(tavily, self._new_key(), self._new_key())
        installation.run("member", "add", "thrifty", "--role", "member")
        self.admin.api("PATCH", "members/thrifty", {"monthlyCredits": BUDGET})
        self.tokens = {
            "admin": self.admin.token,
            "thrifty": installation.run("token", "create", "thrifty").stdout.strip(),
        }
        self.urls = [server.url for server in servers]
        self.answered, self.saves, self.keys, self.statuses = [], [], [], []
        self._numbers = itertools.count(1)
        tavily.delay = 0.05

    @contextmanager
    def working(self):
        self._done = Event()
        jobs = [("admin", self._save), ("admin", self._tend_pool), *[(name, self._search) for name in self.tokens] * 2]
        with ThreadPoolExecutor(len(jobs) * len(self.urls)) as threads:
            running = [threads.submit(self._repeat, url, *job) for url in self.urls for job in jobs]
            try:
                self.makes_progress()
                yield
            finally:
                self._done.set()
        for thread in running:
            thread.result()

    def makes_progress(self):
        answered, saves, keys = len(self.answered), len(self.saves), len(self.keys)
        eventually(lambda: len(self.answered) > answered + 10 and len(self.saves) > saves and len(self.keys) > keys, 90)

    @contextmanager
    def calls_in_flight(self):
        self.tavily.delay, seen = 1.5, len(self.tavily.calls("/search"))
        eventually(lambda: len(self.tavily.calls("/search")) >= seen + 2 * len(self.urls) + 1, 60)
        yield
        self.tavily.delay = 0.05

    def runs_out_of_budget(self):
        eventually(lambda: self.admin.api("GET", "members/thrifty")["creditsThisMonth"] >= BUDGET, 120)
        self.makes_progress()

    def _new_key(self):
        return self.tavily.add_key(account=self.account)

    def _repeat(self, url, name, job):
        hooks = {"response": [lambda answer: self.statuses.append(answer.status_code)]}
        with Site(url, self.tokens[name]) as site:
            site.event_hooks = hooks
            for _ in range(MOST_CALLS):
                if self._done.wait(0.05):
                    return
                with suppress(httpx.TransportError):
                    job(site, name)

    def _search(self, site, name):
        if site.search(f"{name} {next(self._numbers)}").status_code == 200:
            self.answered.append(name)

    def _save(self, site, name):
        if (seen := site.get(f"/api/v1/entries/{ENTRY}")).is_success:
            value = 60_000 + next(self._numbers)
            if (saved := site.mutate(ENTRY, sets(searchTimeoutMs=value), seen.json()["revision"])).is_success:
                self.saves.append((saved.json()["revision"], value))

    def _tend_pool(self, site, name):
        key = self._new_key()
        if (added := site.post("/api/v1/pools/TAVILY_API_KEY/keys", json={"text": key})).is_success:
            self.keys.append(
                next(row["id"] for row in reversed(added.json()["keys"]) if row["masked"][-4:] == key[-4:])
            )
        site.post("/api/v1/pools/TAVILY_API_KEY/refresh")
        time.sleep(0.5)

    def assert_nothing_lost(self):
        assert set(self.statuses) <= {200, 402, 409, 429, 503}
        stored = json.loads(self.installation.manage("shell", "--no-imports", "-c", REVISIONS))
        assert [(number, stored[str(number)]["searchTimeoutMs"]) for number, _ in self.saves] == self.saves
        assert set(self.keys) <= {key["id"] for key in self.admin.pool()["keys"]}

        sent = Counter(call.body["query"].split()[0] for call in self.tavily.calls("/search"))
        for name in self.tokens:
            assert self.answered.count(name) <= self._ledger(name, "outcome = 'ok'")
            assert sent[name] <= self._ledger(name) == self._charged(name)
        assert sent["thrifty"] <= self._charged("thrifty") == BUDGET
        assert self.tavily.calls("/usage")
        assert self.tavily.refused_usage_checks == 0

    def assert_reservations_come_back(self):
        """Once they are too old to be calls still under way, which is brought about here by dating them back."""
        assert self._ledger("thrifty", "outcome = 'pending'") + self._ledger("admin", "outcome = 'pending'") > 0
        self.installation.manage("shell", "-c", DATE_BACK)
        self.installation.serve()
        eventually(lambda: not query(self.installation, "SELECT 1 FROM ledger_attempt WHERE outcome = 'pending'"), 60)
        for name in self.tokens:
            assert self._charged(name) == self._ledger(name)

    def _ledger(self, name, condition="1 = 1"):
        calls = f"SELECT c.id FROM ledger_call c JOIN team_member ON team_member.id = member_id WHERE name = '{name}'"
        rows = f"ledger_attempt WHERE call_id IN ({calls}) AND {condition}"
        return query(self.installation, f"SELECT coalesce(sum(credits), 0) FROM {rows}")[0][0]

    def _charged(self, name):
        rows = f"team_spend JOIN team_member ON team_member.id = member_id WHERE name = '{name}'"
        return query(self.installation, f"SELECT sum(credits) FROM {rows}")[0][0]


DATE_BACK = """
from django.db.models import F
from dshweb.usage import ledger, models
for model in models.Call, models.Attempt:
    model.objects.filter(outcome="pending").update(started_at=F("started_at") - ledger.ABANDONED_AFTER)
"""


def test_two_servers_and_one_postgresql(on_postgresql, postgres, tavily, tmp_path):
    first, port = on_postgresql, free_port()
    first.env["DSHWEB_MASTER_KEY"] = "the one thing that the servers share besides the database"
    with Installation(tmp_path / "second") as second:
        first.trust(tavily)
        second.env = first.env | {"DSHWEB_DATA_DIR": str(second.folder)}
        servers = [first.start(), second.start(port=port)]  # at once, on an empty database
        team = Team(first, [server.wait_until_up() for server in servers], tavily)

        with team.working():
            with team.calls_in_flight():
                servers[1].kill()
            team.makes_progress()
            servers.append(second.serve(port=port))
            with team.calls_in_flight():
                postgres.crash()
            try:
                eventually(lambda: 503 in team.statuses, 60)
            finally:
                postgres.start()
            team.makes_progress()
            team.runs_out_of_budget()

        team.assert_nothing_lost()
        team.assert_reservations_come_back()
        assert "server is running" in first.refusal("rotate-master-key", stdin="x" * 32)


def test_sqlite_with_two_workers(on_sqlite, tavily):
    on_sqlite.trust(tavily)
    port = free_port()
    servers = [on_sqlite.serve("--workers", "2", port=port)]
    team = Team(on_sqlite, servers * 2, tavily)

    with team.working():
        with team.calls_in_flight():
            os.kill(servers[0].workers()[0], signal.SIGKILL)
        team.makes_progress()
        with team.calls_in_flight():
            servers[0].kill()
        servers.append(on_sqlite.serve("--workers", "2", port=port))
        team.makes_progress()
        team.runs_out_of_budget()

    team.assert_nothing_lost()
    team.assert_reservations_come_back()
    assert 503 not in team.statuses
    assert "locked" not in "".join(server.output for server in servers)


def test_two_workers_left_in_peace_keep_a_ledger_equal_to_the_vendors_count(installation, tavily):
    installation.trust(tavily)
    server = installation.serve("--workers", "2")
    team = Team(installation, [server, server], tavily)
    with team.working():
        team.runs_out_of_budget()

    team.assert_nothing_lost()
    [(in_ledger,)] = query(installation, "SELECT count(*) FROM ledger_attempt WHERE outcome = 'ok'")
    assert in_ledger == tavily.answered == len(team.answered)
    assert team.answered.count("thrifty") == BUDGET
    assert 503 not in team.statuses
    assert "ERROR" not in server.output
