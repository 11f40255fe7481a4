"""What every vendor folder provides. A vendor describes requests and replies. It never sends or stores them."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

from providers.replies import BadRequestError, Json, MalformedReplyError, Reply, dig, error_text, plain_error
from providers.results import FetchedPage, SearchResults, UsageReport
from providers.secret import Secret

T = TypeVar("T")
VendorConfig = Mapping[str, Any]
QueryParams = Sequence[tuple[str, str]]

MIB = 1024 * 1024


class Operation(StrEnum):
    SEARCH = "search"
    FETCH = "fetch"
    MAP = "map"
    CRAWL = "crawl"
    USAGE = "usage"


@dataclass(frozen=True, slots=True)
class RequestLimits:
    seconds: float
    reply_bytes: int


LIMITS = {
    Operation.SEARCH: RequestLimits(30, MIB),
    Operation.FETCH: RequestLimits(120, 16 * MIB),
    Operation.MAP: RequestLimits(160, 4 * MIB),
    Operation.CRAWL: RequestLimits(160, 32 * MIB),
    Operation.USAGE: RequestLimits(10, MIB),
}


class RateLimit(NamedTuple):
    calls: int
    seconds: float


@dataclass(slots=True)
class VendorRequest(Generic[T]):
    """One request to a vendor, without its key, and how to read the answer."""

    operation: Operation
    method: Literal["GET", "POST"]
    url: str
    read: Callable[[Reply], T]  # reads a success; may raise MalformedReplyError or BadRequestError
    query: QueryParams = ()
    body: Json | None = None
    headers: Mapping[str, str] | None = None  # in addition to `Vendor.headers`
    credits: int = 1  # the most that it can cost
    read_cost: Callable[[Reply], int] | None = None  # reads the credits really charged, if they can be fewer
    custom_limits: RequestLimits | None = None  # replaces the operation's usual limits

    def cost(self, reply: Reply) -> int:
        return self.read_cost(reply) if self.read_cost else self.credits

    @property
    def limits(self) -> RequestLimits:
        return self.custom_limits or LIMITS[self.operation]


def limits_for_pages(with_pages: bool) -> RequestLimits | None:
    """A search that also returns page content has a fetch's limits."""
    return LIMITS[Operation.FETCH] if with_pages else None


class NativeEndpoint(NamedTuple):
    """An endpoint of the gateway in a vendor's own format."""

    operation: Operation
    build_request: Callable[[VendorConfig, QueryParams, Json], VendorRequest[bytes]]


class VendorTool(NamedTuple):
    """An MCP tool whose arguments are the body of a request to one of the vendor's native endpoints."""

    description: str
    arguments: Json  # a JSON Schema
    endpoint: NativeEndpoint


class Verdict(StrEnum):
    WRONG_KEY = "wrong_key"
    RATE_LIMIT = "rate_limit"
    NO_CREDIT = "no_credit"
    NOT_ENTITLED = "not_entitled"  # the key is valid, but not for this operation
    BAD_REQUEST = "bad_request"  # the request or the page to fetch is at fault, and not the key or the vendor
    OUTAGE = "outage"
    NOT_SEARCHED = "not_searched"  # the vendor answered with a success, but made no search
    NOT_VENDOR_API = "not_vendor_api"  # something else answered, such as a proxy or a firewall


# What these statuses mean at most vendors, when the body is one of the vendor's own errors.
USUAL_VERDICTS = {
    400: Verdict.BAD_REQUEST,
    401: Verdict.WRONG_KEY,
    402: Verdict.NO_CREDIT,
    422: Verdict.BAD_REQUEST,
    429: Verdict.RATE_LIMIT,
}


@dataclass(frozen=True, slots=True)
class VendorFailure:
    """Only WRONG_KEY, NO_CREDIT and RATE_LIMIT can suspend a key."""

    verdict: Verdict
    message: str
    retry_after: float | None = None
    may_suspend_key: bool = True  # if False, the key stays in use whatever the verdict
    refusal_shows_in_usage: bool = True  # False if usage reports still show credit while searches are refused
    was_billed: bool = False  # the vendor did the work but had nothing to give, so `VendorRequest.cost` applies
    max_query_length: int | None = None  # set if it refused a query as too long: the most characters that it takes

    @classmethod
    def from_reply(
        cls, verdict: Verdict, reply: Reply, *, may_suspend_key: bool = True, refusal_shows_in_usage: bool = True
    ) -> Self:
        """A failure with the reply's own error text and `Retry-After`."""
        return cls(verdict, error_text(reply.json), reply.retry_after, may_suspend_key, refusal_shows_in_usage)


@dataclass(frozen=True, slots=True)
class Money:
    amount: Decimal
    currency: str  # an ISO 4217 code, such as "USD"


@dataclass(frozen=True, slots=True)
class Meter:
    """How a vendor counts usage, and what it charges for it."""

    # What a usage report holds: each key's use and limit, the money on the account, or only the account's calls.
    kind: Literal["credits", "balance", "calls"] = "calls"
    period: Literal["day", "month"] = "month"
    # How often an account's usage may be checked. The default is a cautious pace for a vendor that publishes no limit.
    max_checks: int = 30
    per_seconds: int = 60
    list_prices: Mapping[Operation, Money] = field(default_factory=dict)  # of one credit, where the price is fixed
    uncounted: frozenset[Operation] = frozenset()  # operations that do not draw on the allowance that the gauge shows
    search_pays_for_pages: bool = False  # True if each credit of a search after the first is priced as a fetch

    @property
    def priced(self) -> bool:
        """Whether `amount` is known. If it is not, only usage reports move the gauge."""
        return self.kind != "balance" or bool(self.list_prices)

    def counts(self, operation: Operation) -> bool:
        return operation not in self.uncounted

    def list_cost(self, operation: Operation, credits: int) -> Money | None:
        """What one request's credits cost at the list price, or None if the operation has no fixed price."""
        price = self.list_prices.get(operation)
        if price is None:
            return None
        if self.search_pays_for_pages and operation is Operation.SEARCH and credits > 1:
            return Money(price.amount + (credits - 1) * self.list_prices[Operation.FETCH].amount, price.currency)
        return Money(credits * price.amount, price.currency)

    def amount(self, operation: Operation, credits: int) -> float:
        """How far one request's credits move the gauge: in money for a balance, and otherwise in credits."""
        if not self.counts(operation):
            return 0
        if self.kind != "balance":
            return credits
        cost = self.list_cost(operation, credits)
        return float(cost.amount) if cost else 0


class Vendor(ABC):
    id: str  # the folder's name
    name: str
    default_base: str
    other_hosts: tuple[str, ...] = ()  # the vendor's own origins, apart from that of `default_base`
    key_variables: tuple[str, ...] = ()  # environment variables for its keys; the first names the default pool
    key_prefix = ""  # how all of its keys begin, if they begin alike
    key_header = ""  # the header that carries a key, if it is not sent as a bearer token
    client_key_fields: tuple[str, ...] = ()  # where its clients may put a key, apart from the usual places
    keys_page = ""  # where people get a key
    meter = Meter()
    usual_seconds = 1.5  # how long a search takes, until dshweb has timed some
    max_query_length: int | None = None  # in characters
    # Each documented rate, of any plan. An operation that is not listed counts against the rate of searches.
    rate_limits: Mapping[Operation, Sequence[RateLimit]] = {}

    @property
    def folder(self) -> Path:
        """The folder that holds this vendor's code and its `plugins/*.json`."""
        return Path(inspect.getfile(type(self))).parent

    @property
    def takes_key(self) -> bool:
        return bool(self.key_variables)

    @cached_property
    def keyless(self) -> frozenset[Operation]:
        """The operations that work without a key."""
        return frozenset() if self.takes_key else frozenset(Operation)

    @cached_property
    def fetches(self) -> bool:
        return type(self).fetch is not Vendor.fetch

    @cached_property
    def has_usage_call(self) -> bool:
        return type(self).usage is not Vendor.usage

    @abstractmethod
    def search(self, config: VendorConfig, query: str, limit: int | None) -> VendorRequest[SearchResults]: ...

    @abstractmethod
    def classify_reply(self, operation: Operation, reply: Reply) -> VendorFailure | None:
        """The failure that a reply of any status reports in this vendor's own format, if it reports one.

        None leaves it to `read_reply`, which takes a 2xx for a success and a 5xx for an outage, and never blames a key.
        """

    def headers(self, key: Secret | None) -> dict[str, str]:
        """The headers that authenticate a request. The key is None only for an operation in `keyless`."""
        if key is None:
            return {}
        return {self.key_header: key.reveal()} if self.key_header else {"Authorization": f"Bearer {key.reveal()}"}

    def fetch(self, config: VendorConfig, url: str) -> VendorRequest[FetchedPage]:
        raise BadRequestError(f"{self.name} cannot fetch pages.")

    def usage(self, config: VendorConfig, now: datetime) -> VendorRequest[UsageReport]:
        """The request for a usage check, which is also the cheapest way to test a key."""
        raise BadRequestError(f"{self.name} does not report usage.")

    def native_endpoints(self) -> Mapping[tuple[str, str], NativeEndpoint]:
        """The methods and paths that the gateway serves in this vendor's own format."""
        return {}

    def holds_results(self, reply: Reply) -> bool:
        """Whether a successful reply from a native endpoint has results and no errors, and so is worth caching."""
        return bool(dig(reply.json, "results"))

    def tools(self) -> Mapping[str, VendorTool]:
        """The extra tools that this vendor's tools-only plugin offers, by name."""
        return {}

    def format_error(self, status: int, code: str, message: str) -> tuple[int, Json]:
        """The status and body of one of the gateway's own errors, as this vendor's clients expect them."""
        return plain_error(status, code, message)

    def limited_as(self, operation: Operation) -> Operation:
        """The operation whose rate limit this one counts against."""
        return operation if operation in self.rate_limits else Operation.SEARCH

    def owns(self, url: str) -> bool:
        """Whether the URL is on one of the vendor's own hosts."""
        return urlsplit(url).netloc.lower() in [urlsplit(own).netloc for own in (self.default_base, *self.other_hosts)]

    def base_url(self, config: VendorConfig) -> str:
        return str(config.get("baseURL") or self.default_base).rstrip("/")

    def url_for(self, config: VendorConfig, path: str, *, default_url: str = "") -> str:
        """`path` under the entry's base URL, or `default_url` if there is one and the base URL is the default."""
        base = self.base_url(config)
        return default_url if default_url and base == self.default_base else base + path


def read_reply(vendor: Vendor, request: VendorRequest[T], reply: Reply) -> T | VendorFailure:
    """The result in a vendor's reply, or the failure that the reply stands for."""
    try:
        if failure := vendor.classify_reply(request.operation, reply):
            return failure
        if reply.is_success:
            return request.read(reply)
    except MalformedReplyError:
        return VendorFailure(Verdict.NOT_VENDOR_API, "")
    except BadRequestError as error:
        return VendorFailure(Verdict.BAD_REQUEST, str(error), was_billed=True)
    return _classify_status(reply, at_own_host=vendor.owns(request.url))


def _classify_status(reply: Reply, *, at_own_host: bool) -> VendorFailure:
    """Judge an error that is not in the vendor's own format. It may be a proxy's, so it never blames a key."""
    if reply.status == 429:
        return VendorFailure(Verdict.RATE_LIMIT, "", reply.retry_after, may_suspend_key=False)
    is_another_servers_page = not at_own_host and bool(reply.body) and reply.json is None
    is_outage = reply.status >= 500 and not is_another_servers_page
    return VendorFailure.from_reply(Verdict.OUTAGE if is_outage else Verdict.NOT_VENDOR_API, reply)
