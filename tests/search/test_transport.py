"""Replies that are slow, broken or not the vendor's at all; callers that hang up; and the queue."""

import gzip
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dshweb.usage.models import Attempt
from providers.simulation import SimulatedResponse
from tests.support.needs import eventually
from tests.support.traffic import held, in_flight


def dripping():
    while True:
        yield b" "
        time.sleep(0.05)


GZIP = {"Content-Encoding": "gzip"}
ODD_REPLIES = {
    "html": (SimulatedResponse(200, b"<html>Sign in to the Wi-Fi</html>"), "not_vendor_api", 0),
    "proxy's 401": (SimulatedResponse(401, b"<html>Denied</html>"), "not_vendor_api", 0),
    "empty": (SimulatedResponse(200, b""), "not_vendor_api", 0),
    "wrong shape": (SimulatedResponse(200, {"results": {"web": []}}), "not_vendor_api", 0),
    "deeply nested": (SimulatedResponse(400, b"[" * 1000 + b"]" * 1000), "not_vendor_api", 0),
    "deep error": (SimulatedResponse(500, b'{"error":' * 1000 + b"1" + b"}" * 1000), "outage", 0),
    "cut short": (SimulatedResponse(200, headers={"Content-Length": "500"}, chunks=[b'{"results": [']), "dropped", 1),
    "dropped": (SimulatedResponse(0), "dropped", 1),
    "endless": (SimulatedResponse(200, chunks=itertools.repeat(b" " * 65536)), "too_large", 1),
    "a byte too long": (SimulatedResponse(200, b'{"results": []}'.ljust(2**20 + 1)), "too_large", 1),
    "zip bomb": (SimulatedResponse(200, gzip.compress(b" " * 50_000_000), GZIP), "too_large", 1),
    "zipped twice": (SimulatedResponse(200, b"x", {"Content-Encoding": "gzip, gzip"}), "not_vendor_api", 0),
    "bad zip": (SimulatedResponse(200, b"not gzip", GZIP), "dropped", 1),
    "dripping": (SimulatedResponse(200, chunks=dripping()), "timeout", 1),
}


@pytest.mark.parametrize(("response", "cause", "billed"), ODD_REPLIES.values(), ids=ODD_REPLIES)
def test_an_odd_reply_is_a_clear_error_that_blames_no_key_and_is_not_sent_again(site, tavily, response, cause, billed):
    budget = 1500 if cause == "timeout" else 30_000
    site.add_entry(tavily, tavily.add_key(), tavily.add_key(), maxRetries=2, searchTimeoutMs=budget)
    tavily.script(response)

    answer = site.search()

    assert (answer.status_code, answer.headers["X-Dshweb-Cause"]) == (504 if cause == "timeout" else 502, cause)
    assert (len(tavily.requests), site.states()) == (1, ["active", "active"])
    charged = billed if cause == "too_large" else 0  # the others are the vendor's fault
    assert list(Attempt.objects.values_list("outcome", "credits", "uncharged")) == [(cause, charged, billed - charged)]
    assert site.api("GET", "me")["creditsToday"] == charged
    assert sum(key["used"] for key in site.pool()["keys"]) == billed


def test_a_reply_at_the_limit_or_compressed_is_read(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    tavily.script(
        SimulatedResponse(200, b'{"results": []}'.ljust(2**20)),
        SimulatedResponse(200, gzip.compress(b'{"results": []}'), GZIP),
    )

    assert [site.search().json() for _ in range(2)] == [{"sources": [], "truncated": False}] * 2


def test_a_get_that_is_dropped_on_a_kept_connection_arrives_once(site, tinyfish):
    site.add_entry(tinyfish, tinyfish.add_key())
    assert site.statuses(1) == [200]
    tinyfish.script(SimulatedResponse(0))

    assert site.statuses(1) == [502]
    assert len(tinyfish.requests) == 2


def test_a_redirect_is_not_followed(site, tavily, simulate):
    elsewhere = simulate("tavily")
    site.add_entry(tavily, tavily.add_key())
    tavily.script(SimulatedResponse(307, headers={"Location": f"{elsewhere.url}/search"}))

    assert site.search().headers["X-Dshweb-Cause"] == "not_vendor_api"
    assert not elsewhere.requests


def test_a_query_stays_text_and_a_path_prefix_is_kept(site, tinyfish):
    tinyfish.prefix = "/mount/point"
    site.add_entry(tinyfish, tinyfish.add_key(), baseURL=f"{tinyfish.url}/mount/point/")
    query = 'a&location=RU#水獭 "+%41\r\nX-Injected: 1'

    assert site.search(query).status_code == 200
    assert tinyfish.requests[0].query == {"query": query, "location": "US", "domain_type": "web"}


TOOL_CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "web_search", "arguments": {"query": "q"}},
}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/gateway/v1/search", {"query": "q"}),
        ("/gateway/mcp", TOOL_CALL),
        ("/api/v1/entries/web-search-tavily/probe", {}),
    ],
)
def test_a_caller_that_hangs_up_cancels_its_call(site, tavily, path, body):
    site.add_entry(tavily, tavily.add_key(), searchTimeoutMs=300_000)
    vendor_hung_up_on = threading.Event()

    def watched():
        try:
            yield from dripping()
        finally:
            vendor_hung_up_on.set()

    tavily.script(SimulatedResponse(200, chunks=watched()))
    with in_flight(site, path, body):
        eventually(lambda: tavily.requests)

    assert vendor_hung_up_on.wait(20)
    eventually(lambda: list(Attempt.objects.values_list("outcome", "credits")) == [("aborted", 1)])


def test_the_queue_is_bounded_shared_with_probes_and_forgets_those_who_leave(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.configure("web", maxActive=1, maxWaiting=1)
    release = threading.Event()
    tavily.script(held(release))

    async def inside(engine):
        return sum(queue.active + queue.waiting for queue in engine.entry_caller.queues.values())

    with ThreadPoolExecutor() as threads:
        active = threads.submit(site.search)
        eventually(lambda: tavily.requests)
        with in_flight(site, "/gateway/v1/search", {"query": "leaves"}):
            eventually(lambda: site.run(inside) == 2)
            turned_away = site.search()
            assert (turned_away.status_code, turned_away.headers["Retry-After"]) == (429, "1")
            assert site.probe()["cause"] == "busy"
        eventually(lambda: site.run(inside) == 1)

        site.configure(searchTimeoutMs=200)
        assert "Too many calls are waiting" in site.search().text
        site.configure(searchTimeoutMs=30_000)
        waiting = threads.submit(site.search, "waits")
        eventually(lambda: site.run(inside) == 2)
        release.set()

        assert [active.result().status_code, waiting.result().status_code] == [200, 200]
    assert [request.body["query"] for request in tavily.requests] == ["otter diet", "waits"]
