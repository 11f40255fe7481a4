import socket
import ssl
from urllib.parse import urlsplit

import pytest
import trustme

from dshweb.server import app
from dshweb.usage.models import Call
from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.site import sets


def test_it_searches_with_the_draft_and_changes_nothing(site, tavily):
    keys = [tavily.add_key(used=1000), tavily.add_key()]
    entry = site.add_entry(tavily, *keys, enabled=False)
    before = site.entry()

    outcome = site.probe(ops=sets(searchDepth="advanced", maxResults=2), query="badgers")

    assert (outcome["ok"], outcome["mode"], outcome["credits"], len(outcome["sources"])) == (True, "pool", 2, 2)
    assert outcome["key"] == f"tvly-dev-…{keys[1][-4:]}"
    assert [attempt["outcome"] for attempt in outcome["attempts"]] == ["no_credit", "ok"]
    assert (site.entry(), site.states()) == (before, ["active", "active"])
    assert list(Call.objects.values_list("via", flat=True)) == ["probe"]

    tavily.keys[keys[0]].account.limit = 2000
    site.probe()
    site.switch(entry["id"], True)
    site.search()
    assert [request.key for request in tavily.requests][2:] == [keys[0], keys[0]]  # the rotation has not moved


def test_an_unsaved_key_is_used_but_not_stored_and_no_pool_is_made(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    unsaved = tavily.add_key()

    assert site.probe(key=f" {unsaved}\u200b\n")["ok"]
    assert site.probe(ops=sets(apiKeyEnv="DRAFTED"))["mode"] == "keyless"

    assert tavily.requests[0].key == unsaved
    assert site.entry()["secrets"] == [{"path": ["apiKey"], "set": False}]
    assert [pool["name"] for pool in site.api("GET", "pools")] == ["TAVILY_API_KEY"]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, "Unauthorized."), "wrong_key"),
        (error(432, "Over the limit."), "no_credit"),
        (error(429, "Slow down.", **{"Retry-After": "60"}), "rate_limit"),
        (SimulatedResponse(200, b"<html>"), "not_vendor_api"),
    ],
)
def test_a_failure_has_its_cause_and_remedy_and_benches_no_key(site, tavily, response, cause):
    site.add_entry(tavily, tavily.add_key())
    tavily.script(response)

    outcome = site.probe()

    assert (outcome["ok"], outcome["code"], outcome["cause"]) == (False, "WEB_PROVIDER_ERROR", cause)
    assert outcome["remedy"]
    assert site.states() == ["active"]


def test_causes_on_the_way_to_the_vendor(site, tavily, simulate, settings, monkeypatch):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    untrusted, stopped, slow = simulate("tavily", tls=context), simulate("tavily"), simulate("tavily")
    stopped.stop()
    slow.delay = 3
    settings.TRUSTED_UPSTREAMS |= {"http://localhost:1"}
    site.add_entry(tavily, tavily.add_key())

    def no_such_name(host, *args, real=socket.getaddrinfo, **kwargs):
        if host == "localhost":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    drafts = {
        "tls": sets(baseURL=untrusted.url),
        "unreachable": sets(baseURL=stopped.url),
        "timeout": sets(baseURL=slow.url, searchTimeoutMs=300),
        "dns": sets(baseURL="http://localhost:1"),
        "not_vendor_api": sets(baseURL=simulate("youcom").url),
    }

    assert [site.probe(ops=ops)["cause"] for ops in drafts.values()] == list(drafts)


def test_a_draft_cannot_send_the_pool_anywhere_else(site, tavily, simulate, settings):
    editors_own = simulate("tavily")
    settings.TRUSTED_UPSTREAMS = {tavily.url}
    site.add_entry(tavily, tavily.add_key())
    editor = site.as_new("editor")

    assert editor.probe(ops=sets(baseURL=editors_own.url))["cause"] == "blocked_address"
    assert editor.probe(ops=sets(allowCustomBaseURL=False))["cause"] == "blocked_address"
    assert not editor.configure(baseURL=editors_own.url)["available"]
    assert site.search().status_code == 503
    assert site.post("/api/v1/pools/TAVILY_API_KEY/refresh").status_code == 409
    assert not editors_own.requests
    assert not tavily.requests


def test_an_invalid_draft_is_refused_before_any_call(site, tavily):
    site.add_entry(tavily, tavily.add_key())

    answer = site.post("/api/v1/entries/web-search-tavily/probe", json={"ops": sets(maxResults=99)})

    assert (answer.status_code, list(answer.json()["error"]["fields"])) == (422, ["maxResults"])
    assert not tavily.requests


@pytest.mark.parametrize(("sent", "status"), [(b"x" * 20_000, b"413"), (b"{", b"408")], ids=["large", "slow"])
def test_its_body_has_a_small_limit_and_a_deadline(site, monkeypatch, sent, status):
    monkeypatch.setattr(app, "CONNECTION_TEST_BODY_LIMITS", (app.CONNECTION_TEST_BODY_LIMITS[0], 0.5))
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port), timeout=20) as connection:
        connection.sendall(
            b"POST /api/v1/entries/web/probe HTTP/1.1\r\nHost: x\r\nContent-Length: 900000\r\n\r\n" + sent
        )

        assert connection.recv(100).split()[1] == status
