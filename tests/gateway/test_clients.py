"""Real clients, with only an address and a token changed. Where the Connect page has a snippet, that is what runs."""

import asyncio
import json
import shlex
import subprocess

import httpx2
import pytest
import tavily as tavily_sdk
import tinyfish as tinyfish_sdk
import youdotcom
from mcp.client import Client
from mcp.client.streamable_http import streamable_http_client
from youdotcom.errors import YouError

from dshweb.usage.models import Call
from tests.support.dsh import snippet
from tests.support.needs import program

PAGE = "https://example.org/o"


@pytest.fixture
def connect_page(site):
    return site.signed_in().submit("/connect/", name="laptop", scope="search").text


def run(connect_page, name):
    names = {}
    exec(snippet(connect_page, name), names)
    return names["client"], names["found"]


def test_curl(site, tavily, connect_page):
    site.add_entry(tavily, tavily.add_key())
    arguments = shlex.split(snippet(connect_page, "curl").replace("\\\n", ""))[1:]

    output = subprocess.run([program("curl"), *arguments], capture_output=True, check=True).stdout

    assert json.loads(output)["sources"][0]["title"] == "otter diet: result 1"


def test_tavily_python(site, tavily, connect_page):
    site.add_entry(tavily, key := tavily.add_key())

    client, found = run(connect_page, "tavily")

    assert len(found["results"]) == 5
    assert client.extract([PAGE])["results"][0]["url"] == PAGE
    assert len(client.map(PAGE, limit=3)["results"]) == len(client.crawl(PAGE, limit=3)["results"]) == 3
    assert {request.key for request in tavily.requests} == {key}
    with pytest.raises(tavily_sdk.errors.BadRequestError, match="Query is too long"):
        client.search("o" * 1600)
    site.api("PATCH", "members/admin", {"dailyCredits": 1})
    with pytest.raises(tavily_sdk.errors.UsageLimitExceededError, match=r"daily search budget.*resets at"):
        client.search("otters")
    with pytest.raises(tavily_sdk.errors.InvalidAPIKeyError):
        tavily_sdk.TavilyClient("wrong", api_base_url=f"{site.url}/gateway/tavily/").search("otters")


def test_tinyfish(site, tinyfish, connect_page):
    site.add_entry(tinyfish, tinyfish.add_key())

    client, found = run(connect_page, "tinyfish")

    assert found.results[0].title == "otter diet: result 1"
    assert client.fetch.get_contents([PAGE]).results[0].url == PAGE
    site.api("PATCH", "members/admin", {"monthlyCredits": 1})
    impatient = tinyfish_sdk.TinyFish(api_key=site.token, base_url=f"{site.url}/gateway/tinyfish", max_retries=0)
    with pytest.raises(tinyfish_sdk.RateLimitError, match="monthly search budget"):
        impatient.search.query("otters")


def test_youdotcom(site, youcom, connect_page):
    site.add_entry(youcom, key := youcom.add_key())
    url = f"{site.url}/gateway/youcom"

    client, found = run(connect_page, "youcom")

    assert found.results.web[0].title == "otter diet: result 1"
    assert client.contents(urls=[PAGE], server_url=url)[0].url == PAGE
    youcom.keys[key].account.limit = 0
    refusals = [(client, 402, "Insufficient credits"), (youdotcom.You(api_key_auth="wrong"), 401, "token")]
    for refused, status, words in refusals:
        with pytest.raises(YouError, match=words) as raised:
            refused.search(query="otters", server_url=url)
        assert raised.value.status_code == status


@pytest.fixture
def mcp(connect_page):
    server = json.loads(snippet(connect_page, "mcp"))["mcpServers"]["dshweb"]

    async def use(work, mode):
        async with (
            httpx2.AsyncClient(headers=server["headers"], trust_env=False, timeout=60) as http,
            Client(streamable_http_client(server["url"], http_client=http), mode=mode) as client,
        ):
            return await work(client)

    return lambda work, mode="auto": asyncio.run(use(work, mode))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_search_and_fetch(site, youcom, mcp, mode):
    site.add_entry(youcom, youcom.add_key())

    found = mcp(lambda client: client.call_tool("web_search", {"query": "otters", "maxResults": 2}), mode)
    page = mcp(lambda client: client.call_tool("web_fetch", {"url": PAGE}), mode)
    bad = mcp(lambda client: client.call_tool("web_fetch", {"url": "file:///etc/passwd"}), mode)

    assert len(json.loads(found.content[0].text)["sources"]) == 2
    assert f"The content of {PAGE}" in json.loads(page.content[0].text)["content"]
    assert (bad.is_error, "HTTP(S)" in bad.content[0].text) == (True, True)
    assert list(Call.objects.values_list("via", flat=True)) == ["mcp"] * 3


def test_mcp_offers_tavilys_tools_only_while_their_switch_is_on(site, tavily, youcom, mcp):
    site.add_entry(youcom, youcom.add_key())
    site.add_entry(tavily, tavily.add_key(), plugin="dsh-tavily", enabled=False)
    arguments = {
        "search": {"query": "otters"},
        "extract": {"urls": [PAGE]},
        "map": {"url": PAGE},
        "crawl": {"url": PAGE},
    }

    def offered():
        return [tool.name for tool in mcp(lambda client: client.list_tools()).tools]

    async def call_all(client):
        return [(await client.call_tool(f"tavily_{name}", given)).is_error for name, given in arguments.items()]

    assert (offered(), mcp(call_all)) == (["web_search", "web_fetch"], [True] * 4)

    site.switch("dsh-tavily", True)
    assert (offered()[2:], mcp(call_all)) == ([f"tavily_{name}" for name in arguments], [False] * 4)
    assert [request.path for request in tavily.requests] == [f"/{name}" for name in arguments]
    mcp(lambda client: client.call_tool("web_search", {"query": "otters"}))
    assert youcom.answered == 1
