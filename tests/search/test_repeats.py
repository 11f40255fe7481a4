"""Identical calls share one vendor call, whether they come together or one after another."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from dshweb.search import shared_memory
from dshweb.search.shared_memory import SharedMemory, Slot
from dshweb.usage import rollups
from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.needs import eventually
from tests.support.site import Site
from tests.support.traffic import at_once, held, in_flight

ONE_RESULT = b'{"results": [{"url": "https://example.org/o", "title": "Otters", "content": "Fish."}]}'


@pytest.fixture
def caching(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    return site.use_cache()


def wait_for_followers(site, count):
    async def followers(engine):
        return engine.repeats.followers

    eventually(lambda: site.run(followers) == count)


def test_eight_agents_that_ask_the_same_at_once_make_one_vendor_call(caching, tavily):
    tavily.delay = 0.5

    answers = at_once(caching.search, ["otter diet"] * 8)

    assert len({answer.content for answer in answers}) == len(tavily.requests) == 1
    assert [answer.headers.get("X-Dshweb-Cache") for answer in answers].count("hit") == 7
    rollups.roll_up()
    usage = caching.api("GET", "usage")
    assert [usage[name] for name in ("calls", "failures", "credits", "cacheHits", "savedCredits")] == [8, 0, 1, 7, 7]
    browser = caching.signed_in()
    assert "saved 7 credits" in browser.get("/").text
    assert browser.get("/activity/").text.count("from the cache") == 7


def test_an_answer_is_kept_for_five_minutes(caching, tavily):
    with time_machine.travel(datetime.now(UTC)) as clock:
        sent = []
        for seconds in 0, 280, 30:
            clock.shift(seconds)
            caching.search()
            sent.append(len(tavily.requests))

    assert sent == [1, 1, 2]


def test_another_option_or_a_change_of_settings_asks_again_and_0_is_off(caching, tavily):
    steps = [
        (caching.search, 1),
        (lambda: caching.search(maxResults=2), 2),
        (lambda: caching.post("/gateway/tavily/search", json={"query": "otter diet", "topic": "news"}), 3),
        (lambda: caching.post("/gateway/tavily/search", json={"topic": "news", "query": "otter diet"}), 3),
        (lambda: caching.post("/gateway/tavily/search", json={"query": "otter diet", "topic": "general"}), 4),
        (lambda: caching.configure(searchDepth="advanced") and caching.search(), 5),
        (caching.search, 5),
        (lambda: caching.configure("web", cacheSeconds=0) and caching.search(), 6),
        (caching.search, 7),
    ]

    assert [(step().status_code, len(tavily.requests)) for step, _sent in steps] == [(200, sent) for _, sent in steps]


def test_errors_empty_answers_and_connection_tests_are_never_kept(caching, tavily):
    tavily.script(error(500, "Broken."), SimulatedResponse(200, {"results": []}))
    assert [caching.search().status_code for _ in range(3)] == [502, 200, 200]
    assert caching.probe(query="otter diet")["ok"]
    assert caching.probe(query="otter diet")["ok"]

    assert len(tavily.calls("/search")) == 5


def test_a_revoked_token_and_a_budget_of_0_get_nothing_from_the_cache(caching):
    member = caching.as_new("member").use_cache()
    assert member.statuses(2) == [200, 200]

    caching.api("PATCH", "members/member", {"dailyCredits": 0})
    caching.search()
    assert member.search().status_code == 429
    caching.api("DELETE", "members/member")
    assert member.search().status_code == 401


def test_the_others_are_answered_although_the_first_caller_hangs_up(caching, tavily):
    release = threading.Event()
    tavily.script(held(release, ONE_RESULT))

    with ThreadPoolExecutor() as threads:
        with in_flight(caching, "/gateway/v1/search", {"query": "otter diet"}):
            eventually(lambda: tavily.requests)
            others = [threads.submit(caching.search) for _ in range(3)]
            wait_for_followers(caching, 3)
        caching.get("/healthz")
        release.set()

        assert [other.result().json()["sources"][0]["title"] for other in others] == ["Otters"] * 3
    assert len(tavily.requests) == 1


def test_the_failure_of_a_call_that_asked_for_a_new_answer_is_its_own(caching, tavily):
    release = threading.Event()
    tavily.script(held(release, ONE_RESULT), error(500, "Broken."))

    with ThreadPoolExecutor() as threads:
        together = [threads.submit(caching.search) for _ in range(2)]
        wait_for_followers(caching, 1)
        eventually(lambda: tavily.requests)
        assert Site(caching.url, caching.token).search().status_code == 502
        release.set()

        assert [each.result().status_code for each in together] == [200, 200]


def test_followers_who_must_start_again_with_no_time_left_are_told_of_a_timeout(caching, tavily, monkeypatch):
    monkeypatch.setattr("dshweb.search.engine.CallRun._time_limit", lambda *arguments: 2)
    tavily.delay = 10

    with ThreadPoolExecutor() as threads:
        answers = threads.submit(at_once, caching.search, ["otter diet"] * 6)
        wait_for_followers(caching, 5)
        caching.api("PATCH", "members/admin", {"dailyCredits": 100})

        assert [answer.status_code for answer in answers.result()] == [504] * 6


def test_a_caller_who_is_over_budget_does_not_fail_the_others(caching, tavily):
    spent = caching.as_new("member").use_cache()
    caching.api("PATCH", "members/member", {"dailyCredits": 1})
    spent.search("uses the budget up")

    for number in range(20):
        theirs, ours = at_once(lambda site: site.search(f"otters {number}"), [spent, caching])  # noqa: B023
        assert ours.status_code == 200
        assert theirs.status_code == 429 or theirs.headers["X-Dshweb-Cache"] == "hit"
    assert spent.api("GET", "me")["creditsToday"] == 1


def test_two_workers_share_their_answers_and_none_reaches_the_disk(installation, tavily):
    installation.trust(tavily)
    server = installation.serve("--workers", "2")
    site = installation.admin_of(server)
    site.add_entry(tavily, tavily.add_key())
    eventually(lambda: len(server.workers()) == 2)
    tavily.delay = 0.3

    def search(query):
        with Site(server.url, site.token) as connection:
            return connection.use_cache().search(query).status_code

    assert at_once(search, [f"capybara {number % 5}" for number in range(60)]) == [200] * 60
    assert len(tavily.calls("/search")) == site.api("GET", "me")["creditsToday"] == 5
    files = [path for path in installation.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"capybara" in path.read_bytes()]


@settings(max_examples=15)
@given(st.lists(st.sampled_from([1, 1_000_001, 2_500_000, 3_000_000]), min_size=25, max_size=40))
def test_the_ring_gives_back_an_answer_whole_or_not_at_all(sizes):
    memory = SharedMemory()
    slots = [Slot(b"", position=memory.append(bytes([n]) * size), length=size) for n, size in enumerate(sizes)]
    found = {number: memory.read(slot) for number, slot in enumerate(slots)}
    memory.close()

    assert all(answer in (None, bytes([number]) * sizes[number]) for number, answer in found.items())
    assert all(found[number] for number in range(len(sizes) - 4, len(sizes)))
    assert sum(len(answer or b"") for answer in found.values()) <= shared_memory.SIZE
