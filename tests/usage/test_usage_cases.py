"""Ways in which usage figures go wrong, from the vendor to the page."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from dshweb.search import usage_checks
from dshweb.usage import forecasts
from providers.simulation import SimulatedAccount, SimulatedResponse
from tests.support.needs import eventually
from tests.support.usage import text


def test_two_keys_without_limits_share_what_their_plan_has_left(site, tavily):
    plan = SimulatedAccount(limit=1000)
    site.add_entry(tavily, tavily.add_key(account=plan, used=300), tavily.add_key(account=plan, used=200))
    pool = site.refresh()
    assert (pool["remaining"], [key["limit"] for key in pool["keys"]]) == (500, [1000, 1000])
    browser = site.signed_in()
    for path in "/", "/pools/", "/pools/TAVILY_API_KEY/":
        said = text(browser.get(path))
        assert "500 left 500 of 1,000 credits used" in said
        assert "unknown" not in said
        assert "unlimited" not in said.lower()


def test_a_monthly_budget_shows_this_months_use_on_every_page(clock, site, tavily):
    def use(credits):
        tavily.script(SimulatedResponse(200, {"results": [], "usage": {"credits": credits}}))
        assert member.search().status_code == 200

    site.add_entry(tavily, tavily.add_key())
    member = site.as_new("member")
    site.api("PATCH", "members/member", {"monthlyCredits": 500})
    use(400)
    clock.shift(timedelta(days=21))
    use(362)

    own, admin = site.signed_in("member"), site.signed_in()
    for page in own.get("/"), own.get("/accounts/"), admin.get("/team/"), admin.get("/team/members/member/"):
        assert "362 of 500" in text(page)
    assert [day["credits"] for day in member.api("GET", "usage/days")] == [362, 400]
    assert member.search().status_code == 200
    assert "363 of 500" in text(own.get("/"))


@pytest.mark.parametrize("watched", [True, False], ids=["sampled each day", "added today"])
def test_an_even_rate_gives_the_days_left_and_one_alert(clock, site, tavily, news, watched):
    key, messages = tavily.add_key(), []
    clock.shift(-timedelta(days=10))
    site.add_entry(tavily, key)
    for _day in range(10):
        clock.shift(timedelta(days=1))
        tavily.keys[key].pay(80)
        if watched:
            site.refresh()
            forecasts.take_samples()
            messages += news()
    site.refresh()
    messages += news()

    (forecast,) = site.api("GET", "forecasts")
    assert (forecast["remaining"], forecast["daysLeft"], forecast["elsewhere"]) == (200, 2.5, 800)
    assert messages == ["The pool TAVILY_API_KEY will run out before its reset"]
    said = text(site.signed_in().get("/"))
    assert f"Runs out 2031-03-13, in 2.5 days{'' if watched else ' (a first guess)'} Resets 2031-04-01" in said
    assert "200 left. About 2.5 days to go" in said
    assert "Stale" not in said

    clock.shift(timedelta(minutes=10))
    tavily.script(SimulatedResponse(503))
    site.run(usage_checks.run_due_checks)
    said = text(site.signed_in().get("/"))
    assert "200 left 800 of 1,000 credits used Read 10 minutes ago Stale" in said
    assert news() == []


def test_two_workers_let_exactly_a_budget_through_and_count_each_call_once(installation, tavily, chat):
    installation.trust(tavily, chat)
    site = installation.admin_of(installation.serve("--workers", "2"))
    site.add_entry(tavily, tavily.add_key(account=SimulatedAccount(limit=100_000)))
    site.api("POST", "webhooks", {"name": "team", "format": "slack", "url": chat.address("slack")})
    site.api("PATCH", "members/admin", {"dailyCredits": 5})

    too_long = site.post("/gateway/tavily/search", json={"query": "x" * 1501})
    assert too_long.status_code == 400  # the vendor refuses it, and the credit comes back
    tavily.delay = 0.2
    with ThreadPoolExecutor(20) as threads:
        statuses = sorted(threads.map(lambda _n: site.search().status_code, range(20)))

    assert statuses == [200] * 5 + [429] * 15
    assert (tavily.answered, len(tavily.calls("/search"))) == (5, 6)
    assert site.api("GET", "me")["creditsToday"] == 5
    eventually(lambda: chat.messages and site.api("GET", "webhooks")[0]["triedAt"], 40)
    assert [message.splitlines()[0] for message in chat.messages] == ["dshweb: admin has used the daily budget"]
    report = site.api("GET", "usage")
    assert (report["calls"], report["failures"], report["credits"]) == (21, 16, 5)
