from datetime import timedelta

import pytest

from dshweb.alerts import conditions, incidents
from dshweb.alerts.models import Delivery, Incident
from dshweb.search import usage_checks
from dshweb.team import members
from dshweb.usage import forecasts
from providers.simulation import SimulatedAccount, SimulatedResponse
from tests.support.usage import text, write


def test_an_invalid_key_is_told_once_and_so_is_its_recovery(site, tavily, news):
    site.add_entry(tavily, "tvly-dev-" + "0" * 32, tavily.add_key())
    assert site.statuses(3) == [200] * 3
    assert news() == ["The key tvly-dev-…0000 in TAVILY_API_KEY is invalid"]
    assert news() == []
    site.change_key(0, paused=True)
    assert news() == ["Resolved: The key tvly-dev-…0000 in TAVILY_API_KEY is invalid"]
    assert site.api("GET", "alerts") == []
    assert [alert["kind"] for alert in site.api("GET", "alerts?state=resolved")] == ["key_invalid"]


def test_a_bad_paste_is_not_a_message_for_every_key(site, tavily, news):
    site.add_entry(tavily, *(f"tvly-dev-{number:032}" for number in range(14)), tavily.add_key())
    site.search()
    assert len(news()) == conditions.INVALID_PER_POOL
    assert "5 more alerts" in text(site.signed_in().get("/"))


def test_a_pool_goes_low_then_empty_then_recovers(clock, site, tavily, news):
    clock.shift(timedelta(days=20, hours=20))  # so near the reset that the rate is no worry
    key = tavily.add_key(used=880)
    site.add_entry(tavily, key)

    def after_using(credits):
        tavily.keys[key].pay(credits)
        site.refresh()
        return news()

    assert after_using(0) == []
    assert after_using(25) == ["The pool TAVILY_API_KEY is low"]
    assert after_using(-10) == [], "just over the threshold is no recovery"
    assert after_using(105) == ["Searches and fetches fail", "The pool TAVILY_API_KEY is empty"]
    assert [alert["kind"] for alert in site.api("GET", "alerts")] == ["not_serving", "pool_empty"]
    assert after_using(-900) == [
        "Resolved: The pool TAVILY_API_KEY is low",
        "Resolved: Searches and fetches fail",
        "Resolved: The pool TAVILY_API_KEY is empty",
    ]


def test_only_a_pool_that_searches_rely_on_can_be_empty(site, tavily, youcom, news):
    site.add_entry(tavily)  # keyless
    site.add_entry(youcom, enabled=False)
    assert news() == []
    site.switch("youcom", True)
    assert news() == ["The pool YDC_API_KEY is empty"]


def test_a_failing_vendor_recovers_by_answering_and_not_by_silence(clock, site, tavily, news):
    site.add_entry(tavily, tavily.add_key(account=SimulatedAccount(limit=10**6)))
    tavily.script(*[SimulatedResponse(500)] * 3)
    site.statuses(2)
    assert news() == []
    site.statuses(1)
    assert news() == ["Tavily is failing through web-search-tavily"]
    assert "3 of its last 3 calls failed. The latest cause: Vendor outage." in text(site.signed_in().get("/alerts/"))
    clock.shift(timedelta(hours=5))
    assert news() == []
    site.statuses(1)
    assert news() == ["Resolved: Tavily is failing through web-search-tavily"]


def test_bad_queries_failed_probes_and_retries_do_not_blame_the_vendor(site, admin, tavily, news):
    site.add_entry(tavily, tavily.add_key())
    retried = None
    for _call in range(4):
        site.search("x" * 1501)
        tavily.script(SimulatedResponse(500))
        assert not site.probe()["ok"]
        retried = write(admin, "outage", after=retried, entry="web-search-tavily")
    assert news() == []


def test_an_entrys_own_key_has_no_pool_to_speak_for_it(site, tavily, news):
    site.add_entry(tavily, apiKey="tvly-dev-" + "0" * 32)
    site.statuses(3)
    assert news() == ["Tavily is failing through web-search-tavily"]


def test_a_budget_is_told_near_its_end_and_recovers_at_its_reset(clock, site, tavily, news):
    site.add_entry(tavily, tavily.add_key())
    site.api("PATCH", "members/admin", {"dailyCredits": 5})
    site.statuses(3)
    reserved = write(members.get("admin"), "pending", credits=1)
    site.statuses(1)
    assert news() == []
    reserved.delete()
    assert news() == ["admin is near the daily budget"]
    site.statuses(2)
    assert news() == []
    overview = text(site.signed_in().get("/"))
    assert "5 of 5 credits used. Their searches are refused. It resets at 2031-03-12 00:00 UTC." in overview
    clock.shift(timedelta(days=1))
    assert news() == ["Resolved: admin has used the daily budget"]


@pytest.mark.parametrize("budget", ["dailyCredits", "monthlyCredits"])
def test_a_budget_of_nothing_says_that_searches_are_refused(site, tavily, news, budget):
    site.add_entry(tavily, tavily.add_key())
    member = site.as_new("member")
    member.search()
    site.api("PATCH", "members/member", {budget: 0})

    assert news() == ["member has a budget of 0"]
    overview = text(site.signed_in("member").get("/"))
    assert "searches are refused" in overview
    assert "Nothing needs action" not in overview


def test_each_role_sees_the_alerts_that_are_its_business(site, tavily, youcom):
    site.add_entry(tavily, "tvly-dev-" + "0" * 32, tavily.add_key())
    site.add_entry(youcom)
    member, editor = site.as_new("member"), site.as_new("editor")
    site.api("PATCH", "members/member", {"dailyCredits": 1})
    member.search()
    incidents.review()

    def kinds(viewer):
        return [alert["kind"] for alert in viewer.api("GET", "alerts")]

    assert kinds(site) == ["pool_empty", "key_invalid", "budget"]
    assert kinds(editor) == ["pool_empty", "key_invalid"]
    assert kinds(member) == ["pool_empty", "budget"]
    for name in "member", "editor":
        assert "Add keys" not in text(site.signed_in(name).get("/alerts/"))


def test_a_worker_that_is_overtaken_tells_nothing_twice(site, youcom, news, monkeypatch):
    site.add_entry(youcom)
    lock = incidents.write_lock

    def overtaken():
        monkeypatch.setattr(incidents, "write_lock", lock)
        incidents.review()
        return lock()

    monkeypatch.setattr(incidents, "write_lock", overtaken)
    incidents.review()
    assert (Incident.objects.count(), Delivery.objects.count()) == (2, 2)  # searches fail, and the pool is empty


@pytest.mark.parametrize("status", [400, 429])
def test_a_long_run_of_refusals_is_told_whatever_their_cause(clock, site, tavily, news, status):
    site.add_entry(tavily, tavily.add_key())
    site.search()
    for _call in range(conditions.LONG_RUN):
        assert news() == []
        clock.shift(timedelta(minutes=2))
        tavily.script(SimulatedResponse(status, {"detail": {"error": "Refused."}}, {"Retry-After": "30"}))
        assert site.search().status_code == status

    assert news() == ["Tavily is failing through web-search-tavily"]


def test_calls_that_were_never_sent_do_not_blame_the_vendor(site, tavily, news):
    site.add_entry(tavily, tavily.add_key())
    site.configure("web", searchProvider="web-search-tavily")
    site.configure(allowCustomBaseURL=False)
    site.statuses(4)

    site.configure(allowCustomBaseURL=True)

    assert news() == []


def test_a_first_guess_near_the_threshold_is_told_once(clock, site, tavily, news):
    clock.shift(timedelta(days=10))
    site.add_entry(tavily, key := tavily.add_key(used=640))
    told = []
    for step in range(40):
        tavily.keys[key].pay(5 if step == 1 else 2 * (step % 8 == 4))
        clock.shift(timedelta(minutes=20))
        site.run(usage_checks.run_due_checks)
        forecasts.take_samples()
        told += news()

    assert told == ["The pool TAVILY_API_KEY will run out before its reset"]


def test_a_key_that_only_searches_refuse_is_told_once(clock, site, youcom, news):
    site.add_entry(youcom, refused := youcom.add_key(), youcom.add_key())
    bill, forbidden = youcom._bill, SimulatedResponse(403, {"message": "Forbidden"})
    youcom._bill = lambda request, *rest: forbidden if request.key == refused else bill(request, *rest)
    told = []
    for _round in range(6):
        site.statuses(2)
        told += news()
        clock.shift(timedelta(minutes=6))
        site.run(usage_checks.run_due_checks)
        told += news()

    assert len(told) <= 3, "a reading may clear the verdict once"
    assert site.states("YDC_API_KEY") == ["invalid", "active"]


def test_an_account_that_the_vendor_disabled_is_promised_no_reset(site, tavily, news):
    site.add_entry(tavily, key := tavily.add_key(used=5))
    site.refresh()
    tavily.keys[key].account.disabled = True
    site.search()

    assert "The pool TAVILY_API_KEY is empty" in news()
    assert "reset" not in text(site.signed_in().get("/alerts/"))
    assert site.pool()["keys"][0]["until"] is None
