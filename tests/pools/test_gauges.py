"""Usage checks, and figures that never overstate."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from dshweb.pools import usage_reports
from dshweb.pools.models import Key
from dshweb.search import usage_checks
from providers.results import UsageReport
from providers.simulation import SimulatedAccount, SimulatedResponse
from tests.pools.support import accounts_in, check_usage, figures


def test_keys_own_caps_bound_what_is_left_of_their_account(site, tavily):
    shared = SimulatedAccount(1000)
    site.add_entry(tavily, *(tavily.add_key(account=shared, used=used, limit=100) for used in (90, 30)))

    assert figures(site.refresh()) == (120, 200, 80, True)
    assert site.change_key(1, paused=True)["remaining"] == 10


def test_a_usage_report_that_lags_does_not_give_credit_back(site, tavily):
    site.add_entry(tavily, key := tavily.add_key(used=100))
    site.refresh()
    tavily.lag()
    site.statuses(5)
    assert site.refresh()["remaining"] == 895

    tavily.keys[key].pay(20)  # someone uses the key elsewhere
    tavily.lag(False)
    pool = site.refresh()

    assert (pool["remaining"], pool["counted"]) == (875, 5)


def test_a_vendor_that_resets_hours_after_midnight_utc_is_believed(clock, site, tavily):
    site.add_entry(tavily, key := tavily.add_key(used=900))
    site.refresh()
    clock.move_to(datetime(2027, 4, 1, 0, 5, tzinfo=UTC))
    assert site.refresh()["remaining"] == 100

    tavily.keys[key].used = tavily.keys[key].account.used = 0

    assert site.refresh()["remaining"] == 1000


def test_deleting_a_key_gives_none_of_its_usage_back(site, tavily):
    shared = SimulatedAccount(1000)
    site.add_entry(tavily, tavily.add_key(account=shared, used=300), tavily.add_key(account=shared, used=200))
    site.refresh()
    site.statuses(2)

    assert site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][0]['id']}")["remaining"] == 498


def test_an_unknown_limit_is_shown_as_unknown(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    assert figures(site.pool()) == (0, None, None, False)

    tavily.script(
        SimulatedResponse(200, {"key": {"usage": 7, "limit": None}, "account": {"plan_usage": 7, "plan_limit": None}})
    )

    assert figures(site.refresh()) == (7, None, None, False)


def test_when_usage_checks_fail_the_old_one_stays_and_is_marked_stale(site, tavily):
    site.add_entry(tavily, tavily.add_key(used=800))
    assert not site.refresh()["stale"]

    tavily.script(SimulatedResponse(500, b"<html>"))
    pool = site.refresh()

    assert (pool["remaining"], pool["stale"], site.states()) == (200, True, ["active"])


def test_youcom_is_a_balance_grouped_by_the_vendors_id(site, youcom):
    shared = SimulatedAccount(10_000, used=1578.5)
    site.add_entry(youcom, youcom.add_key(account=shared), youcom.add_key(account=shared), youcom.add_key(used=9000))
    pool = site.refresh("YDC_API_KEY")
    assert (pool["kind"], pool["limit"], pool["remaining"], accounts_in(pool)) == ("balance", None, 94.215, [0, 0, 2])

    youcom.lag()
    site.statuses(3)
    assert site.refresh("YDC_API_KEY")["remaining"] == 94.2
    youcom.lag(False)
    assert site.refresh("YDC_API_KEY")["remaining"] == 94.2
    shared.limit += 1000
    assert site.refresh("YDC_API_KEY")["remaining"] == 104.2


def test_tinyfish_is_calls_today(clock, site, tinyfish):
    shared = SimulatedAccount(12_000, used=57)
    site.add_entry(tinyfish, tinyfish.add_key(account=shared), tinyfish.add_key(account=shared))
    site.refresh("TINYFISH_API_KEY")
    site.statuses(3)

    pool = site.pool("TINYFISH_API_KEY")
    assert (pool["kind"], *figures(pool)) == ("calls", 60, None, None, False)
    assert tinyfish.calls("/usage")[0].query == {"start_after": "2027-03-10T00:00:00Z", "limit": "1"}
    clock.shift(timedelta(hours=13))
    assert site.pool("TINYFISH_API_KEY")["used"] == 0


def test_usage_checks_stay_inside_the_vendors_limit_however_often_they_are_asked_for(clock, site, tavily):
    shared = SimulatedAccount(10_000)
    site.add_entry(tavily, *(tavily.add_key(account=shared, used=n + 1) for n in range(14)))

    async def three_workers(engine):
        await asyncio.gather(*(usage_checks.run_due_checks(engine) for _ in range(3)))

    for _minute in range(22):
        site.run(three_workers)
        site.refresh()
        clock.shift(timedelta(seconds=61))

    assert tavily.refused_usage_checks == 0
    assert len({request.key for request in tavily.calls("/usage")}) == 14
    assert site.pool()["remaining"] == 10_000 - shared.used


def test_a_key_is_checked_once_each_interval_in_the_background(clock, site, tavily):
    site.add_entry(tavily, tavily.add_key(used=1), enabled=False)

    for minutes in 0, 1, 3, 2:
        clock.shift(timedelta(minutes=minutes))
        site.run(usage_checks.run_due_checks)

    assert len(tavily.calls("/usage")) == 2


def test_the_worst_case_of_an_unanswered_call_leaves_the_gauge_once_reports_have_caught_up(clock, site, tavily):
    site.add_entry(tavily, key := tavily.add_key(used=100))
    site.refresh()
    tavily.script(SimulatedResponse(0))
    site.post("/gateway/tavily/crawl", json={"url": "https://example.org", "limit": 5000})
    tavily.keys[key].pay(5)
    assert site.refresh()["remaining"] == 0

    clock.shift(timedelta(minutes=16))

    assert (site.refresh()["remaining"], site.api("GET", "me")["creditsToday"]) == (895, 0)


def test_keys_of_one_busy_account_share_its_allowance_of_usage_checks(site, tavily):
    account, report = SimulatedAccount(10**6), tavily.usage

    def report_while_in_use(request):
        account.used += 50  # searches go on between any two readings
        return report(request)

    tavily.usage = report_while_in_use
    site.add_entry(tavily, *(tavily.add_key(account=account) for _ in range(3)))
    for _round in range(8):
        site.refresh()

    assert tavily.refused_usage_checks == 0


@pytest.mark.parametrize("change", ["replace", "delete"])
def test_the_usage_checks_of_a_key_that_is_gone_still_count_against_its_account(site, tavily, change):
    account = SimulatedAccount(1000)
    site.add_entry(tavily, tavily.add_key(account=account, used=1), tavily.add_key(account=account, used=1))
    for _round in range(4):
        site.refresh()
    if change == "replace":
        site.change_key(1, text=tavily.add_key(used=500))
    else:
        site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][1]['id']}")
    for _round in range(5):
        site.refresh()

    assert tavily.refused_usage_checks == 0


def test_each_guess_expires_by_itself(clock, site, tavily):
    site.add_entry(tavily, tavily.add_key(used=100))
    site.refresh()
    tavily.script(SimulatedResponse(0))
    site.post("/gateway/tavily/crawl", json={"url": "https://example.org", "limit": 2000})

    for _search in range(3):
        clock.shift(timedelta(minutes=10))
        tavily.script(SimulatedResponse(0))
        site.search()
        pool = site.refresh()

    assert pool["remaining"] == 898  # the two searches of the last 15 minutes may yet show


@pytest.mark.parametrize(("source", "cents"), [("fetch", 10.7), ("cache", 0.5)])
def test_a_youcom_search_pays_for_the_pages_that_it_crawls(site, youcom, source, cents):
    site.add_entry(youcom, key := youcom.add_key())
    site.refresh("YDC_API_KEY")
    extraction = {"extraction_mode": "full_page", "extraction_source": source}

    site.post("/gateway/youcom/v1/search", json={"query": "otters", "count": 100, "extraction": extraction})

    assert youcom.keys[key].used == pytest.approx(cents)
    assert site.pool("YDC_API_KEY")["remaining"] == pytest.approx(100 - cents / 100)
    assert site.api("GET", "me")["creditsToday"] == (103 if source == "fetch" else 1)


def test_a_usage_report_that_was_overtaken_is_no_reset(site, tavily):
    site.add_entry(tavily, key := tavily.add_key(used=110))
    earlier = timezone.now()
    site.refresh()

    tavily.keys[key].pay(-10)
    check_usage(site, 0, tavily, key, earlier)

    assert site.pool()["remaining"] == 890


def test_a_top_up_that_a_second_key_reports_late_is_not_taken_twice(site, youcom):
    shared = SimulatedAccount(1000)
    site.add_entry(youcom, youcom.add_key(account=shared), youcom.add_key(account=shared))
    site.refresh("YDC_API_KEY")
    first, second = Key.objects.select_related("pool").order_by("position")

    usage_reports.record(first, UsageReport(balances={"USD": 20}, account_id=shared.id), timezone.now(), {first.pk: 1})
    site.statuses(4)
    usage_reports.record(second, UsageReport(balances={"USD": 20}, account_id=shared.id), timezone.now(), {first.pk: 1})

    assert site.pool("YDC_API_KEY")["remaining"] == 19.98


def test_a_pool_follows_its_one_account_to_another_currency(clock, site, simulate):
    deepseek, account = simulate("deepseek"), SimulatedAccount(300)
    deepseek.currency = "USD"
    site.add_entry(deepseek, *(deepseek.add_key(account=account) for _ in range(2)), plugin="web-search-deepseek")
    site.refresh("DEEPSEEK_API_KEY")

    deepseek.currency, account.limit = "CNY", 100
    for _round in range(2):
        clock.shift(timedelta(hours=1))
        pool = site.refresh("DEEPSEEK_API_KEY")

    assert (pool["currency"], pool["remaining"]) == ("CNY", 1)
