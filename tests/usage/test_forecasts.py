"""The rate, the date a pool runs out, and our count beside the vendor's."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from dshweb.search import usage_checks
from dshweb.usage import forecasts, rollups
from providers.simulation import SimulatedAccount, SimulatedResponse
from tests.support.usage import text

YOUCOM, DEEPSEEK = "YDC_API_KEY", "DEEPSEEK_API_KEY"


@pytest.fixture
def clock():
    """It stands still between moves, so that no rate or date depends on how long the test takes."""
    with time_machine.travel(datetime(2031, 3, 11, tzinfo=UTC), tick=False) as traveller:
        yield traveller


@pytest.fixture
def later(clock, site):
    """Lets time pass, does the background work, and gives the pool's forecast."""

    def forecast_after(pool="TAVILY_API_KEY", **time):
        clock.shift(timedelta(**time))
        site.refresh(pool)
        forecasts.take_samples()
        forecasts.take_samples()
        return site.api("GET", "forecasts")[0]

    return forecast_after


def reset(simulator):
    for key in simulator.keys.values():
        key.used = key.account.used = 0


def test_the_rate_is_the_last_weeks_and_new_keys_and_resets_are_no_use(site, tavily, later):
    site.add_entry(tavily, key := tavily.add_key(used=700))
    later(days=1)
    tavily.keys[key].pay(10)
    assert later(days=1)["perDay"] == 10

    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key(used=400)})
    tavily.keys[key].pay(10)
    assert later(days=1)["perDay"] == 10
    for day in range(14, 35):
        if day == 31:
            reset(tavily)
        tavily.keys[key].pay(2)
        forecast = later(days=1)
    assert forecast["perDay"] == 2
    assert "Runs out Not before the reset Resets 2031-05-01 00:00 Recent rate" in text(site.signed_in().get("/"))


def test_a_balance_is_forecast_across_a_top_up_and_shows_what_was_spent_elsewhere(site, youcom, later):
    site.add_entry(youcom, key := youcom.add_key())
    later(YOUCOM, days=1)
    assert site.statuses(4) == [200] * 4
    youcom.keys[key].pay(998)
    forecast = later(YOUCOM, days=1)
    assert (forecast["remaining"], forecast["daysLeft"], forecast["elsewhere"]) == (90, 9, 9.98)

    youcom.keys[key].account.limit += 6000
    later(YOUCOM)
    youcom.keys[key].pay(1000)
    assert later(YOUCOM, days=1)["daysLeft"] == 14
    assert "$19.98 elsewhere" in text(site.signed_in().get("/"))


def test_replacing_a_key_with_a_poorer_one_is_not_spending(site, youcom, later, news):
    site.add_entry(youcom, key := youcom.add_key())
    later(YOUCOM)
    for _day in range(2):
        youcom.keys[key].pay(10)
        later(YOUCOM, days=1)

    site.change_key(0, YOUCOM, text=youcom.add_key(account=SimulatedAccount(2000)))
    forecast = later(YOUCOM, hours=1.1)

    assert 190 < forecast["daysLeft"] < 210
    assert news() == []


def test_a_new_key_late_in_the_month_is_not_said_to_last(clock, site, tavily, later):
    clock.move_to(datetime(2031, 3, 26, 9, tzinfo=UTC))
    site.add_entry(tavily, key := tavily.add_key())
    site.search()
    later()
    assert "Runs out Too early to tell" in text(site.signed_in().get("/"))

    for _hour in range(3):
        tavily.keys[key].pay(40)
        forecast = later(hours=1)

    assert round(forecast["daysLeft"] * 24) == 22
    assert "2031-03-27 09:58 (a first guess)" in text(site.signed_in().get("/"))


def test_a_usage_report_that_lags_is_not_taken_for_use_elsewhere(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    tavily.lag()
    site.statuses(3)
    site.refresh()
    (forecast,) = site.api("GET", "forecasts")
    assert (forecast["counted"], forecast["reported"], forecast["elsewhere"]) == (3, 0, 0)


@pytest.mark.parametrize("rolled_up", [False, True])
@pytest.mark.parametrize("change", ["replace", "delete"])
def test_our_own_use_stays_ours_when_its_key_goes(site, tavily, later, change, rolled_up):
    account = SimulatedAccount(1000)
    site.add_entry(tavily, tavily.add_key(account=account), tavily.add_key(account=account))
    site.statuses(6)
    if rolled_up:
        rollups.roll_up()

    if change == "replace":
        site.change_key(0, text=tavily.add_key(account=account))
    else:
        site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][0]['id']}")
    forecast = later(minutes=1)

    assert (forecast["counted"], forecast["reported"], forecast["elsewhere"], site.pool()["counted"]) == (6, 6, 0, 6)


def test_use_through_another_pool_or_by_an_unanswered_call_is_not_elsewhere(site, tavily, later):
    account = SimulatedAccount(1000)
    site.add_entry(tavily, key := tavily.add_key(account=account))
    site.add_entry(tavily, tavily.add_key(account=account), id="other", apiKeyEnv="ZZ")
    site.search(entry="other")
    tavily.script(SimulatedResponse(0))
    site.search()
    tavily.keys[key].pay(1 + 7)  # the dropped search was billed, and 7 credits really went elsewhere

    forecast = later(minutes=1)

    assert (forecast["counted"], forecast["reported"], forecast["elsewhere"]) == (0, 9, 7)


def test_what_cannot_be_priced_is_counted_in_searches_and_is_no_leak(site, simulate, later):
    deepseek = simulate("deepseek")
    site.add_entry(deepseek, deepseek.add_key(), plugin="web-search-deepseek")
    later(DEEPSEEK)
    site.statuses(5)

    forecast = later(DEEPSEEK, hours=2)

    assert (round(forecast["reported"], 2), forecast["elsewhere"]) == (0.05, 0)
    assert "5 searches The vendor's ¥0.05" in text(site.signed_in().get("/"))


def test_a_billing_month_that_starts_on_the_15th_is_learnt_and_the_1st_gives_nothing_back(clock, site, tavily, later):
    site.add_entry(tavily, key := tavily.add_key(used=900))
    site.search()
    assert later()["resetsAt"].startswith("2031-04-01")
    assert "(assumed)" in text(site.signed_in().get("/"))
    later(days=4)
    reset(tavily)
    assert later(minutes=5)["resetsAt"].startswith("2031-04-15")
    site.statuses(3)
    tavily.keys[key].pay(600)
    later(minutes=5)

    clock.move_to(datetime(2031, 4, 1, 0, 1, tzinfo=UTC))

    (forecast,) = site.api("GET", "forecasts")
    assert (forecast["remaining"], forecast["counted"], forecast["elsewhere"]) == (397, 3, 600)
    assert "(assumed)" not in text(site.signed_in().get("/"))


def test_the_days_that_a_pool_stood_empty_do_not_slow_its_forecast(site, tavily, later):
    site.add_entry(tavily, tavily.add_key(used=1000))
    for _day in range(8):
        later(days=1)
    site.change_key(0, text=(key := tavily.add_key()))
    later(minutes=1)

    for _hour in range(4):
        tavily.keys[key].pay(40)
        forecast = later(hours=1)

    assert forecast["daysLeft"] < 1.5


def test_a_pool_whose_keys_are_all_spent_has_run_out_even_if_its_accounts_are_unsure(site, tavily, later):
    account = SimulatedAccount(1000)
    site.add_entry(tavily, *(tavily.add_key(account=account, used=500) for _ in range(2)))

    assert later(days=1)["daysLeft"] == 0
    assert "Runs out Now" in text(site.signed_in().get("/"))


def test_an_idle_account_with_another_billing_day_shows_no_use_elsewhere(clock, site, tavily, later):
    idle, busy = tavily.add_key(used=100), tavily.add_key(account=SimulatedAccount(4000), used=100)
    site.add_entry(tavily, idle, busy)
    later()
    site.change_key(0, paused=True)

    for month, day, key in (4, 5, idle), (4, 20, busy), (5, 10, None), (5, 20, busy), (6, 1, None), (6, 7, None):
        clock.move_to(datetime(2031, month, day, tzinfo=UTC))
        if key:
            tavily.keys[key].pay(-tavily.keys[key].used)
        later()
        site.statuses(5)

    assert later(minutes=1)["elsewhere"] == 0


def test_last_months_use_is_not_elsewhere_while_the_reset_is_still_unread(clock, site, tavily, later):
    site.add_entry(tavily, tavily.add_key(used=100))
    later()
    clock.move_to(datetime(2031, 4, 1, 0, 2, tzinfo=UTC))
    reset(tavily)
    later()
    site.statuses(5)
    clock.move_to(datetime(2031, 4, 30, 23, 59, tzinfo=UTC))
    later()

    clock.shift(timedelta(minutes=2))

    assert site.api("GET", "forecasts")[0]["elsewhere"] == 0


def test_the_spending_of_a_richer_key_counts_before_its_account_is_proved(clock, site, simulate):
    deepseek = simulate("deepseek")
    site.add_entry(deepseek, deepseek.add_key(account=SimulatedAccount(500)), plugin="web-search-deepseek")
    site.run(usage_checks.run_due_checks)
    site.api("POST", f"pools/{DEEPSEEK}/keys", {"text": (busy := deepseek.add_key(account=SimulatedAccount(5000)))})

    for _hour in range(5):
        deepseek.keys[busy].pay(50)
        clock.shift(timedelta(hours=1))
        site.run(usage_checks.run_due_checks)
        forecasts.take_samples()

    (forecast,) = site.api("GET", "forecasts")
    assert (site.pool(DEEPSEEK)["atLeast"], round(forecast["perDay"])) == (True, 12)
