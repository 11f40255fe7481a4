"""A failure's cause and remedy fit the way its entry is set up."""

import pytest

from dshweb.core.causes import ADVICE
from dshweb.entries import loading
from dshweb.routing import remedies
from providers.simulation import SimulatedResponse


def test_an_error_page_at_a_custom_base_url_is_not_called_the_vendors_outage(site, tavily):
    site.add_entry(tavily, tavily.add_key(), maxRetries=0)
    tavily.script(SimulatedResponse(503, b"<html>No healthy upstream</html>"))

    outcome = site.probe()

    assert outcome["cause"] == "not_vendor_api"
    assert "base URL" in outcome["remedy"]


@pytest.mark.parametrize("vendor_id", ["tavily", "tinyfish", "deepseek"])
@pytest.mark.parametrize("body", [{"detail": "Not authenticated"}, {"error": "invalid_token"}, {"message": "Sign in"}])
def test_another_services_401_blames_no_key(site, simulate, vendor_id, body):
    simulator = simulate(vendor_id)
    entry = site.add_entry(simulator, simulator.add_key(), plugin=f"web-search-{vendor_id}")
    simulator.script(SimulatedResponse(401, body))

    assert site.search().headers["x-dshweb-cause"] == "not_vendor_api"
    assert site.states(entry["value"]["apiKeyEnv"]) == ["active"]


def test_a_401_that_could_be_anyones_points_at_the_base_url_too(site, youcom):
    site.add_entry(youcom, youcom.add_key())
    youcom.script(SimulatedResponse(401, {"detail": "Not authenticated"}))

    assert "base URL" in site.probe("youcom")["remedy"]


@pytest.mark.parametrize("cause", ADVICE)
def test_no_remedy_names_a_setting_that_an_entry_has_left_alone_or_lacks(site, cause):
    site.api("POST", "entries", {"id": "youcom", "plugin": "youcom", "base": {"apiKey": "ydc-sk-" + "7f3a" * 8}})

    remedy = remedies.remedy_for(cause, loading.get_snapshot("youcom"))

    assert not any(words in remedy for words in ("base URL", "more time", "fallback", "HTTPS_PROXY"))


def test_the_remedy_for_no_credit_follows_where_the_key_comes_from(site, tavily, youcom):
    site.add_entry(tavily)
    site.add_entry(youcom, youcom.add_key(used=10_000))
    tavily.keyless.pay(100)

    assert "Add a key to the pool TAVILY_API_KEY" in site.probe()["remedy"]
    assert "reset" not in site.search(entry="youcom").text


def test_the_remedy_for_no_key_tells_an_empty_pool_from_a_paused_one(site, youcom):
    site.add_entry(youcom)
    assert "esume" not in site.search().text

    site.api("POST", "pools/YDC_API_KEY/keys", {"text": youcom.add_key()})
    site.change_key(0, "YDC_API_KEY", paused=True)
    assert "Resume a key" in site.search().text
