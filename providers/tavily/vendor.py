"""Tavily: search, extract, map and crawl, paid in monthly credits."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import partial

import orjson

from providers.contract import (
    USUAL_VERDICTS,
    Meter,
    Money,
    NativeEndpoint,
    Operation,
    QueryParams,
    RateLimit,
    Vendor,
    VendorConfig,
    VendorFailure,
    VendorRequest,
    VendorTool,
    Verdict,
    limits_for_pages,
)
from providers.replies import BadRequestError, Json, Reply, count_urls, dig, error_text, number, objects, required, text
from providers.results import FetchedPage, SearchResults, Source, UsageReport, collect_results
from providers.secret import Secret
from providers.tavily import prices, tools

_CREDIT_PRICE = Money(Decimal("0.008"), "USD")  # the pay-as-you-go price
_QUERY_TOO_LONG = re.compile(r"Query is too long\D*([1-9]\d{0,5})")
_CHUNK_BREAK = " [...] "
# For the connection test of a `dsh-tavily` entry, which has no search settings of its own.
_SEARCH_DEFAULTS: Json = {"maxResults": 5, "searchDepth": "basic", "chunksPerSource": 3, "snippetChars": 1600}
_VERDICTS = USUAL_VERDICTS | {403: Verdict.NOT_ENTITLED, 432: Verdict.NO_CREDIT, 433: Verdict.NO_CREDIT}


class Tavily(Vendor):
    id = "tavily"
    name = "Tavily"
    default_base = "https://api.tavily.com"
    key_prefix = "tvly-"
    key_variables = ("TAVILY_API_KEY", "TAVILY_API_KEYS")
    client_key_fields = ("tavilyApiKey",)
    keys_page = "https://app.tavily.com"
    meter = Meter(
        "credits", "month", max_checks=10, per_seconds=600, list_prices=dict.fromkeys(Operation, _CREDIT_PRICE)
    )
    keyless = frozenset({Operation.SEARCH, Operation.FETCH})
    max_query_length = 1500
    rate_limits = {Operation.SEARCH: [RateLimit(100, 60), RateLimit(1000, 60)], Operation.CRAWL: [RateLimit(100, 60)]}

    def headers(self, key: Secret | None) -> dict[str, str]:
        return super().headers(key) if key else {"X-Tavily-Access-Mode": "keyless"}

    def search(self, config: VendorConfig, query: str, limit: int | None) -> VendorRequest[SearchResults]:
        config = _SEARCH_DEFAULTS | dict(config)
        count = min(limit or config["maxResults"], 20)
        body = {"query": query, "max_results": count, "search_depth": config["searchDepth"], "include_usage": True}
        if config["searchDepth"] != "ultra-fast":
            body["chunks_per_source"] = config["chunksPerSource"]

        def read(reply: Reply) -> SearchResults:
            sources = (_source(item, config["snippetChars"]) for item in objects(dig(reply.json, "results")))
            return collect_results(sources, count, text(reply.json.get("answer")))

        credits = prices.search(body)
        read_cost = partial(prices.reported, otherwise=credits)
        url = self.url_for(config, "/search")
        return VendorRequest(Operation.SEARCH, "POST", url, read, body=body, credits=credits, read_cost=read_cost)

    def fetch(self, config: VendorConfig, url: str) -> VendorRequest[FetchedPage]:
        def read(reply: Reply) -> FetchedPage:
            for item in objects(dig(reply.json, "results")):
                return FetchedPage(url, text(item.get("raw_content")), text(item.get("title")))
            raise BadRequestError(error_text(reply.json.get("failed_results")) or "The page could not be read.")

        body = {"urls": [url], "include_usage": True}
        read_cost = partial(_cost_of_pages, prices.extract, body)
        return VendorRequest(
            Operation.FETCH, "POST", self.url_for(config, "/extract"), read, body=body, read_cost=read_cost
        )

    def usage(self, config: VendorConfig, now: datetime) -> VendorRequest[UsageReport]:
        return VendorRequest(Operation.USAGE, "GET", self.url_for(config, "/usage"), _read_usage, credits=0)

    def classify_reply(self, operation: Operation, reply: Reply) -> VendorFailure | None:
        verdict = _verdict(operation, reply) if reply.is_client_error else None
        if verdict is None:
            return None
        # A 402 is an account that is disabled over an unpaid bill, while its usage report still shows credit.
        failure = VendorFailure.from_reply(verdict, reply, refusal_shows_in_usage=reply.status != 402)
        if too_long := _QUERY_TOO_LONG.search(failure.message):  # the limit has changed before, so believe the reply
            return replace(failure, max_query_length=int(too_long[1]))
        keyless_wait = number(dig(reply.json, "error", "retry_after_seconds"))
        return replace(failure, retry_after=keyless_wait) if keyless_wait else failure

    def format_error(self, status: int, code: str, message: str) -> tuple[int, Json]:
        return (432 if status == 402 else status), {"detail": {"error": message, "code": code}}

    def native_endpoints(self) -> Mapping[tuple[str, str], NativeEndpoint]:
        return {
            ("POST", "/search"): NativeEndpoint(Operation.SEARCH, self._relay_search),
            ("POST", "/extract"): self._priced_by_page(Operation.FETCH, "/extract", prices.extract, count_urls),
            ("POST", "/map"): self._priced_by_page(Operation.MAP, "/map", prices.site_map, prices.page_limit),
            ("POST", "/crawl"): self._priced_by_page(Operation.CRAWL, "/crawl", prices.crawl, prices.page_limit),
        }

    def holds_results(self, reply: Reply) -> bool:
        return super().holds_results(reply) and not reply.json.get("failed_results")

    def tools(self) -> Mapping[str, VendorTool]:
        native_endpoints = self.native_endpoints()
        return {
            f"tavily_{name}": VendorTool(description, arguments, native_endpoints["POST", f"/{name}"])
            for name, (description, arguments) in tools.DEFINITIONS.items()
        }

    def _relay_search(self, config: VendorConfig, query: QueryParams, body: Json) -> VendorRequest[bytes]:
        def read_cost(reply: Reply) -> int:
            return prices.reported(reply, prices.search(body, dig(reply.json, "auto_parameters", "search_depth")))

        request = _relay_request(
            Operation.SEARCH, self.url_for(config, "/search"), body, prices.search(body), read_cost
        )
        request.custom_limits = limits_for_pages(bool(body.get("include_raw_content")))
        return request

    def _priced_by_page(
        self, operation: Operation, path: str, price: Callable[[Json, int], int], max_pages: Callable[[Json], int]
    ) -> NativeEndpoint:
        def build_request(config: VendorConfig, query: QueryParams, body: Json) -> VendorRequest[bytes]:
            read_cost = partial(_cost_of_pages, price, body)
            return _relay_request(operation, self.url_for(config, path), body, price(body, max_pages(body)), read_cost)

        return NativeEndpoint(operation, build_request)


def _verdict(operation: Operation, reply: Reply) -> Verdict | None:
    if "cap_reached" in text(dig(reply.json, "error", "code")):  # the keyless allowance is used up
        return Verdict.NO_CREDIT
    detail = dig(reply.json, "detail")  # Tavily puts an object or a list there, and many other services a sentence
    if not (text(dig(detail, "error")) or (reply.status == 422 and isinstance(detail, list))):
        return None
    if reply.status == 403 and operation in (Operation.MAP, Operation.CRAWL):  # an unsupported site
        return Verdict.BAD_REQUEST
    return _VERDICTS.get(reply.status)


def _relay_request(
    operation: Operation, url: str, body: Json, credits: int, read_cost: Callable[[Reply], int]
) -> VendorRequest[bytes]:
    """Always ask what the request cost, but show that only to a client that asked too."""

    def read(reply: Reply) -> bytes:
        required(dig(reply.json, "results"), list)
        if body.get("include_usage"):
            return reply.body
        return orjson.dumps({name: value for name, value in reply.json.items() if name != "usage"})

    return VendorRequest(
        operation, "POST", url, read, body=body | {"include_usage": True}, credits=credits, read_cost=read_cost
    )


def _source(item: Json, snippet_chars: int) -> Source:
    snippet = text(item.get("content"))
    if len(snippet) > snippet_chars:  # drop whole chunks, and cut only a first chunk that is itself too long
        last_break = snippet.rfind(_CHUNK_BREAK, 0, snippet_chars + len(_CHUNK_BREAK))
        snippet = snippet[: last_break if last_break > 0 else snippet_chars]
    return Source(text(item.get("url")), text(item.get("title")), snippet, text(item.get("published_date")))


def _cost_of_pages(price: Callable[[Json, int], int], body: Json, reply: Reply) -> int:
    return prices.reported(reply, price(body, len(required(dig(reply.json, "results"), list))))


def _read_usage(reply: Reply) -> UsageReport:
    key, account = required(dig(reply.json, "key"), dict), required(dig(reply.json, "account"), dict)
    plan_used, plan_limit = number(account.get("plan_usage")), number(account.get("plan_limit"))
    return UsageReport(
        key_used=number(key.get("usage")) or 0,
        key_limit=number(key.get("limit")),
        account_used=None if plan_used is None else plan_used + (number(account.get("paygo_usage")) or 0),
        account_limit=None if plan_limit is None else plan_limit + (number(account.get("paygo_limit")) or 0),
    )


VENDOR = Tavily()
