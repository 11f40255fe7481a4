"""What the gateway accepts, what it passes on, and what it keeps back."""

import logging

import pytest

from dshweb.gateway.dispatch import Gateway
from tests.support.site import Site

PAGE = "https://example.org/o"


@pytest.fixture
def nobody(site):
    with Site(site.url, None) as client:
        yield client


def test_dshwebs_own_format(site, youcom):
    site.add_entry(youcom, youcom.add_key())

    assert site.search("otters", maxResults=1).json() == {
        "sources": [
            {
                "url": "https://example.org/otters/1",
                "title": "otters: result 1",
                "snippet": "Simulated excerpt 1 about otters.",
                "publishedAt": "2026-03-02T10:00:00",
            }
        ],
        "truncated": True,
    }


def test_dshs_search_api_has_all_four_fields_and_drops_the_members_prompt(site, tavily):
    site.add_entry(tavily, tavily.add_key())

    answer = site.post("/gateway/dsh/v1/search", json={"query": "otters", "count": 1, "ori_question": "a private plan"})

    assert [list(result) for result in answer.json()["results"]] == [["url", "title", "snippet", "date"]]
    assert "private" not in str(tavily.requests[0])


@pytest.mark.parametrize("vendor", ["tavily", "tinyfish", "youcom"])
def test_fetch(site, simulate, vendor):
    simulator = simulate(vendor)
    site.add_entry(simulator, simulator.add_key())

    found, gone = (site.post("/gateway/v1/fetch", json={"url": url}) for url in (PAGE, f"{PAGE}/missing"))

    assert found.json() == {
        "url": PAGE,
        "title": "Simulated page",
        "content": f"# Simulated page\n\nThe content of {PAGE}.",
    }
    assert gone.status_code == 400


def test_unknown_fields_pass_through_and_the_token_does_not(site, nobody, tavily):
    site.add_entry(tavily, key := tavily.add_key())
    body = {"query": "otters", "a_field_of_next_year": {"x": [1]}}
    account_headers = {"X-Project-ID": "mine", "X-Tavily-Orgid": "mine", "Cookie": "a=mine"}

    answers = [
        nobody.post("/gateway/tavily/search", json=body | {"api_key": site.token}),
        nobody.post(f"/gateway/tavily/search?tavilyApiKey={site.token}", json=body),
        site.post("/gateway/tavily//search/", json=body | {"api_key": "tvly-their-own"}, headers=account_headers),
    ]

    assert [answer.status_code for answer in answers] == [200] * 3
    assert [(request.key, request.body) for request in tavily.requests] == [(key, body | {"include_usage": True})] * 3
    assert not [request for request in tavily.requests if site.token in str(request) or "mine" in str(request)]
    assert {"images", "request_id", "response_time"} < answers[0].json().keys()
    assert "usage" not in answers[0].json()
    assert site.post("/gateway/tavily/search", json=body | {"include_usage": True}).json()["usage"] == {"credits": 1}


@pytest.mark.parametrize("path", ["", "/", "/v1/search"])
def test_tinyfish_at_its_base_and_at_the_sdks_path(site, nobody, tinyfish, path):
    site.add_entry(tinyfish, tinyfish.add_key())

    answer = nobody.get(f"/gateway/tinyfish{path}", params={"query": "otters", "page": "2", "api_key": site.token})

    assert answer.json()["total_results"] == 10
    assert tinyfish.requests[0].query == {"query": "otters", "page": "2"}
    assert "X-TF-User-ID" not in answer.headers


@pytest.mark.parametrize(
    "route",
    [
        "GET /gateway/tavily/usage",
        "POST /gateway/tavily/logs",
        "POST /gateway/tavily/research",
        "GET /gateway/tinyfish/usage",
        "GET /gateway/youcom/v1/billing/account_balance",
        "GET /gateway/v1/search",
    ],
)
def test_routes_are_an_allow_list(site, tavily, tinyfish, youcom, route):
    for simulator in tavily, tinyfish, youcom:
        site.add_entry(simulator, simulator.add_key())

    assert site.request(*route.split()).status_code == 404
    assert not any(simulator.requests for simulator in (tavily, tinyfish, youcom))


def test_every_route_needs_a_token_and_a_rejected_one_is_never_logged(site, nobody, caplog):
    caplog.set_level(logging.DEBUG, "dshweb")
    presented = "sk-someones-real-deepseek-key"
    routes = [*Gateway(None).routes, ("POST", "/mcp")]

    answers = [nobody.request(method, f"/gateway{path}", headers={"x-api-key": presented}) for method, path in routes]

    assert len(routes) > 12
    assert {answer.status_code for answer in answers} == {401}
    assert presented not in caplog.text + "".join(answer.text for answer in answers)


@pytest.mark.parametrize(
    ("path", "content", "status"),
    [
        ("/v1/search", b"not json", 400),
        ("/v1/search", b"[]", 400),
        ("/v1/search", b'{"query": "  "}', 400),
        ("/v1/search", b'{"query": ["a"]}', 400),
        ("/v1/search", b'{"query": "a", "maxResults": 0}', 400),
        ("/v1/search", b'{"query": "a", "maxResults": true}', 400),
        ("/v1/search", b'{"query": "%s"}' % (b"a" * 4001), 400),
        ("/v1/search", b" " * 300_000, 413),
        ("/v1/fetch", b'{"url": "https://user:pass@example.org"}', 400),
        ("/dsh/v1/messages", b'{"messages": [{"role": "user", "content": "My private chat"}]}', 400),
        ("/dsh/v1/messages", b'{"messages": {}}', 400),
        ("/tavily/search", b'{"query": "a", "x": %s}' % (b"[" * 600 + b"]" * 600), 400),
        ("/tavily/crawl", b'{"url": "https://example.org", "limit": "5000"}', 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_before_it_costs_anything(site, tavily, path, content, status):
    site.add_entry(tavily, tavily.add_key())

    assert site.post(f"/gateway{path}", content=content).status_code == status
    assert not tavily.requests
