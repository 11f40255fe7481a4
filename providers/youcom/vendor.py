"""You.com: search and contents, paid from a prepaid balance that another host reports."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import zip_longest
from typing import Literal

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
    Verdict,
    limits_for_pages,
)
from providers.replies import (
    BadRequestError,
    Json,
    MalformedReplyError,
    Reply,
    count_urls,
    dig,
    error_text,
    objects,
    required,
    required_number,
    text,
)
from providers.results import FetchedPage, SearchResults, Source, UsageReport, collect_results

_BILLING_HOST = "https://api.you.com"
_BALANCE_PATH = "/v1/billing/account_balance"
_SECTIONS = ("web", "news")
_LIST_PRICES = {Operation.SEARCH: Money(Decimal("0.005"), "USD"), Operation.FETCH: Money(Decimal("0.001"), "USD")}
_VERDICTS = USUAL_VERDICTS | {403: Verdict.NOT_ENTITLED}


class YouCom(Vendor):
    id = "youcom"
    name = "You.com"
    default_base = "https://ydc-index.io"
    other_hosts = (_BILLING_HOST,)
    key_prefix = "ydc-sk-"
    key_header = "X-API-Key"
    key_variables = ("YDC_API_KEY",)
    keys_page = "https://you.com/platform/api-keys"
    meter = Meter("balance", list_prices=_LIST_PRICES, search_pays_for_pages=True)
    rate_limits = {Operation.SEARCH: [RateLimit(10, 1)], Operation.FETCH: [RateLimit(10, 1)]}

    def search(self, config: VendorConfig, query: str, limit: int | None) -> VendorRequest[SearchResults]:
        count = limit or config.get("numResults")

        def read(reply: Reply) -> SearchResults:
            sections = _sections(reply)
            web = objects(sections.get("web") or [])
            news = objects(sections.get("news") or []) if config["includeNews"] else []
            # Each section can fill the count alone, so they are interleaved, or no news would be left.
            return collect_results((_source(item) for pair in zip_longest(web, news) for item in pair if item), count)

        body: Json = {"query": query, "count": min(count, 100)} if count else {"query": query}
        return VendorRequest(Operation.SEARCH, "POST", self.url_for(config, "/v1/search"), read, body=body)

    def fetch(self, config: VendorConfig, url: str) -> VendorRequest[FetchedPage]:
        def read(reply: Reply) -> FetchedPage:
            for item in objects(reply.json):
                if content := text(item.get("markdown")):
                    return FetchedPage(url, content, text(item.get("title")))
            raise BadRequestError("The page could not be read.")

        body = {"urls": [url], "formats": ["markdown"]}
        endpoint = self.url_for(config, "/v1/contents")
        return VendorRequest(Operation.FETCH, "POST", endpoint, read, body=body, read_cost=_pages)

    def usage(self, config: VendorConfig, now: datetime) -> VendorRequest[UsageReport]:
        url = self.url_for(config, _BALANCE_PATH, default_url=_BILLING_HOST + _BALANCE_PATH)
        return VendorRequest(Operation.USAGE, "GET", url, _read_usage, credits=0)

    def classify_reply(self, operation: Operation, reply: Reply) -> VendorFailure | None:
        if reply.is_client_error and dig(reply.json, "error") == "spend_cap_exceeded":
            # The cap is the key's own, so the account's balance does not show it.
            return VendorFailure.from_reply(Verdict.NO_CREDIT, reply, refusal_shows_in_usage=False)
        verdict = _verdict(operation, reply)
        return VendorFailure.from_reply(verdict, reply) if verdict else None

    def format_error(self, status: int, code: str, message: str) -> tuple[int, Json]:
        if status == 402:
            return status, {"error": "payment_required", "message": message, "upgrade_url": self.keys_page}
        return status, {"detail": message, "code": code}

    def native_endpoints(self) -> Mapping[tuple[str, str], NativeEndpoint]:
        return {
            ("GET", "/v1/search"): NativeEndpoint(Operation.SEARCH, partial(self._relay_search, "GET")),
            ("POST", "/v1/search"): NativeEndpoint(Operation.SEARCH, partial(self._relay_search, "POST")),
            ("POST", "/v1/contents"): NativeEndpoint(Operation.FETCH, self._relay_contents),
        }

    def holds_results(self, reply: Reply) -> bool:
        if not isinstance(reply.json, list):
            return bool(_results(reply))
        pages = objects(reply.json)
        return bool(pages) and all(page.get("markdown") or page.get("html") for page in pages)

    def _relay_search(
        self, method: Literal["GET", "POST"], config: VendorConfig, query: QueryParams, body: Json
    ) -> VendorRequest[bytes]:
        def read(reply: Reply) -> bytes:
            _results(reply)  # raises unless the reply is You.com's
            return reply.body

        def read_cost(reply: Reply) -> int:
            """The reply does not say which pages came from You.com's cache for free, so each counts as live."""
            return 1 + min(live_pages, sum(bool(item.get("contents")) for item in _results(reply)))

        parameters = dict(query) | body
        extraction = parameters.get("extraction")
        full_pages = dig(extraction, "extraction_mode") == "full_page" or bool(parameters.get("livecrawl"))
        crawls = full_pages and dig(extraction, "extraction_source") != "cache"
        live_pages = len(_SECTIONS) * _max_section_size(parameters) if crawls else 0
        url = self.url_for(config, "/v1/search")
        return VendorRequest(
            Operation.SEARCH,
            method,
            url,
            read,
            query,
            body if method == "POST" else None,
            credits=1 + live_pages,
            read_cost=read_cost if live_pages else None,
            custom_limits=limits_for_pages(full_pages),
        )

    def _relay_contents(self, config: VendorConfig, query: QueryParams, body: Json) -> VendorRequest[bytes]:
        def read(reply: Reply) -> bytes:
            objects(reply.json)  # raises unless the reply is You.com's
            return reply.body

        url = self.url_for(config, "/v1/contents")
        return VendorRequest(Operation.FETCH, "POST", url, read, body=body, credits=count_urls(body), read_cost=_pages)


def _verdict(operation: Operation, reply: Reply) -> Verdict | None:
    if reply.status == 403 and (message := text(dig(reply.json, "message"))):
        # The proxy in front of the search host answers 403 to a wrong path and to a wrong key, in different words.
        if message == "Missing Authentication Token":
            return None
        return Verdict.NOT_ENTITLED if operation is Operation.USAGE else Verdict.WRONG_KEY
    if reply.status in (400, 429) and (reply.json is not None or not reply.body):  # their bodies are not specified
        return _VERDICTS[reply.status]
    return _VERDICTS.get(reply.status) if isinstance(reply.json, dict) and error_text(reply.json) else None


def _max_section_size(parameters: Json) -> int:
    """The most results in each section. Anything but a plain count is taken for the largest that You.com allows."""
    count = str(parameters.get("count") or 10)
    return int(count) if count.isascii() and count.isdigit() and len(count) < 3 else 100


def _pages(reply: Reply) -> int:
    return len(objects(reply.json))


def _sections(reply: Reply) -> Json:
    """Every field of a search reply is optional, so only what contradicts its shape is refused."""
    if required(reply.json, dict) and not reply.json.keys() & {"results", "metadata"}:
        raise MalformedReplyError
    return required(reply.json.get("results") or {}, dict)


def _results(reply: Reply) -> list[Json]:
    sections = _sections(reply)
    return [item for name in _SECTIONS for item in objects(sections.get(name) or [])]


def _source(item: Json) -> Source:
    excerpts = item.get("snippets")
    snippet = "\n".join(filter(None, map(text, excerpts))) if isinstance(excerpts, list) else ""
    snippet = snippet or text(item.get("description"))
    return Source(text(item.get("url")), text(item.get("title")), snippet, text(item.get("page_age")))


def _read_usage(reply: Reply) -> UsageReport:
    cents = required_number(dig(reply.json, "data", "attributes", "balance"))
    return UsageReport(balances={"USD": cents / 100}, account_id=text(dig(reply.json, "data", "id")))


VENDOR = YouCom()
