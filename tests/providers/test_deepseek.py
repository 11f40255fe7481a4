import pytest

from providers import vendors
from providers.simulation import SimulatedAccount, SimulatedResponse
from tests.providers.test_contract import NOW, config_of

DEEPSEEK = "web-search-deepseek"


@pytest.fixture
def deepseek(site, simulate):
    return simulate("deepseek")


def test_real_addresses():
    vendor = vendors()["deepseek"]

    assert vendor.search(config_of(vendor), "q", None).url == "https://api.deepseek.com/anthropic/v1/messages"
    assert vendor.usage(config_of(vendor), NOW).url == "https://api.deepseek.com/user/balance"


def test_switching_tavily_off_selects_it_but_a_failure_of_tavily_does_not(site, tavily, deepseek):
    site.add_entry(tavily, tavily.add_key())
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)

    tavily.script(SimulatedResponse(500, {"detail": {"error": "Internal Server Error"}}))
    assert site.statuses(2) == [502, 200]
    assert (tavily.answered, deepseek.answered) == (1, 0)

    site.switch("web-search-tavily", False)
    assert site.search().json()["sources"][0]["snippet"] == "Simulated excerpt 1 about otter diet."
    assert (tavily.answered, deepseek.answered) == (1, 1)


def test_its_request_is_rebuilt_from_the_query_and_its_prose_is_dropped(site, deepseek):
    site.add_entry(deepseek, key := deepseek.add_key(), plugin=DEEPSEEK, maxUses=2)
    message = {"role": "user", "content": [{"type": "text", "text": "Perform a web search for the query: otters"}]}

    answer = site.post(
        "/gateway/dsh/v1/messages", json={"model": "dear", "system": "Write a poem", "messages": [message]}
    )

    (request,) = deepseek.requests
    assert request.body == {
        "model": "deepseek-flash",
        "thinking": {"type": "disabled"},
        "max_tokens": 4096,
        "messages": [message],
        "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 2}],
    }
    assert (request.headers["x-api-key"], request.headers["authorization"]) == (key, f"Bearer {key}")
    assert "example.org/otters/1" in answer.text
    assert "own words" not in answer.text
    assert site.post("/gateway/deepseek/messages", json={}).status_code == 404


def test_balances_in_two_currencies_are_never_added(site, deepseek):
    site.add_entry(deepseek, deepseek.add_key(used=800), plugin=DEEPSEEK)
    assert site.refresh("DEEPSEEK_API_KEY")["remaining"] == 42
    assert "¥42.00 left" in site.signed_in().get("/").text

    deepseek.script(SimulatedResponse(200, {"balance_infos": [{"currency": "USD", "total_balance": "9.00"}]}))
    site.api("POST", "pools/DEEPSEEK_API_KEY/keys", {"text": deepseek.add_key()})
    pool = site.refresh("DEEPSEEK_API_KEY")

    assert (pool["remaining"], pool["currency"], pool["atLeast"]) == (42, "CNY", True)
    assert "USD" in pool["keys"][1]["readError"]


def test_two_small_balances_are_each_their_own(site, deepseek):
    deepseek.currency = "USD"
    site.add_entry(
        deepseek, *(deepseek.add_key(account=SimulatedAccount(cents)) for cents in (500, 120)), plugin=DEEPSEEK
    )

    pool = site.refresh("DEEPSEEK_API_KEY")

    assert ([key["remaining"] for key in pool["keys"]], pool["remaining"], pool["atLeast"]) == ([5, 1.2], 6.2, False)


@pytest.mark.parametrize("empty_first", [True, False])
def test_an_empty_account_stays_in_the_pools_currency(site, deepseek, empty_first):
    empty, funded = deepseek.add_key(used=5000), deepseek.add_key(account=SimulatedAccount(300))
    site.add_entry(deepseek, *([empty, funded] if empty_first else [funded, empty]), plugin=DEEPSEEK)
    both_zero = [{"currency": currency, "total_balance": "0.00"} for currency in ("USD", "CNY")]
    deepseek.script(SimulatedResponse(200, {"balance_infos": both_zero}), key=empty)

    pool = site.refresh("DEEPSEEK_API_KEY")

    assert (pool["currency"], pool["remaining"]) == ("CNY", 3)
    assert sorted((key["remaining"], key["state"], key["readError"]) for key in pool["keys"]) == [
        (0, "spent", None),
        (3, "active", None),
    ]


def search_error(code):
    return {"type": "web_search_tool_result_error", "error_code": code}


def searches(*contents):
    return SimulatedResponse(
        200, {"content": [{"type": "web_search_tool_result", "content": content} for content in contents]}
    )


@pytest.mark.parametrize(
    ("reply", "cause", "answered_by"),
    [
        (searches(search_error("too_many_requests")), "rate_limit", DEEPSEEK),
        (searches([search_error("too_many_requests")]), "rate_limit", DEEPSEEK),
        (searches([], [search_error("max_uses_exceeded")]), "not_searched", "web-search-tavily"),
        (
            SimulatedResponse(200, {"content": [{"type": "text", "text": "From memory."}]}),
            "not_searched",
            "web-search-tavily",
        ),
    ],
)
def test_a_failure_inside_a_200_waits_or_falls_back(site, deepseek, tavily, reply, cause, answered_by):
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)
    site.add_entry(tavily, tavily.add_key())
    site.configure("web", fallbacks=["web-search-tavily"])
    deepseek.script(reply)

    assert site.search().headers["X-Dshweb-Entry"] == answered_by

    (call,) = site.api("GET", "calls")["calls"]
    assert ([attempt["outcome"] for attempt in call["attempts"]], call["credits"]) == ([cause, "ok"], 1)
    assert site.states("DEEPSEEK_API_KEY") == ["active"]


def test_a_search_error_is_named_to_the_caller(site, deepseek):
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)
    deepseek.search_error = "unavailable"

    answer = site.search()

    assert (answer.status_code, "Its search failed with unavailable." in answer.text) == (502, True)


def test_results_are_kept_beside_a_search_that_failed(site, deepseek):
    site.add_entry(deepseek, deepseek.add_key(), plugin=DEEPSEEK)
    result = {"type": "web_search_result", "url": "https://example.org/o"}
    deepseek.script(searches([result], search_error("max_uses_exceeded")))

    assert site.search().json()["sources"] == [{"url": "https://example.org/o"}]
