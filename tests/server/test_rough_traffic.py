"""Waits, double calls, repeats and hang-ups all at once, on two workers of which one is killed."""

import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import httpx

from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.needs import eventually
from tests.support.sample import query
from tests.support.site import Site
from tests.support.traffic import with_fallback

BUDGET = 25
RELEASE_NOW = "from dshweb.usage import ledger; ledger.ABANDONED_AFTER *= 0; ledger.release_abandoned()"


def make_unreliable(tavily):
    chance, search = Random(0), tavily.respond

    def respond(request):
        fault = chance.choice(["hang", "empty", "outage", "limit", *[None] * 8])
        time.sleep(3 if fault == "hang" else 0.02)
        scripted = {"empty": SimulatedResponse(200, {"results": []}), "outage": error(500, "Broken.")}
        reply = search(request)
        return error(429, "Slow down.") if fault == "limit" else scripted.get(fault, reply)

    tavily.respond = respond


def test_no_member_pays_twice_or_beyond_their_budget_and_every_call_is_in_the_ledger(installation, tavily, youcom):
    installation.trust(tavily, youcom)
    server = installation.serve("--workers", "2")
    admin = installation.admin_of(server)
    with_fallback(admin, tavily, youcom)
    admin.api("POST", "pools/TAVILY_API_KEY/keys", {"text": "\n".join(tavily.add_key() for _ in range(20))})
    installation.run("member", "add", "thrifty", "--role", "member")
    admin.api("PATCH", "members/thrifty", {"monthlyCredits": BUDGET})
    tokens = [admin.token, installation.run("token", "create", "thrifty").stdout.strip()]
    make_unreliable(tavily)
    youcom.delay = 0.2
    numbers, statuses = itertools.count(), []

    def work(seed):
        chance = Random(seed)
        with Site(server.url, tokens[seed % 2]) as site:
            site.use_cache()
            while (number := next(numbers)) < 600:
                site.timeout = chance.choice([0.01, 0.1, 1.1, *[60] * 7])
                with suppress(httpx.TransportError):
                    statuses.append(site.search(f"otters {number // 2}").status_code)

    with ThreadPoolExecutor(16) as threads:
        working = [threads.submit(work, seed) for seed in range(16)]
        eventually(lambda: len(statuses) > 150, 60)
        os.kill(server.workers()[0], signal.SIGKILL)
        for thread in working:
            thread.result()
    server.stop()
    installation.manage("shell", "-c", RELEASE_NOW)

    def count(rows):
        return query(installation, f"SELECT COUNT(*) FROM {rows}")[0][0]

    by_member = "SELECT member_id, SUM(credits) FROM {} GROUP BY member_id ORDER BY member_id"
    charged = query(installation, by_member.format("team_spend"))
    assert charged == query(installation, by_member.format("ledger_call c JOIN ledger_attempt ON call_id = c.id"))
    assert charged[1][1] <= BUDGET
    assert count("(SELECT 1 FROM ledger_attempt GROUP BY call_id HAVING SUM(credits) > 1) twice") == 0
    assert count("ledger_call WHERE outcome = 'pending'") == count("ledger_attempt WHERE outcome = 'pending'") == 0
    assert statuses.count(200) <= count("ledger_call WHERE outcome = 'ok'")
    assert len(tavily.calls("/search") + youcom.calls("/v1/search")) <= count("ledger_attempt WHERE credential <> ''")
    assert count("ledger_call WHERE saved_credits > 0") > 0
    assert count("ledger_attempt WHERE note = 'beside'") > 0
    assert set(statuses) <= {200, 429}
    assert "Traceback" not in server.output
