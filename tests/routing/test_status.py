"""Pages and alerts say who serves, and why nobody does."""

import pytest

from dshweb.alerts import incidents
from providers.simulation import SimulatedResponse
from tests.support.usage import table, text

TAVILY, TINYFISH, YOUCOM, DEEPSEEK = "web-search-tavily", "web-search-tinyfish", "youcom", "web-search-deepseek"


@pytest.fixture
def in_use(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    assert site.search().status_code == 200


@pytest.mark.parametrize("change", ["switch off", "delete"])
def test_the_fallback_that_answers_is_marked_and_guarded(site, in_use, tinyfish, youcom, change):
    for simulator in tinyfish, youcom:
        site.add_entry(simulator, simulator.add_key())
    site.configure("web", fallbacks=[YOUCOM])
    browser = site.signed_in()
    assert "searches will go to youcom." in browser.get(f"/entries/{TAVILY}/").text

    if change == "delete":
        site.api("DELETE", f"entries/{TAVILY}", {"expectedRevision": site.entry()["revision"]})
    else:
        site.switch(TAVILY, False)

    listed = text(browser.get("/entries/"))
    assert "Searches fail" not in listed
    assert "Searches go to youcom" in listed
    assert "searches will go to web-search-tinyfish." in browser.get("/entries/youcom/").text
    assert "Switch it off?" not in browser.get(f"/entries/{TINYFISH}/").text


def test_a_pinned_entry_that_is_blocked_raises_an_alert_at_once_with_its_reason(site, in_use, news):
    site.configure("web", searchProvider=TAVILY, fetchProvider=TAVILY)
    site.configure(allowCustomBaseURL=False)

    overview = text(site.signed_in().get("/"))

    assert "Nothing needs action" not in overview
    assert "allowCustomBaseURL is off. Reset the base URL, or tick “Allow a custom base URL”." in overview
    assert news() == ["Searches and fetches fail"]
    site.configure(allowCustomBaseURL=True)
    assert news() == ["Resolved: Searches and fetches fail"]


def test_switching_off_the_entry_that_fetches_raises_an_alert(site, in_use, simulate, news):
    deepseek = simulate("deepseek")
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)
    assert "fetches will fail." in site.signed_in().get(f"/entries/{TAVILY}/").text

    site.switch(TAVILY, False)

    assert news() == ["Fetches fail"]
    status = site.api("GET", "status")
    assert (status["search"]["entry"], status["fetch"]["cause"]) == (DEEPSEEK, "no_provider")


def test_a_team_that_only_searches_hears_of_fetches_once_someone_tries_one(site, simulate, news):
    deepseek = simulate("deepseek")
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)
    site.search()
    site.add_entry(simulate("tavily"), enabled=False)  # it could fetch, but nobody has relied on it
    assert news() == []

    site.post("/gateway/v1/fetch", json={"url": "https://example.org/"})

    assert news() == ["Fetches fail"]


def test_an_incident_stays_open_for_as_long_as_searches_fail(site, youcom, news):
    site.add_entry(youcom)
    assert "The pool YDC_API_KEY is empty" in news()

    site.switch(YOUCOM, False)

    assert news() == ["Resolved: The pool YDC_API_KEY is empty"]
    (alert,) = site.api("GET", "alerts")
    assert (alert["title"], alert["remedy"]) == ("Searches and fetches fail", "Switch on one of these: youcom.")


def test_neither_a_new_installation_nor_a_short_rate_limit_is_an_incident(site, tavily, news):
    site.add_entry(tavily, key := tavily.add_key(), enabled=False)
    assert news() == []
    site.switch(TAVILY, True)
    tavily.keys[key].retry_after = 45
    assert site.search().status_code == 429
    assert news() == []


def test_only_what_can_do_its_job_is_green(site, in_use):
    schema = {"title": "Brave", "type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    site.api("POST", "plugins", {"name": "brave", "schema": schema})
    site.api("POST", "entries", {"id": "valid", "plugin": "brave", "base": {"count": 1}, "enabled": True})
    site.api("POST", "entries", {"id": "invalid", "plugin": "brave", "enabled": True})
    browser = site.signed_in()
    assert "badge good" in browser.get("/entries/web/").text

    site.change_key(0, paused=True)

    for path in "/entries/", "/entries/web/", "/entries/valid/", "/entries/invalid/":
        assert "badge good" not in browser.get(path).text
    states = {entry["id"]: entry["state"] for entry in site.api("GET", "status")["entries"]}
    assert states == {"web": "unusable", TAVILY: "unusable", "valid": "settings", "invalid": "invalid"}


def test_an_entry_whose_vendor_keeps_failing_is_not_green(site, in_use, tavily):
    tavily.script(*[SimulatedResponse(500)] * 3)
    site.statuses(3)
    incidents.review()

    assert "Failing 3 of its last 4 calls failed." in text(site.signed_in().get("/entries/"))


def test_the_checklist_follows_the_present_state(site, tavily):
    def ticked():
        overview = text(browser.get("/"))
        return [f"Done {title}" in overview for title in ("Give it a key", "Test it")]

    site.add_entry(tavily)
    browser = site.signed_in()
    assert site.probe(key=tavily.add_key())["ok"]
    assert ticked() == [False, False]

    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})
    assert ticked() == [True, False]
    assert site.probe()["ok"]
    assert ticked() == [True, True]
    tavily.keys.clear()
    assert not site.probe()["ok"]
    assert ticked() == [True, False]


def test_a_search_while_the_provider_is_off_is_in_activity_the_csv_and_the_totals(site, in_use):
    site.configure("web", searchProvider=TAVILY)
    site.switch(TAVILY, False)

    assert site.search().status_code == 503

    (row,) = table(site.get("/api/v1/calls.csv?outcome=provider_off"))
    assert (row["entry"], row["credits"]) == (TAVILY, "0")
    assert "Not sent Provider off" in text(site.signed_in().get("/activity/?outcome=provider_off"))
    usage = site.api("GET", "usage")
    assert (usage["calls"], usage["failures"]) == (2, 1)


MCP_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "tavily_crawl", "arguments": {}}}


@pytest.mark.parametrize(
    ("path", "body", "counted_as"),
    [
        ("v1/search", {"query": ""}, ("search", "bad_request")),
        ("v1/search", [], ("search", "bad_request")),
        ("v1/search", {"query": "q", "entry": "=private words"}, ("search", "provider_missing")),
        ("v1/fetch", {"url": "file:///etc/passwd"}, ("fetch", "bad_request")),
        ("dsh/v1/messages", {"messages": []}, ("search", "bad_request")),
        ("youcom/v1/contents", {"urls": ["https://example.org/"]}, ("fetch", "no_provider")),
        ("tavily/crawl", {"url": "https://example.org/", "limit": -1}, ("crawl", "bad_request")),
        ("mcp", MCP_CALL, ("crawl", "bad_request")),
    ],
)
def test_every_call_with_a_good_token_is_counted_once(site, tavily, path, body, counted_as):
    site.add_entry(tavily, tavily.add_key())

    site.post(f"/gateway/{path}", json=body, headers={"Accept": "application/json, text/event-stream"})
    site.get("/gateway/harness/team")  # which is no call to a vendor

    (row,) = table(site.get("/api/v1/calls.csv"))
    assert (row["operation"], row["outcome"]) == counted_as
    assert "private" not in row["entry"]


def test_mcp_lists_no_tool_that_cannot_work(site, tavily, simulate):
    def tools():
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        answer = site.post("/gateway/mcp", json=listing, headers={"Accept": "application/json, text/event-stream"})
        return [tool["name"] for tool in answer.json()["result"]["tools"]]

    assert tools() == []
    deepseek = simulate("deepseek")
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)
    assert tools() == ["web_search"]
    site.add_entry(tavily, plugin="dsh-tavily")  # keyless mode neither maps nor crawls
    assert tools() == ["web_search", "tavily_search", "tavily_extract"]
    site.configure("dsh-tavily", baseURL="http://127.0.0.1:9")
    assert tools() == ["web_search"]
