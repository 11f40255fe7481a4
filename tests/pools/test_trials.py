"""A suspended key comes back once it has credit, whether or not a usage check can show that."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from providers.simulation import SimulatedAccount, SimulatedResponse
from tests.support.usage import text

YOUCOM = "YDC_API_KEY"


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2031, 1, 30, tzinfo=UTC)) as traveller:
        yield traveller


def searches_with(simulator, key):
    return sum(request.key == key and request.method == "POST" for request in simulator.requests)


def test_a_usage_check_brings_keys_back_after_a_reset_that_came_a_second_late(clock, site, tavily):
    site.add_entry(tavily, *(tavily.add_key(used=1000) for _ in range(2)))
    site.refresh()
    assert site.statuses(1) == [402]
    clock.move_to(datetime(2031, 2, 1, 0, 0, 0, 500_000, tzinfo=UTC))
    assert site.statuses(1) == [402]
    for key in tavily.keys.values():
        key.pay(-1000)

    clock.shift(timedelta(minutes=5))

    assert [key["state"] for key in site.refresh()["keys"]] == ["active", "active"]
    assert site.statuses(1) == [200]


@pytest.fixture
def capped(site, youcom):
    """A You.com key that has met its spend cap, on an account with plenty of money."""
    site.add_entry(youcom, key := youcom.add_key(limit=0.5))
    site.refresh(YOUCOM)
    assert site.statuses(2) == [200, 402]
    return youcom.keys[key]


def test_a_search_tries_the_only_key_again_after_a_minute(clock, site, youcom, capped):
    assert site.statuses(5) == [402] * 5
    assert len(youcom.calls("/v1/search")) == 2
    capped.limit = None

    clock.shift(timedelta(seconds=61))

    assert site.statuses(2) == [200, 200]
    assert (site.states(YOUCOM), site.pool(YOUCOM)["remaining"]) == (["active"], 99.985)


def test_a_connection_test_asks_the_vendor_about_a_suspended_key(site, youcom, capped):
    assert site.probe("youcom")["cause"] == "no_credit"
    assert len(youcom.calls("/v1/search")) == 3
    capped.limit = None

    assert site.probe("youcom")["ok"]
    assert site.states(YOUCOM) == ["active"]


def test_beside_a_good_key_suspended_ones_are_tried_hourly_and_one_at_a_time(clock, site, tavily):
    spent = [tavily.add_key(used=1000) for _ in range(3)]
    site.add_entry(tavily, *spent, tavily.add_key())
    site.search()

    for minutes, tries in [(30, [1, 1, 1]), (31, [2, 1, 1]), (2, [2, 2, 1]), (2, [2, 2, 2]), (2, [2, 2, 2])]:
        clock.shift(timedelta(minutes=minutes))
        assert site.statuses(3) == [200] * 3
        assert [searches_with(tavily, key) for key in spent] == tries


def test_a_paused_key_is_never_tried(clock, site, youcom, capped):
    site.change_key(0, YOUCOM, paused=True)
    clock.shift(timedelta(days=1))

    assert (site.statuses(1), site.probe("youcom")["ok"]) == ([503], False)
    assert len(youcom.calls("/v1/search")) == 2


def test_a_disabled_tavily_account_is_suspended_in_its_own_words_and_no_usage_check_clears_it(clock, site, tavily):
    site.add_entry(tavily, key := tavily.add_key(used=500), tavily.add_key(account=SimulatedAccount(4000)))
    site.refresh()
    tavily.script(SimulatedResponse(402, {"detail": {"error": "Your account is disabled."}}), key=key)

    assert site.statuses(10) == [200] * 10
    assert searches_with(tavily, key) == 1
    tavily.keys[key].pay(-500)
    clock.shift(timedelta(minutes=20))
    suspended = site.refresh()["keys"][0]
    assert (suspended["state"], suspended["reason"]) == ("spent", "Your account is disabled.")


def test_a_report_of_no_credit_suspends_a_key_but_the_vendor_has_the_last_word(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    all_used = {"key": {"usage": 1000, "limit": None}, "account": {"plan_usage": 1000, "plan_limit": 1000}}
    tavily.script(SimulatedResponse(200, all_used))
    assert site.refresh()["keys"][0]["state"] == "spent"

    assert site.statuses(1) == [200]

    tavily.script(SimulatedResponse(200, all_used))
    assert site.refresh()["keys"][0]["state"] == "active"


def test_asking_for_usage_checks_says_what_was_done_and_when_more_can_be(clock, site, tavily):
    site.add_entry(tavily, *(tavily.add_key() for _ in range(14)))
    browser = site.signed_in()

    page = text(browser.submit("/pools/TAVILY_API_KEY/refresh/"))

    assert "Keys read: 10 of 14. The vendor allows no more usage calls until 2031-01-30 00:10" in page
    assert site.refresh()["readings"] | {"notBefore": ""} == {"taken": 0, "failed": 0, "waiting": 14, "notBefore": ""}
    clock.shift(timedelta(minutes=11))
    assert site.refresh()["readings"]["taken"] == 10
