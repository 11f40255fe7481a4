"""Moving on from a key, retrying, and what each does to a key's state and to the ledger."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import repeat

import pytest
import time_machine

from dshweb.search import usage_checks
from dshweb.usage.models import Attempt
from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.needs import eventually
from tests.support.traffic import ledger


@pytest.fixture
def keys(site, tavily):
    made = [tavily.add_key(used=1), tavily.add_key(used=2)]
    site.add_entry(tavily, *made)
    return made


@pytest.mark.parametrize("status", [432, 433])
def test_a_spent_key_is_called_once_and_returns_only_when_a_changed_reading_shows_credit(site, tavily, keys, status):
    site.refresh()
    tavily.script(error(status, "Over the limit."), key=keys[0])

    assert site.statuses(12) == [200] * 12
    assert [request.key for request in tavily.calls("/search")].count(keys[0]) == 1
    spent = site.refresh()["keys"][0]  # the same reading as before, although it shows credit
    assert (spent["state"], spent["reason"], spent["remaining"]) == ("spent", "Over the limit.", 0)
    assert spent["until"].endswith("-01T00:00:00Z")

    tavily.keys[keys[0]].pay(999)
    assert site.refresh()["keys"][0]["state"] == "spent"  # changed, but with no credit
    tavily.keys[keys[0]].account.limit = 4000
    assert site.refresh()["keys"][0]["state"] == "active"


def test_a_spent_key_returns_at_the_reset_and_an_invalid_one_when_the_vendor_accepts_it(site, tavily, keys):
    tavily.script(error(432, "Over the limit."), error(401, "Unauthorized."))
    assert site.statuses(1) == [402]
    assert site.states() == ["spent", "invalid"]

    with time_machine.travel(datetime.now(UTC) + timedelta(days=32)):
        assert site.states() == ["spent", "invalid"]  # the date alone proves nothing
        site.run(usage_checks.run_due_checks)
        assert site.states() == ["active", "active"]


def test_when_every_key_must_wait_too_long_each_is_tried_once_and_service_resumes_unaided(site, tavily, keys):
    tavily.script(*repeat(error(429, "Slow down.", **{"Retry-After": "120"}), 2))

    with time_machine.travel(datetime.now(UTC), tick=False) as clock:
        answers = [site.search(), site.search()]
        assert [(answer.status_code, answer.headers["Retry-After"]) for answer in answers] == [(429, "120")] * 2
        assert [request.key for request in tavily.requests] == keys
        assert site.states() == ["cooling", "cooling"]

        clock.shift(120)
        assert site.statuses(2) == [200, 200]
        assert site.states() == ["active", "active"]


@pytest.mark.parametrize(
    ("responses", "retries", "status", "sent"),
    [
        ([error(503, "Busy.", **{"Retry-After": "0"})], 1, 200, 2),
        ([SimulatedResponse(502, b"<html>", {"Retry-After": "0"})] * 3, 2, 502, 3),
        ([error(504, "Late.")], 0, 502, 1),
        ([error(500, "Broken.")], 2, 502, 1),
        ([error(429, "Slow down.")], 1, 200, 2),
        ([error(429, "Slow down.", **{"Retry-After": "60"})], 2, 429, 1),
        ([error(429, "Slow down.")], 0, 200, 2),
        ([error(432, "Over the limit.")], 2, 402, 1),
    ],
)
def test_what_max_retries_covers(site, tavily, responses, retries, status, sent):
    site.add_entry(tavily, tavily.add_key(), maxRetries=retries)
    tavily.script(*responses)

    assert (site.search().status_code, len(tavily.requests), len(ledger("pk"))) == (status, sent, sent)
    assert (site.states() == ["active"]) == (status in (200, 502))


def test_an_outage_or_a_bad_query_blames_no_key_and_tries_no_other(site, tavily, keys):
    tavily.script(error(500, "Invalid API key in our own backend."), error(400, "Invalid topic."))

    outage, bad = site.search(), site.search()

    assert (outage.status_code, outage.json()["error"]["code"]) == (502, "WEB_PROVIDER_ERROR")
    assert (bad.status_code, "Invalid topic" in bad.text) == (400, True)
    assert (len(tavily.requests), site.states()) == (2, ["active", "active"])
    assert ledger("outcome", "credits") == [("outage", 0), ("bad_request", 0)]


def test_a_key_that_lacks_one_feature_is_skipped_but_not_benched(site, tinyfish):
    site.add_entry(tinyfish, first := tinyfish.add_key(), tinyfish.add_key())
    tinyfish.script(
        SimulatedResponse(402, {"error": {"code": "FREE_ALLOWANCE_EXHAUSTED", "message": "No fetches."}}), key=first
    )

    assert site.post("/gateway/v1/fetch", json={"url": "https://example.org/o"}).status_code == 200
    assert site.states("TINYFISH_API_KEY") == ["active", "active"]


def test_a_paused_key_stays_paused_through_a_reading_a_probe_and_a_new_month(site, tavily, keys):
    site.statuses(1)
    paused = site.change_key(0, paused=True)["keys"][0]

    site.refresh()
    assert site.probe(key=keys[0])["ok"]
    with time_machine.travel(datetime.now(UTC) + timedelta(days=32)):
        site.refresh()
        site.statuses(2)
        assert site.states() == ["paused", "active"]

    assert Attempt.objects.filter(key=paused["id"]).count() == 1


def test_every_attempt_is_in_the_ledger_under_its_call(site, tavily):
    keys = [tavily.add_key(used=1000), "tvly-revoked-0000000000", tavily.add_key()]
    site.add_entry(tavily, *keys, searchDepth="advanced")

    assert site.statuses(1) == [200]

    first = ledger("pk")[0]
    assert ledger("call_id", "call__member__name", "entry", "outcome", "status", "credits") == [
        (first, "admin", "web-search-tavily", "no_credit", 432, 0),
        (first, "admin", "web-search-tavily", "wrong_key", 401, 0),
        (first, "admin", "web-search-tavily", "ok", 200, 2),
    ]
    assert ledger("credential") == [key["masked"] for key in site.pool()["keys"]]
    assert site.api("GET", "me")["creditsToday"] == 2


class TestCredentialOrder:
    def used(self, site, tavily):
        assert site.statuses(1) == [200]
        return tavily.requests[-1].key, site.entry()["keySource"]

    def test_literal_then_pool_then_environment_then_keyless(self, site, tavily, monkeypatch):
        literal, pooled, listed, typed = (tavily.add_key() for _ in range(4))
        monkeypatch.setenv("AN_EDITORS_CHOICE", typed)
        site.add_entry(tavily, apiKeyEnv="AN_EDITORS_CHOICE")
        assert self.used(site, tavily) == ("", "keyless")
        assert tavily.requests[-1].headers["x-tavily-access-mode"] == "keyless"

        monkeypatch.setenv("TAVILY_API_KEYS", f"tvly-revoked-0000000000, {listed}")
        site.configure(apiKeyEnv="TAVILY_API_KEY")
        assert self.used(site, tavily) == (listed, "environment")

        site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": pooled})
        assert self.used(site, tavily) == (pooled, "pool")

        site.configure(apiKey=f"{literal[:9]}\u200b{literal[9:]}\n")
        assert self.used(site, tavily) == (literal, "literal")

    def test_a_benched_pool_fails_rather_than_fall_through(self, site, tavily, monkeypatch):
        monkeypatch.setenv("TAVILY_API_KEY", tavily.add_key())
        site.add_entry(tavily, tavily.add_key())
        site.change_key(0, paused=True)

        answer = site.search()

        assert (answer.status_code, answer.json()["error"]["code"]) == (503, "WEB_PROVIDER_CREDENTIAL_MISSING")
        assert "1 paused" in answer.text
        assert not tavily.requests

    def test_without_a_key_an_entry_is_available_but_not_ready(self, site, youcom):
        entry = site.add_entry(youcom)
        error = site.search().json()["error"]

        assert (entry["available"], entry["ready"]) == (True, False)
        assert (error["code"], "YDC_API_KEY" in error["message"]) == ("WEB_PROVIDER_CREDENTIAL_MISSING", True)


def test_a_late_rate_limit_does_not_revive_a_spent_key(site, tavily):
    site.add_entry(tavily, tavily.add_key(), maxRetries=0)
    release = threading.Event()

    def late():
        release.wait(30)
        yield b'{"detail": {"error": "Slow down."}}'

    tavily.script(SimulatedResponse(429, chunks=late()), error(432, "Over the limit."))
    with ThreadPoolExecutor() as threads:
        threads.submit(site.search)
        eventually(lambda: tavily.requests)
        assert site.statuses(1) == [402]
        release.set()

    assert site.states() == ["spent"]


def test_the_caller_is_not_told_to_top_up_while_a_key_is_active(site, tavily, keys):
    tavily.script(error(403, "Not on this plan."), error(432, "Over the limit."))

    assert site.search().headers["X-Dshweb-Cause"] == "not_entitled"


def test_a_proxys_rate_limit_is_not_tried_on_the_whole_pool(site, tavily):
    site.add_entry(tavily, *(tavily.add_key() for _ in range(8)))
    tavily.script(*repeat(SimulatedResponse(429, b"<html>", {"Retry-After": "60"}), 8))

    assert (site.search().headers["Retry-After"], len(tavily.requests), set(site.states())) == ("60", 3, {"active"})
