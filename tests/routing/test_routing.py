"""Which entry serves."""

import pytest

from dshweb.usage.models import Attempt
from providers.tavily.simulator import error
from tests.support.site import sets

TAVILY, TINYFISH, YOUCOM = "web-search-tavily", "web-search-tinyfish", "youcom"


@pytest.fixture
def three(site, tavily, tinyfish, youcom):
    for simulator in tavily, tinyfish, youcom:
        site.add_entry(simulator, simulator.add_key())


def served_by(site, path="/gateway/v1/search", **body):
    answer = site.post(path, json={"query": "q", "url": "https://example.org/o", **body})
    return Attempt.objects.latest("pk").entry if answer.is_success else answer.json()["error"]["code"]


def test_a_new_entry_is_off_and_the_only_available_one_serves(site, tavily):
    assert served_by(site) == "WEB_PROVIDER_UNAVAILABLE"
    entry = site.api("POST", "entries", {"id": "t", "plugin": TAVILY, "base": {"baseURL": tavily.url}})
    assert (entry["enabled"], entry["available"], entry["ready"]) == (False, False, False)

    assert not site.switch("t", True)["available"]  # a custom base needs the opt-in
    assert "allowCustomBaseURL" in site.search().text
    assert site.configure("t", allowCustomBaseURL=True)["ready"]
    assert served_by(site) == "t"
    assert site.entry("web")["user"] == {}


def test_switching_a_second_one_on_pins_the_first(site, three):
    assert site.entry("web")["user"] == {"searchProvider": TAVILY, "fetchProvider": TAVILY}
    assert served_by(site) == served_by(site, "/gateway/v1/fetch") == TAVILY

    site.configure("web", fetchProvider=YOUCOM)
    assert (served_by(site), served_by(site, "/gateway/dsh/v1/fetch")) == (TAVILY, YOUCOM)
    assert served_by(site, entry=TINYFISH) == TINYFISH
    assert served_by(site, entry="nothing") == "WEB_PROVIDER_CONFIGURED_MISSING"


def test_with_the_pinned_entry_off_only_a_sole_other_takes_over(site, three):
    site.switch(TAVILY, False)
    assert served_by(site) == "WEB_PROVIDER_CONFIGURED_UNAVAILABLE"
    assert all(name in site.search().text for name in (TAVILY, TINYFISH, YOUCOM))

    site.switch(YOUCOM, False)
    assert served_by(site) == TINYFISH
    site.switch(YOUCOM, True)
    assert served_by(site) == TINYFISH

    site.mutate("web", [{"op": "unset", "path": ["searchProvider"]}])
    assert served_by(site) == "WEB_PROVIDER_AMBIGUOUS"


def test_a_pin_is_never_changed_and_its_stand_in_goes_on_serving(site, three):
    site.switch(YOUCOM, False)
    pinned = site.configure("web", searchProvider=TAVILY)
    site.switch(TAVILY, False)
    assert served_by(site) == TINYFISH

    site.switch(YOUCOM, True)
    assert served_by(site) == TINYFISH
    site.switch(TAVILY, True)

    assert served_by(site) == TAVILY
    assert site.entry("web")["revision"] == pinned["revision"]


def test_an_earlier_stand_in_does_not_take_over_when_it_is_switched_on_again(site, three):
    for entry, enabled in (YOUCOM, False), (TAVILY, False), (YOUCOM, True), (TINYFISH, False), (TINYFISH, True):
        site.switch(entry, enabled)

    assert served_by(site) == YOUCOM


def test_a_stand_in_ends_with_its_pin(site, three, tavily):
    for entry, enabled in (YOUCOM, False), (TAVILY, False), (YOUCOM, True):
        site.switch(entry, enabled)
    site.add_entry(tavily, id="spare")
    assert served_by(site) == TINYFISH

    site.configure("web", searchProvider=YOUCOM, fallbacks=["spare"])
    site.switch(YOUCOM, False)

    assert served_by(site) == "spare"


def test_a_pin_that_dshweb_sets_is_in_its_own_name(site, three):
    assert site.api("GET", "entries/web/history")[0]["author"] is None


def test_the_tools_plugin_is_never_a_candidate_and_its_field_is_its_switch(site, tavily):
    entry = site.add_entry(tavily, tavily.add_key(), plugin="dsh-tavily", enabled=False)
    assert (entry["enabled"], entry["value"]["enabled"]) == (False, False)

    assert site.configure("dsh-tavily", enabled=True)["enabled"]
    assert served_by(site) == "WEB_PROVIDER_UNAVAILABLE"
    assert site.post("/gateway/tavily/search", json={"query": "q"}).status_code == 503
    assert site.mutate("web", sets(searchProvider="dsh-tavily")).status_code == 422
    assert site.switch("dsh-tavily", False)["value"]["enabled"] is False


def test_a_failing_entry_is_replaced_only_by_listed_fallbacks_in_order(site, tavily, youcom, three):
    tavily.script(*[error(500, "Broken.")] * 3)
    assert served_by(site) == "WEB_PROVIDER_ERROR"

    site.configure("web", fallbacks=[YOUCOM, TINYFISH])
    youcom.keys.clear()
    assert served_by(site) == TINYFISH
    rows = Attempt.objects.filter(call_id=Attempt.objects.latest("pk").call_id).order_by("pk")
    assert list(rows.values_list("entry", "fallback", "outcome")) == [
        (TAVILY, False, "outage"),
        (YOUCOM, True, "wrong_key"),
        (TINYFISH, True, "ok"),
    ]
    assert served_by(site, entry=TAVILY) == "WEB_PROVIDER_ERROR"  # whoever names an entry means that one
    tavily.script(error(400, "Invalid query."))
    site.configure(maxResults=3)  # which ends its being skipped as failing
    assert site.search().status_code == 400  # and a bad query is bad anywhere


def test_a_native_route_uses_the_pinned_entry_if_it_is_the_vendors_else_its_oldest_ready_one(site, tavily, youcom):
    site.add_entry(tavily)
    site.add_entry(youcom, id="no-key", apiKeyEnv="EMPTY")
    site.add_entry(youcom, youcom.add_key(), id="older")
    site.add_entry(youcom, id="newer")
    assert served_by(site, "/gateway/youcom/v1/search") == "older"

    site.configure("web", searchProvider="newer")
    assert served_by(site, "/gateway/youcom/v1/search") == "newer"


def test_a_fallback_that_stands_in_for_an_entry_that_is_off_is_marked_too(site, three):
    site.configure("web", fallbacks=[YOUCOM])
    site.switch(TAVILY, False)

    assert (served_by(site), Attempt.objects.get().fallback) == (YOUCOM, True)
