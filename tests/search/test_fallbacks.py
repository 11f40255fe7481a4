"""A first entry that hangs, finds nothing or cannot take the query, and what the member pays then."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import time_machine

from dshweb.core.db.locks import write_lock
from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.needs import eventually
from tests.support.traffic import at_once, held, in_flight, ledger, numbered, with_fallback

NOTHING = SimulatedResponse(200, {"results": []})
LONG_QUERY = "otter " * 300


def status_of(site, entry_id):
    return next(entry for entry in site.api("GET", "status")["entries"] if entry["id"] == entry_id)


def test_a_fallback_starts_beside_a_hang_and_only_the_gauge_counts_the_hang(site, tavily, youcom):
    first, second = with_fallback(site, tavily, youcom)
    site.search()
    tavily.script(held(threading.Event()))

    answer = site.search()

    assert answer.headers["X-Dshweb-Entry"] == second
    assert ledger("entry", "outcome", "note", "credits", "uncharged")[1:] == [
        (first, "too_slow", "", 0, 1),
        (second, "ok", "beside", 1, 0),
    ]
    assert site.api("GET", "me")["creditsToday"] == site.pool()["keys"][0]["used"] == 2
    assert "beside it, as it was slow" in site.signed_in().get("/activity/").text


def test_a_slow_first_entry_can_still_win_and_a_budget_of_one_call_is_enough(site, tavily, youcom):
    first, second = with_fallback(site, tavily, youcom)
    site.search()
    site.api("PATCH", "members/admin", {"dailyCredits": 2})
    tavily.delay, youcom.delay = 2, 20

    assert site.search().headers["X-Dshweb-Entry"] == first
    assert ledger("entry", "credits", "uncharged")[1:] == [(first, 1, 0), (second, 0, 1)]
    assert site.api("GET", "me")["creditsToday"] == 2


def test_a_failing_entry_is_skipped_then_tried_at_no_charge_and_returns_unaided(site, tavily, youcom):
    first, second = with_fallback(site, tavily, youcom)
    tavily.script(*[error(500, "Broken.")] * 3)

    with time_machine.travel(datetime.now(UTC)) as clock:
        assert site.statuses(6) == [200] * 6
        assert len(tavily.requests) == 3
        assert site.api("GET", "status")["search"]["entry"] == second
        assert status_of(site, first)["state"] == "failing"
        browser = site.signed_in()
        assert "3 of 3 failed" in browser.get("/entries/").text
        assert f"as {first} was failing" in browser.get("/activity/").text

        clock.shift(timedelta(seconds=10))
        assert site.search().headers["X-Dshweb-Entry"] == second
        eventually(lambda: ledger("entry", "outcome", "note", "credits")[-1] == (first, "ok", "trial", 0))
        assert status_of(site, first)["state"] == "ready"
        eventually(lambda: site.search().headers["X-Dshweb-Entry"] == first)


def test_a_failing_entry_with_no_fallback_is_still_tried_by_every_call(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    tavily.script(*[error(500, "Broken.")] * 5)

    assert site.statuses(6) == [502] * 5 + [200]


def test_callers_who_give_up_on_a_hang_pay_nothing_and_count_against_the_entry(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.search()
    tavily.delay = 20

    def give_up(query):
        with in_flight(site, "/gateway/v1/search", {"query": query}):
            eventually(lambda: len(tavily.requests) == 4)
            time.sleep(1.5)

    at_once(give_up, numbered(3))

    eventually(lambda: ledger("outcome", "credits")[1:] == [("too_slow", 0)] * 3)
    assert status_of(site, "web-search-tavily")["state"] == "failing"
    assert site.api("GET", "me")["creditsToday"] == 1


def test_an_empty_answer_asks_the_fallback_and_the_member_pays_once(site, tavily, youcom):
    first, second = with_fallback(site, tavily, youcom)
    tavily.script(NOTHING)

    answer = site.search()

    assert (answer.headers["X-Dshweb-Entry"], bool(answer.json()["sources"])) == (second, True)
    (call,) = site.api("GET", "calls")["calls"]
    assert [(each["entry"], each["outcome"]) for each in call["attempts"]] == [(first, "empty"), (second, "ok")]
    assert call["credits"] == site.api("GET", "me")["creditsToday"] == 1


def test_an_empty_answer_is_returned_if_nobody_has_more(site, tavily, youcom):
    first, _second = with_fallback(site, tavily, youcom)
    tavily.script(NOTHING)
    youcom.script(error(500, "Broken."))

    answer = site.search()

    assert (answer.status_code, answer.headers["X-Dshweb-Entry"], answer.json()["sources"]) == (200, first, [])
    assert site.api("GET", "calls")["calls"][0]["outcome"] == "ok"


def test_a_query_that_is_too_long_goes_whole_to_an_entry_that_takes_it(site, tavily, youcom):
    _first, second = with_fallback(site, tavily, youcom)

    answer = site.search(LONG_QUERY)

    assert (answer.headers["X-Dshweb-Entry"], "shortenedQuery" in answer.json()) == (second, False)
    assert (len(tavily.requests), ledger("outcome")) == (0, ["query_too_long", "ok"])


def test_with_no_such_entry_it_is_cut_at_a_word_and_marked(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    tavily.script(error(400, "Query is too long. Max query length is 400 characters."))

    answer = site.search(LONG_QUERY)

    assert [request.body["query"] for request in tavily.requests] == [" ".join(["otter"] * n) for n in (250, 66)]
    assert answer.json()["shortenedQuery"] == tavily.requests[-1].body["query"]
    assert answer.headers["X-Dshweb-Query"] == "shortened"
    assert "with the query cut short" in site.signed_in().get("/activity/").text


def test_one_deadline_covers_every_entry(site, tavily, youcom, monkeypatch):
    with_fallback(site, tavily, youcom)
    site.configure(searchTimeoutMs=1000)
    monkeypatch.setattr("dshweb.search.engine.DSH_SECONDS", 2)
    tavily.delay = youcom.delay = 10  # within the fallback's own time limit

    assert site.search().status_code == 504
    assert ledger("outcome", "credits") == [("timeout", 0)] * 2


def test_a_slow_empty_answer_does_not_cut_off_the_fallback_that_was_started_beside_it(site, tavily, youcom):
    _first, second = with_fallback(site, tavily, youcom)
    site.search()
    tavily.script(NOTHING)
    tavily.delay, youcom.delay = 1.5, 1

    assert site.search().headers["X-Dshweb-Entry"] == second


def test_giving_up_on_a_crawl_is_not_taken_for_a_hang(site, tavily, monkeypatch):
    monkeypatch.setattr("dshweb.routing.health.FETCH_SECONDS", 0)
    site.add_entry(tavily, tavily.add_key())
    tavily.delay = 20

    with in_flight(site, "/gateway/tavily/crawl", {"url": "https://example.org", "limit": 10}):
        eventually(lambda: tavily.requests)
        time.sleep(0.7)

    eventually(lambda: ledger("outcome", "credits") == [("aborted", 3)])


def test_a_refund_is_counted_once_although_it_lands_in_one_batch_with_the_fallback(site, tavily, youcom):
    _first, second = with_fallback(site, tavily, youcom)
    site.search()
    site.api("PATCH", "members/admin", {"dailyCredits": 2})
    tavily.script(error(500, "Broken."))
    tavily.delay = 1.4

    with ThreadPoolExecutor() as threads:
        threads.submit(site.search)
        eventually(lambda: len(tavily.requests) == 2)
        with write_lock():
            for entry_id in "missing", second:  # the first holds the writer up, so that the rest form one batch
                threads.submit(site.search, entry=entry_id)
                time.sleep(0.15)
            time.sleep(1.5)

    assert site.api("GET", "me")["creditsToday"] == 2
