"""A stock DSH, set up with the lines from the Connect page."""

import pytest

from dshweb.dsh.client.patches import Patch
from dshweb.usage.models import Attempt
from providers.contract import LIMITS
from tests.dsh.client.laptop import Laptop
from tests.support.dsh import Dsh, snippet
from tests.support.traffic import limited_key, numbered


@pytest.fixture
def connect_page(site):
    return site.signed_in().submit("/connect/", name="laptop", scope="search").text


@pytest.fixture
def dsh(connect_page, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (home / "cordis.patch.yml").write_text(snippet(connect_page, "dsh"))
    (home / ".env").write_text(snippet(connect_page, "env"))
    return Dsh(home)


@pytest.mark.parametrize("vendor", ["tavily", "tinyfish", "youcom"])
def test_web_search_goes_through_each_vendor_and_outlives_a_spent_key(site, simulate, dsh, vendor):
    simulator = simulate(vendor)
    first, second = simulator.add_key(), simulator.add_key()
    pool = site.add_entry(simulator, first, second)["value"]["apiKeyEnv"]
    site.api("PATCH", f"pools/{pool}", {"strategy": "primary-first"})

    assert "https://example.org/otter-diet/1" in dsh.search("otter diet")

    simulator.keys[first].account.used = simulator.allowance
    given = dsh.search("badger setts")
    assert "https://example.org/badger-setts/1" in given
    assert "Simulated excerpt 1 about badger setts." in given
    assert [request.key for request in simulator.requests] == [first, first, second]
    assert site.states(pool) == ["spent", "active"]
    assert list(Attempt.objects.order_by("pk").values_list("call__via", "outcome")) == [
        ("dsh", "ok"),
        ("dsh", "no_credit"),
        ("dsh", "ok"),
    ]


def test_four_queries_at_once_are_all_answered_through_a_key_that_allows_one_a_second(site, tavily, dsh):
    site.add_entry(tavily, limited_key(tavily, 1))

    given = dsh.use_tool("web_search", {"queries": numbered(4)})

    assert [f"https://example.org/otters-{number}/1" in given for number in range(4)] == [True] * 4
    assert tavily.too_fast > 0


def test_the_model_is_told_why_a_search_was_refused(site, tavily, dsh):
    site.add_entry(tavily, tavily.add_key())
    site.api("PATCH", "members/admin", {"dailyCredits": 0})

    assert "Your daily search budget has run out" in dsh.search()


def test_its_search_api_searches_and_fetches(site, youcom, dsh, connect_page):
    site.add_entry(youcom, youcom.add_key())
    (dsh.home / "cordis.patch.yml").write_text(snippet(connect_page, "dsh-api"))

    assert "Simulated excerpt 1 about otter diet." in dsh.search("otter diet")
    assert "The content of https://example.org/o" in dsh.use_tool("web_fetch", {"url": "https://example.org/o"})
    assert [request.path for request in youcom.requests] == ["/v1/search", "/v1/contents"]


def test_it_calls_tavily_extract_over_mcp(site, tavily, dsh, connect_page):
    site.add_entry(tavily, tavily.add_key(), plugin="dsh-tavily")
    (dsh.home / "cordis.patch.yml").write_text(snippet(connect_page, "dsh-mcp"))

    given = dsh.use_tool("mcp__dshweb__tavily_extract", {"urls": ["https://example.org/o"]})

    assert "The content of https://example.org/o" in given
    assert "web_search" in dsh.offered


def test_the_search_api_snippet_pairs_each_address_with_the_token_in_every_spelling(site, connect_page):
    """DSH 0.2.2 reads only the prefixed names. An address without its key name would be sent the member's own key."""
    config = Patch("snippet", snippet(connect_page, "dsh-api")).rows[1]["config"]

    for address, key in (
        ("baseURL", "apiKeyEnv"),
        ("searchBaseURL", "searchApiKeyEnv"),
        ("fetchBaseURL", "fetchApiKeyEnv"),
    ):
        assert (config.get(address), config.get(key)) == (f"{site.url}/gateway/dsh/v1", "DSHWEB_TOKEN")


def test_both_mcp_rows_wait_longer_than_the_gateway_does_and_dsh_obeys_that_field(
    site, tavily, dsh, connect_page, tmp_path
):
    site.add_entry(tavily, tavily.add_key())
    site.add_entry(tavily, plugin="dsh-tavily")
    laptop, pasted = Laptop(tmp_path / "connected", site), snippet(connect_page, "dsh-mcp")
    laptop.connect()
    longest_ms = 1000 * max(limits.seconds for limits in LIMITS.values())

    timeout = laptop.config("mcp-dshweb").get("toolCallTimeoutMs", 60_000)
    assert timeout > longest_ms
    assert Patch("snippet", pasted).rows[0]["insert"][0]["config"] == laptop.config("mcp-dshweb")

    tavily.delay = 20
    (dsh.home / "cordis.patch.yml").write_text(pasted.replace(f": {timeout}", ": 2000"))
    assert "timed out" in dsh.use_tool("mcp__dshweb__tavily_crawl", {"url": "https://example.org/o"})
