"""Vendors that have no key, no key prefix, no usage call or no DSH package work through the whole product."""

import pytest

from dshweb.pools import paste
from dshweb.search import usage_checks
from dshweb.usage.models import Attempt
from tests.support.usage import text

NO_KEY, NO_PREFIX, POOL = "web-search-nokey", "web-search-noprefix", "NOPREFIX_API_KEY"

pytestmark = pytest.mark.usefixtures("made_up_vendors")


@pytest.fixture
def nokey(made_up_vendors, site, simulate):
    site.add_entry(simulator := simulate("nokey"), plugin=NO_KEY)
    return simulator


@pytest.fixture
def noprefix(made_up_vendors, site, simulate):
    simulator = simulate("noprefix")
    site.add_entry(simulator, simulator.add_key(used=simulator.allowance), simulator.add_key(), plugin=NO_PREFIX)
    return simulator


def test_a_vendor_without_keys_serves_with_no_pool(site, nokey):
    assert len(site.search().json()["sources"]) == 5
    assert site.post("/gateway/nokey/search", json={"query": "otters"}).json()["code"] == "OK"
    assert site.probe(NO_KEY)["ok"]
    assert site.api("GET", "pools") == []
    browser = site.signed_in()
    assert "Searches go to web-search-nokey" in text(browser.get("/"))
    assert "Add keys" not in text(browser.get(f"/entries/{NO_KEY}/"))
    assert "NoKey takes no key" in site.post(f"/api/v1/entries/{NO_KEY}/probe", json={"key": "0" * 32}).text


def test_a_failure_inside_a_200_is_a_failure_and_costs_nothing(site, nokey, tavily):
    nokey.failure_code = "ENGINES_DOWN"
    assert site.search().headers["X-Dshweb-Cause"] == "outage"
    assert site.api("GET", "me")["creditsToday"] == 0

    site.add_entry(tavily, tavily.add_key())
    site.configure("web", fallbacks=["web-search-tavily"])
    assert (site.search().status_code, tavily.answered) == (200, 1)


def test_a_dead_page_that_comes_as_a_5xx_is_no_outage(site, nokey):
    answer = site.post("/gateway/v1/fetch", json={"url": "https://example.org/missing"})

    assert (answer.status_code, answer.headers["X-Dshweb-Cause"]) == (400, "bad_request")
    assert list(Attempt.objects.values_list("outcome", "status")) == [("bad_request", 502)]


def test_keys_without_a_prefix_rotate_and_are_never_checked(site, noprefix):
    assert site.statuses(2) == [200, 200]
    assert site.states(POOL) == ["spent", "active"]

    site.run(usage_checks.run_due_checks)
    assert {request.path for request in noprefix.requests} == {"/search"}
    assert "NoPrefix does not report usage" in site.post(f"/api/v1/pools/{POOL}/refresh").text
    page = text(site.signed_in().get(f"/pools/{POOL}/"))
    assert "NoPrefix does not report usage" in page
    assert "Read usage now" not in page


@pytest.mark.parametrize("vendor_id", ["noprefix", "tavily"])
def test_the_words_around_a_key_are_not_keys(made_up_vendors, vendor_id):
    vendor = made_up_vendors[vendor_id]
    key = vendor.key_prefix + "9f8e7d6c5b4a39281706f5e4d3c2b1a0"

    assert [item.secret.reveal() for item in paste.parse(f"here is the key {key}", vendor)] == [key]


def test_a_vendor_without_a_dsh_package_is_not_exported_and_does_not_upset_an_import(site, nokey):
    assert "DSH has no plugin for this vendor" in site.get(f"/api/v1/entries/{NO_KEY}/export").text
    assert "searchProvider: deepseek-official" in site.get("/api/v1/entries/web/export").text

    files = [{"name": ".env", "text": "EDITOR=vi"}, {"name": "cordis.patch.yml", "text": f"- id: {NO_KEY}"}]
    left_out = site.api("POST", "setups/import", {"files": files, "dryRun": True})["leftOut"]
    assert {item["name"] for item in left_out} == {"EDITOR", NO_KEY}
