"""Every call, in every format and however it ends, is one record in the ledger."""

import asyncio

import pytest

from dshweb.core.causes import CallError
from dshweb.core.outbound.large_replies import Lease
from dshweb.search.call_requests import SearchRequest
from dshweb.search.engine import CallOptions, CallRun
from dshweb.team import tokens
from dshweb.usage import rollups
from dshweb.usage.models import Attempt, Call
from providers.contract import Operation
from providers.simulation import SimulatedResponse
from tests.support.usage import table, write

PROMPT = {"messages": [{"role": "user", "content": "Perform a web search for the query: otters"}]}
MCP_HEADERS = {"Accept": "application/json, text/event-stream"}


def tool_call(name, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def totals(site):
    usage = site.api("GET", "usage")
    return usage["calls"], usage["failures"], usage["credits"]


@pytest.mark.parametrize(
    ("path", "body", "via"),
    [
        ("v1/search", {"query": "otters"}, "v1"),
        ("dsh/v1/messages", PROMPT, "dsh"),
        ("tavily/search", {"query": "otters"}, "tavily"),
        ("mcp", tool_call("web_search", query="otters"), "mcp"),
        ("mcp", tool_call("tavily_search", query="otters"), "mcp"),
    ],
)
def test_a_call_with_two_attempts_is_one_call_that_names_its_token(site, tavily, path, body, via):
    site.add_entry(tavily, "tvly-dev-" + "0" * 32, tavily.add_key())
    site.add_entry(tavily, plugin="dsh-tavily")

    assert site.post(f"/gateway/{path}", json=body, headers=MCP_HEADERS).status_code == 200

    [call] = site.api("GET", "calls")["calls"]
    [token] = site.api("GET", "tokens")
    assert (call["outcome"], call["token"], call["tokenId"]) == ("ok", "test", token["id"])
    assert [(attempt["via"], attempt["outcome"]) for attempt in call["attempts"]] == [(via, "wrong_key"), (via, "ok")]
    assert totals(site) == (1, 0, 1)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("v1/search", {"query": "otters"}, "no_provider"),
        ("v1/search", {"query": 7}, "bad_request"),
        ("v1/fetch", [], "bad_request"),
        ("tavily/search", {"query": "otters"}, "no_provider"),
        ("mcp", tool_call("tavily_search", query="otters"), "bad_request"),
        ("mcp", tool_call("no_such_tool"), "bad_request"),
    ],
)
def test_a_call_with_no_attempt_is_counted_listed_and_exported_once(site, path, body, cause):
    site.post(f"/gateway/{path}", json=body, headers=MCP_HEADERS)

    assert (Call.objects.get().outcome, Attempt.objects.count()) == (cause, 0)
    assert totals(site) == (1, 1, 0)
    for query in "", "outcome=failed", f"outcome={cause}", f"outcome={cause}&member=admin":
        [call] = site.api("GET", f"calls?{query}")["calls"]
        assert [(attempt["member"], attempt["key"]) for attempt in call["attempts"]] == [("admin", None)]
        assert [row["outcome"] for row in table(site.get(f"/api/v1/calls.csv?{query}"))] == [cause]
    assert site.api("GET", "calls?outcome=ok")["calls"] == []


def test_a_call_with_two_answers_is_counted_once_and_both_are_charged(site, admin):
    write(admin, after=write(admin))
    assert totals(site) == (1, 0, 2)
    write(admin, "outage")
    rollups.roll_up()
    assert totals(site) == (2, 1, 2)


def test_a_call_keeps_the_name_of_a_token_that_is_revoked(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    laptop = site.api("POST", "tokens", {"name": "laptop"})
    site.post("/gateway/v1/search", json={"query": "otters"}, headers={"X-API-Key": laptop["token"]})
    site.api("DELETE", f"tokens/{laptop['id']}")

    assert [call["token"] for call in site.api("GET", "calls")["calls"]] == ["laptop"]
    assert "laptop" in site.signed_in().get("/activity/").text


@pytest.mark.parametrize("retried", [False, True])
def test_a_call_that_is_cut_off_at_any_step_ends_once_and_leaves_nothing_reserved(site, tavily, retried):
    site.add_entry(tavily, tavily.add_key(), maxRetries=1)

    async def search(engine, caller):
        run = CallRun(engine, caller, Operation.SEARCH, CallOptions(Lease(engine.entry_caller.large_replies), True))
        await run.run(lambda: SearchRequest("otters"))

    async def cut_off_ever_later(engine):
        caller = await engine.configs.authenticate(tokens.digest(site.token), "v1")
        for started in range(1, 1000):
            tavily.script(*[SimulatedResponse(503, b"", {"Retry-After": "0"})] * retried)
            task = asyncio.create_task(search(engine, caller))
            await asyncio.sleep(0 if started == 1 else 0.0005 * 1.3**started)
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and not isinstance(task.exception(), CallError):
                return started
        raise AssertionError("no call was answered")

    started = site.run(cut_off_ever_later)

    outcomes = list(Call.objects.order_by("pk").values_list("outcome", flat=True))
    assert len(outcomes) == started
    assert (outcomes[0], outcomes[-1]) == ("aborted", "ok")
    assert "pending" not in [*outcomes, *Attempt.objects.values_list("outcome", flat=True)]
    assert Attempt.objects.earliest("pk").credits == 0, "the first was reserved, but never sent"
    assert site.api("GET", "me")["creditsToday"] == sum(Attempt.objects.values_list("credits", flat=True))


def test_a_tool_call_gets_the_same_reply_from_the_gateway_as_from_the_mcp_library(site, tavily, monkeypatch):
    site.add_entry(tavily, tavily.add_key())
    calls = tool_call("web_search", query="otters"), tool_call("web_search", query=""), tool_call("unknown")

    def replies():
        return [site.post("/gateway/mcp", json=call, headers=MCP_HEADERS).json() for call in calls]

    from_gateway = replies()
    monkeypatch.setattr("dshweb.gateway.mcp_calls.parse_plain_call", lambda scope, message: None)

    assert replies() == from_gateway
    assert from_gateway[0]["result"]["_meta"] == {"dshweb/entry": "web-search-tavily"}
