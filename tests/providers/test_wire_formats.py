"""Each vendor's own addresses, parameters, results and errors."""

from decimal import Decimal

import orjson
import pytest

from providers import vendors
from providers.contract import Money, Operation, VendorRequest, Verdict, read_reply
from providers.replies import Reply
from providers.results import Source, collect_results
from tests.providers.test_contract import NOW, config_of

TAVILY, TINYFISH, YOUCOM = (vendors()[name] for name in ("tavily", "tinyfish", "youcom"))


def reply(body, status=200, **headers):
    return Reply.parse(status, headers, orjson.dumps(body))


@pytest.mark.parametrize("slash", ["", "/"])
@pytest.mark.parametrize(
    ("vendor", "search", "fetch", "usage"),
    [
        (TAVILY, "https://api.tavily.com/search", "https://api.tavily.com/extract", "https://api.tavily.com/usage"),
        (
            TINYFISH,
            "https://api.search.tinyfish.ai",
            "https://api.fetch.tinyfish.ai",
            "https://api.search.tinyfish.ai/usage",
        ),
        (
            YOUCOM,
            "https://ydc-index.io/v1/search",
            "https://ydc-index.io/v1/contents",
            "https://api.you.com/v1/billing/account_balance",
        ),
    ],
)
def test_under_the_default_base_each_operation_goes_to_its_own_host(vendor, search, fetch, usage, slash):
    config = config_of(vendor, baseURL=vendor.default_base + slash)
    relayed = {
        endpoint.operation: endpoint.build_request(config, [], {}).url
        for endpoint in vendor.native_endpoints().values()
    }

    assert vendor.search(config, "q", None).url == relayed[Operation.SEARCH] == search
    assert vendor.fetch(config, "https://example.org").url == relayed[Operation.FETCH] == fetch
    assert vendor.usage(config, NOW).url == usage


def test_sources_are_safe_and_unique():
    urls = [
        "https://example.org/a?id=1",
        "https://EXAMPLE.org:443/a?utm_source=x&id=1&gclid=2#part",
        "https://example.org/a?id=2",
        "http://example.org/a?id=1",
        "https://user:secret@example.org/b",
        "javascript:alert(1)",
        "ftp://example.org/c",
        "https://[broken/",
        "",
    ]

    results = collect_results(map(Source, urls), None)

    assert [source.url for source in results.sources] == [urls[0], urls[2], urls[3]]
    assert not results.truncated


@pytest.mark.parametrize(
    ("settings", "limit", "sent", "credits"),
    [
        ({}, None, {"max_results": 5, "search_depth": "basic", "chunks_per_source": 3}, 1),
        ({"searchDepth": "ultra-fast", "maxResults": 9}, None, {"max_results": 9, "search_depth": "ultra-fast"}, 1),
        (
            {"searchDepth": "advanced", "chunksPerSource": 1},
            50,
            {"max_results": 20, "search_depth": "advanced", "chunks_per_source": 1},
            2,
        ),
    ],
)
def test_tavily_request(settings, limit, sent, credits):
    request = TAVILY.search(config_of(TAVILY, **settings), "q", limit)

    assert request.body == {"query": "q", "include_usage": True, **sent}
    assert request.credits == credits


@pytest.mark.parametrize(
    ("chunks", "kept"),
    [([240, 250], 497), ([300, 300], 300), ([500, 10], 500), ([700], 500), ([100, 100, 400], 207)],
)
def test_tavily_drops_later_chunks_whole(chunks, kept):
    content = " [...] ".join("x" * length for length in chunks)
    request = TAVILY.search(config_of(TAVILY, snippetChars=500), "q", None)

    (source,) = request.read(reply({"results": [{"url": "https://example.org", "content": content}]})).sources

    assert source.snippet == content[:kept]


def test_tavily_usage_report_adds_pay_as_you_go_and_keeps_null_unknown():
    account = {"plan_usage": 1000, "plan_limit": 1000, "paygo_usage": 20, "paygo_limit": 500}
    read = TAVILY.usage(config_of(TAVILY), NOW).read

    paid = read(reply({"key": {"usage": 7, "limit": None}, "account": account}))
    unknown = read(reply({"key": {"usage": 7}, "account": account | {"plan_limit": None}}))

    assert (paid.key_used, paid.key_limit, paid.account_used, paid.account_limit) == (7, None, 1020, 1500)
    assert unknown.account_limit is None


def test_tinyfish_parameters_blank_snippet_and_local_cut():
    config = config_of(TINYFISH, location="CN", language="zh", domainType="news", maxResults=2)
    found = [{"url": f"https://example.org/{n}", "snippet": " ", "site_name": "example.org"} for n in range(3)]

    request = TINYFISH.search(config, "水獭", None)
    results = request.read(reply({"results": found}))

    assert dict(request.query) == {"query": "水獭", "location": "CN", "language": "zh", "domain_type": "news"}
    assert ([source.snippet for source in results.sources], results.truncated) == (["example.org"] * 2, True)
    assert not TINYFISH.search(config, "q", 3).read(reply({"results": found})).truncated
    assert dict(TINYFISH.search(config_of(TINYFISH, location=""), "q", None).query) == {"query": "q"}


@pytest.mark.parametrize(("news", "paths"), [(True, ["w1", "n1", "w2"]), (False, ["w1", "w2"])])
def test_youcom_merges_news_and_keeps_page_age(news, paths):
    def items(*names):
        return [{"url": f"https://example.org/{name}", "page_age": "2026-03-02T10:00:00"} for name in names]

    request = YOUCOM.search(config_of(YOUCOM, includeNews=news, numResults=3), "q", None)
    results = request.read(reply({"results": {"web": items("w1", "w2"), "news": items("n1", "n2")}}))

    assert request.body == {"query": "q", "count": 3}
    assert [source.as_json() for source in results.sources] == [
        {"url": f"https://example.org/{path}", "publishedAt": "2026-03-02T10:00:00"} for path in paths
    ]


def failure_in(vendor, operation, answer):
    return read_reply(vendor, VendorRequest(operation, "POST", vendor.default_base, bytes), answer)


def tinyfish_error(code, **more):
    return {"error": {"code": code, "message": "why", **more}}


@pytest.mark.parametrize(
    ("vendor", "operation", "status", "body", "verdict"),
    [
        (TAVILY, "search", 433, {"detail": {"error": "why"}}, Verdict.NO_CREDIT),
        (TAVILY, "search", 403, {"detail": {"error": "why"}}, Verdict.NOT_ENTITLED),
        (TAVILY, "crawl", 403, {"detail": {"error": "why"}}, Verdict.BAD_REQUEST),
        (TAVILY, "search", 422, {"detail": [{"msg": "why", "input": {"api_key": "tvly-x"}}]}, Verdict.BAD_REQUEST),
        (TAVILY, "search", 429, {"error": {"code": "hourly_cap_reached_ip", "message": "why"}}, Verdict.NO_CREDIT),
        (TINYFISH, "search", 402, tinyfish_error("INSUFFICIENT_CREDITS"), Verdict.NO_CREDIT),
        (TINYFISH, "search", 429, tinyfish_error("RATE_LIMIT_EXCEEDED", details=[]), Verdict.RATE_LIMIT),
        (TINYFISH, "search", 404, tinyfish_error("NOT_FOUND"), Verdict.NOT_ENTITLED),
        (TINYFISH, "search", 503, tinyfish_error("SERVICE_BUSY"), Verdict.OUTAGE),
        (YOUCOM, "search", 403, {"message": "why"}, Verdict.WRONG_KEY),
        (YOUCOM, "search", 403, {"detail": "why"}, Verdict.NOT_ENTITLED),
        (YOUCOM, "usage", 403, {"message": "why"}, Verdict.NOT_ENTITLED),
        (YOUCOM, "search", 402, {"error": "payment_required", "message": "why"}, Verdict.NO_CREDIT),
        (YOUCOM, "search", 422, {"error": "why"}, Verdict.BAD_REQUEST),
        (YOUCOM, "search", 422, {"detail": [{"msg": "why"}]}, Verdict.BAD_REQUEST),
        (YOUCOM, "search", 422, {"errors": [{"title": "why"}]}, Verdict.BAD_REQUEST),
        (YOUCOM, "search", 429, {"error": "spend_cap_exceeded", "message": "why"}, Verdict.NO_CREDIT),
        (YOUCOM, "search", 500, {"detail": "why"}, Verdict.OUTAGE),
    ],
)
def test_a_failure_is_judged_by_vendor_status_and_body(vendor, operation, status, body, verdict):
    failure = failure_in(vendor, Operation(operation), reply(body, status))

    assert (failure.verdict, failure.message) == (verdict, "why")


def test_youcoms_answer_to_a_wrong_path_is_not_a_wrong_key():
    failure = failure_in(YOUCOM, Operation.SEARCH, reply({"message": "Missing Authentication Token"}, 403))

    assert failure.verdict is Verdict.NOT_VENDOR_API


@pytest.mark.parametrize(
    ("vendor", "operation", "credits", "dollars", "on_gauge"),
    [
        ("tavily", "search", 2, "0.016", 2),
        ("tavily", "crawl", 15, "0.12", 15),
        ("youcom", "search", 1, "0.005", 0.005),
        ("youcom", "search", 13, "0.017", 0.017),  # one search, and twelve pages that it read
        ("youcom", "search", 0, "0", 0),
        ("youcom", "fetch", 3, "0.003", 0.003),
        ("tinyfish", "search", 1, None, 1),
        ("tinyfish", "fetch", 3, None, 0),
        ("deepseek", "search", 1, None, 0),
    ],
)
def test_list_prices(vendor, operation, credits, dollars, on_gauge):
    meter = vendors()[vendor].meter

    assert meter.list_cost(Operation(operation), credits) == (Money(Decimal(dollars), "USD") if dollars else None)
    assert meter.amount(Operation(operation), credits) == on_gauge


@pytest.mark.parametrize(
    ("header", "seconds"), [("12", 12), ("Thu, 01 Jan 2015 00:00:00 GMT", 0), ("-3", 0), ("inf", None), ("soon", None)]
)
def test_retry_after(header, seconds):
    assert reply({}, 429, **{"retry-after": header}).retry_after == seconds


def test_half_an_emoji_spoils_only_itself():
    body = rb'["cut \ud83d", "\udc00", "whole \uD83D\uDE00", "a backslash \\ud83d"]'

    assert Reply.parse(200, {}, body).json == ["cut \ufffd", "\ufffd", "whole 😀", r"a backslash \ud83d"]
