from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine

from dshweb.team.models import Spend
from dshweb.usage import ledger
from dshweb.usage.models import PENDING, Attempt
from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.site import Site

PAGE = "https://example.org/o"


def spent(site):
    return site.api("GET", "me")["creditsToday"]


def limit(site, credits):
    site.api("PATCH", "members/admin", {"dailyCredits": credits})


@pytest.fixture
def two_workers(installation, tavily):
    installation.trust(tavily)
    return installation.admin_of(installation.serve("--workers", "2"))


def at_once(site, searches, clients=20):
    """Each search on a connection of its own, so that the workers share them."""

    def search(_):
        return site.post("/gateway/v1/search", json={"query": "q"}, headers={"Connection": "close"}).status_code

    with ThreadPoolExecutor(clients) as threads:
        return Counter(threads.map(search, range(searches)))


def test_two_workers_let_exactly_the_budget_through_and_both_see_a_revoked_token_at_once(two_workers, tavily):
    site = two_workers
    site.add_entry(tavily, tavily.add_key())
    made = site.api("POST", "tokens", {"name": "laptop"})
    laptop = Site(site.url, made["token"])
    limit(site, 5)
    tavily.delay = 0.2

    assert at_once(laptop, 20) == {200: 5, 429: 15}
    assert (len(tavily.calls("/search")), spent(site)) == (5, 5)

    site.api("DELETE", f"tokens/{made['id']}")
    assert at_once(laptop, 20) == {401: 20}


def test_with_one_key_spent_and_one_invalid_a_thousand_searches_all_succeed(two_workers, tavily):
    site = two_workers
    site.add_entry(tavily, tavily.add_key(used=1000), "tvly-revoked-0000000000", tavily.add_key())

    assert at_once(site, 1000) == {200: 1000}
    assert (tavily.answered, spent(site), site.states()) == (1000, 1000, ["spent", "invalid", "active"])


@pytest.mark.parametrize(
    ("path", "body", "worst", "cost"),
    [
        ("search", {"search_depth": "advanced"}, 2, 2),
        ("search", {"auto_parameters": True}, 2, 2),
        ("search", {"auto_parameters": True, "search_depth": "basic"}, 1, 1),
        ("extract", {"urls": [PAGE, *(f"{PAGE}/missing/{n}" for n in range(10))], "extract_depth": "advanced"}, 6, 2),
        ("map", {"url": PAGE, "instructions": "docs"}, 10, 4),
        ("crawl", {"url": PAGE, "limit": 100}, 30, 5),
    ],
)
def test_the_worst_case_is_reserved_and_the_real_cost_settled(site, tavily, path, body, worst, cost):
    site.add_entry(tavily, tavily.add_key())

    def call():
        return site.post(f"/gateway/tavily/{path}", json={"query": "q", **body}).status_code

    limit(site, worst - 1)
    assert (call(), len(tavily.requests)) == (429, 0)
    limit(site, worst)
    assert call() == 200
    assert spent(site) == site.pool()["counted"] == Attempt.objects.get(outcome="ok").credits == cost


def test_what_the_vendor_reports_wins_over_its_price_table(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    chose_basic = {"results": [], "auto_parameters": {"search_depth": "basic"}}
    tavily.script(SimulatedResponse(200, {"results": [], "usage": {"credits": 3}}), SimulatedResponse(200, chose_basic))

    site.search()
    assert spent(site) == 3
    site.post("/gateway/tavily/search", json={"query": "q", "auto_parameters": True})
    assert spent(site) == 4


@pytest.mark.parametrize(("vendor", "path", "cost"), [("tinyfish", "/v1/fetch", 2), ("youcom", "/v1/contents", 3)])
def test_elsewhere_a_page_is_a_credit(site, simulate, vendor, path, cost):
    simulator = simulate(vendor)
    site.add_entry(simulator, simulator.add_key())

    site.post(f"/gateway/{vendor}{path}", json={"urls": [PAGE, f"{PAGE}/2", f"{PAGE}/missing"]})

    assert spent(site) == cost


def test_a_refused_call_gives_its_credit_back(site, tavily):
    site.add_entry(tavily, tavily.add_key(used=1000), tavily.add_key())
    limit(site, 1)
    tavily.script(error(500, "Broken."))

    assert site.statuses(3) == [502, 200, 429]


def test_a_refusal_says_what_ran_out_and_when_it_resets(site, admin, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.api("PATCH", "members/admin", {"monthlyCredits": 500})
    for day, credits in (date(2031, 2, 28), 400), (date(2031, 3, 1), 499):
        Spend.objects.create(member=admin, day=day, credits=credits)

    with time_machine.travel(datetime(2031, 3, 31, 23, tzinfo=UTC), tick=False) as clock:
        assert site.statuses(1) == [200]
        refusal = site.search()
        assert refusal.headers["Retry-After"] == "3600"
        assert "monthly search budget has run out: 0 of 500 credits" in refusal.text
        assert "2031-04-01 00:00 UTC" in refusal.text
        clock.shift(3600)
        assert site.statuses(1) == [200]


def test_a_dead_workers_reservation_is_given_back(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.statuses(2)
    Attempt.objects.filter(pk=Attempt.objects.latest("pk").pk).update(outcome=PENDING)

    ledger.release_abandoned()
    assert spent(site) == 2  # it may still be under way
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=7)):
        ledger.release_abandoned()

    assert sum(Spend.objects.values_list("credits", flat=True)) == 1
    assert list(Attempt.objects.order_by("pk").values_list("outcome", "credits")) == [("ok", 1), ("interrupted", 0)]


@pytest.mark.parametrize(("vendor", "cost"), [("tavily", 0), ("tinyfish", 0), ("youcom", 1)])
def test_an_unreadable_page_costs_what_the_vendor_bills_for_it(site, simulate, vendor, cost):
    simulator = simulate(vendor)
    site.add_entry(simulator, simulator.add_key())

    assert site.post("/gateway/v1/fetch", json={"url": f"{PAGE}/missing"}).status_code == 400
    assert spent(site) == cost


def test_a_call_that_cannot_be_sent_costs_nothing(site, simulate):
    deepseek = simulate("deepseek")
    site.add_entry(deepseek, deepseek.add_key(), plugin="web-search-deepseek", maxTokens=10**30)

    assert (site.statuses(1), spent(site), len(deepseek.requests)) == ([400], 0, 0)
