"""Calls that must wait for a key, through the gateway and against simulators with true limits."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dshweb.team.models import Token
from dshweb.usage import rollups
from dshweb.usage.models import Call
from providers.simulation import SimulatedAccount, SimulatedRate, SimulatedResponse
from providers.tavily.simulator import error
from tests.support.needs import eventually
from tests.support.traffic import at_once, ledger, limited_key, numbered, with_fallback


async def waiting(engine):
    return sum(queue.waiting for queue in engine.entry_caller.queues.values())


def test_four_searches_at_once_through_a_key_that_allows_one_a_second_are_all_answered(site, tavily):
    site.add_entry(tavily, limited_key(tavily, 1))

    assert [answer.status_code for answer in at_once(site.search, numbered(4))] == [200] * 4
    assert 0 < tavily.too_fast < 4
    assert site.api("GET", "me")["creditsToday"] == tavily.answered == 4
    assert "after waiting" in site.signed_in().get("/activity/").text


def test_a_limit_that_keys_share_is_found_out_too(site, tavily):
    keys, rate = [tavily.add_key() for _ in range(4)], SimulatedRate(4)
    for key in keys:
        tavily.keys[key].rate = rate
    site.add_entry(tavily, *keys)

    assert [answer.status_code for answer in at_once(site.search, numbered(16))] == [200] * 16
    assert tavily.too_fast < 16


def test_what_was_learnt_of_a_new_key_outlasts_its_first_usage_check(site, tavily):
    site.add_entry(tavily, limited_key(tavily, 1))
    site.statuses(2)
    site.refresh()

    assert [answer.status_code for answer in at_once(site.search, numbered(2))] == [200] * 2
    assert tavily.too_fast == 1


def test_keys_that_are_known_to_share_an_account_share_an_admins_rate(site, youcom):
    account, rate = SimulatedAccount(1000), SimulatedRate(2)
    keys = [youcom.add_key(account=account) for _ in range(3)]
    for key in keys:
        youcom.keys[key].rate = rate
    site.add_entry(youcom, *keys)
    site.refresh("YDC_API_KEY")
    site.api("PATCH", "pools/YDC_API_KEY", {"rate": {"calls": 1, "per": "second"}})

    assert [answer.status_code for answer in at_once(site.search, numbered(3))] == [200] * 3
    assert youcom.too_fast == 0


def test_a_rate_that_an_admin_sets_in_the_page_draws_no_refusal_and_the_api_can_take_it_off(site, tavily):
    site.add_entry(tavily, limited_key(tavily, 3))
    browser, address = site.signed_in(), "/pools/TAVILY_API_KEY/rate/"
    assert browser.submit(address, calls="0", period="second").status_code == 422
    assert browser.submit(address, calls="2", period="second").text == "Saved."

    assert [answer.status_code for answer in at_once(site.search, numbered(5))] == [200] * 5
    assert tavily.too_fast == 0
    assert site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": "primary-first"})["rate"] == {
        "calls": 2,
        "per": "second",
    }
    assert site.api("PATCH", "pools/TAVILY_API_KEY", {"rate": None})["rate"] is None


@pytest.mark.parametrize(("retry_after", "entry"), [("1", "web-search-tavily"), ("10", "youcom")])
def test_a_short_wait_is_waited_out_and_a_long_one_goes_to_the_fallback(site, tavily, youcom, retry_after, entry):
    with_fallback(site, tavily, youcom)
    tavily.script(error(429, "Slow down.", **{"Retry-After": retry_after}))

    assert site.search().headers["X-Dshweb-Entry"] == entry


def test_a_key_rests_when_an_answer_says_that_it_has_no_calls_left(site, tavily):
    site.add_entry(tavily, first := tavily.add_key(), second := tavily.add_key())
    site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": "primary-first"})
    used_up = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(time.time() + 50)}
    tavily.script(SimulatedResponse(200, {"results": []}, used_up))

    assert site.statuses(2) == [200, 200]
    assert [request.key for request in tavily.requests] == [first, second]


def test_if_the_fallback_fails_too_the_call_waits_after_all(site, tavily, youcom):
    with_fallback(site, tavily, youcom)
    tavily.script(error(429, "Slow down.", **{"Retry-After": "3"}))
    youcom.script(error(500, "Broken."))

    assert site.search().status_code == 200
    assert ledger("outcome") == ["rate_limit", "outage", "ok"]


@pytest.mark.parametrize(("change", "status"), [("pause", 503), ("revoke", 401), ("switch off", 503)])
def test_a_call_that_waited_obeys_what_changed_meanwhile(site, tavily, change, status):
    site.add_entry(tavily, tavily.add_key())
    member = site.as_new("member")
    tavily.script(error(429, "Slow down.", **{"Retry-After": "4"}))

    with ThreadPoolExecutor() as threads:
        search = threads.submit(member.search)
        eventually(lambda: site.run(waiting))
        if change == "pause":
            site.change_key(0, paused=True)
        elif change == "revoke":
            member.api("DELETE", f"tokens/{Token.objects.get(member__name='member').pk}")
        else:
            site.switch("web-search-tavily", False)

        assert search.result().status_code == status
    assert len(tavily.requests) == 1
    assert Call.objects.get().outcome not in ("pending", "ok")


def test_a_flood_of_refusals_is_counted_in_one_row(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.api("PATCH", "members/admin", {"dailyCredits": 0})

    assert site.statuses(200) == [429] * 200

    rollups.roll_up()
    assert Call.objects.count() <= 13
    assert sum(call["attempts"][0]["calls"] for call in site.api("GET", "calls")["calls"]) == 200
    assert [site.api("GET", "usage")[name] for name in ("calls", "failures")] == [200, 200]
    assert "calls in a row" in site.signed_in().get("/activity/").text
