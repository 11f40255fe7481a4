"""TinyFish: search and fetch on separate hosts, with a daily allowance that it does not report."""

from collections.abc import Mapping
from datetime import datetime

from providers.contract import (
    USUAL_VERDICTS,
    Meter,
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
from providers.replies import BadRequestError, Json, Reply, count_urls, dig, error_text, objects, required_number, text
from providers.results import FetchedPage, SearchResults, Source, UsageReport, collect_results

_FETCH_HOST = "https://api.fetch.tinyfish.ai"
_PARAMETERS = {"location": "location", "language": "language", "domainType": "domain_type"}
_VERDICTS = USUAL_VERDICTS | {403: Verdict.NOT_ENTITLED, 404: Verdict.NOT_ENTITLED}


class TinyFish(Vendor):
    id = "tinyfish"
    name = "TinyFish"
    default_base = "https://api.search.tinyfish.ai"
    other_hosts = (_FETCH_HOST,)
    key_prefix = "sk-tinyfish-"
    key_header = "X-API-Key"
    key_variables = ("TINYFISH_API_KEY",)
    keys_page = "https://agent.tinyfish.ai"
    # Fetches draw on an allowance of their own. The price beyond the free allowance is not published.
    meter = Meter("calls", "day", max_checks=60, per_seconds=60, uncounted=frozenset({Operation.FETCH}))
    rate_limits = {Operation.SEARCH: [RateLimit(30, 60)], Operation.FETCH: [RateLimit(150, 60)]}

    def search(self, config: VendorConfig, query: str, limit: int | None) -> VendorRequest[SearchResults]:
        def read(reply: Reply) -> SearchResults:  # TinyFish takes no result count, so the list is cut here
            return collect_results(map(_source, objects(dig(reply.json, "results"))), limit or config.get("maxResults"))

        options = [(parameter, config[name]) for name, parameter in _PARAMETERS.items() if config.get(name)]
        return VendorRequest(Operation.SEARCH, "GET", self.url_for(config, ""), read, [("query", query), *options])

    def fetch(self, config: VendorConfig, url: str) -> VendorRequest[FetchedPage]:
        def read(reply: Reply) -> FetchedPage:
            for item in objects(dig(reply.json, "results")):
                return FetchedPage(text(item.get("final_url")) or url, text(item.get("text")), text(item.get("title")))
            raise BadRequestError(error_text(reply.json.get("errors")) or "The page could not be read.")

        body = {"urls": [url], "format": "markdown"}
        return VendorRequest(Operation.FETCH, "POST", self._fetch_url(config), read, body=body, read_cost=_pages)

    def usage(self, config: VendorConfig, now: datetime) -> VendorRequest[UsageReport]:
        query = [("start_after", f"{now:%Y-%m-%d}T00:00:00Z"), ("limit", "1")]
        return VendorRequest(Operation.USAGE, "GET", self.url_for(config, "/usage"), _read_usage, query, credits=0)

    def classify_reply(self, operation: Operation, reply: Reply) -> VendorFailure | None:
        is_own_error = text(dig(reply.json, "error", "code")).isupper()  # most other services use lower-case codes
        is_spent = dig(reply.json, "error", "details", "reason") == "free_allowance_exhausted"
        verdict = Verdict.NO_CREDIT if is_spent else _VERDICTS.get(reply.status)
        if not (reply.is_client_error and is_own_error and verdict):
            return None
        # A key that has no fetches left can still search.
        may_suspend_key = operation is not Operation.FETCH or verdict is Verdict.WRONG_KEY
        return VendorFailure.from_reply(verdict, reply, may_suspend_key=may_suspend_key)

    def native_endpoints(self) -> Mapping[tuple[str, str], NativeEndpoint]:
        return {
            ("GET", ""): NativeEndpoint(Operation.SEARCH, self._relay_search),
            ("GET", "/v1/search"): NativeEndpoint(Operation.SEARCH, self._relay_search),
            ("POST", "/v1/fetch"): NativeEndpoint(Operation.FETCH, self._relay_fetch),
        }

    def holds_results(self, reply: Reply) -> bool:
        return super().holds_results(reply) and not reply.json.get("errors")

    def _relay_search(self, config: VendorConfig, query: QueryParams, body: Json) -> VendorRequest[bytes]:
        limits = limits_for_pages("fetch" in dict(query))
        return VendorRequest(Operation.SEARCH, "GET", self.url_for(config, ""), _raw_body, query, custom_limits=limits)

    def _relay_fetch(self, config: VendorConfig, query: QueryParams, body: Json) -> VendorRequest[bytes]:
        url = self._fetch_url(config)
        return VendorRequest(
            Operation.FETCH, "POST", url, _raw_body, body=body, credits=count_urls(body), read_cost=_pages
        )

    def _fetch_url(self, config: VendorConfig) -> str:
        return self.url_for(config, "/v1/fetch", default_url=_FETCH_HOST)


def _source(item: Json) -> Source:
    snippet = text(item.get("snippet")) or text(item.get("site_name"))
    return Source(text(item.get("url")), text(item.get("title")), snippet, text(item.get("date")))


def _pages(reply: Reply) -> int:
    return len(objects(dig(reply.json, "results")))


def _raw_body(reply: Reply) -> bytes:
    objects(dig(reply.json, "results"))  # raises unless the reply is TinyFish's
    return reply.body


def _read_usage(reply: Reply) -> UsageReport:
    """Take the count alone: the rest of this reply is past queries."""
    total = required_number(dig(reply.json, "total"))
    return UsageReport(account_used=total, account_id=reply.headers.get("x-tf-user-id", ""))


VENDOR = TinyFish()
