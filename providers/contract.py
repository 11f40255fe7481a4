"""What every vendor folder provides. A vendor describes calls and replies; it never sends, loops or stores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Generic, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from providers.replies import BadRequestError, Json, Reply, error_text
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


@dataclass(slots=True)
class VendorRequest(Generic[T]):
    """One request to a vendor, without its key, and how to read the answer."""

    operation: Operation
    method: Literal["GET", "POST"]
    url: str
    read: Callable[[Reply], T]  # may raise Malformed, Rejected or FailedInside
    query: QueryParams = ()
    body: Json | None = None
    headers: Mapping[str, str] | None = None  # beside those that authenticate it
    credits: int = 1  # the most that it can cost
    billed: Callable[[Reply], int] | None = None  # what a success did cost, where that can be less
    wider: RequestLimits | None = None  # in place of its operation's usual limits

    def cost(self, reply: Reply) -> int:
        return self.billed(reply) if self.billed else self.credits

    @property
    def limits(self) -> RequestLimits:
        return self.wider or LIMITS[self.operation]


def limits_for_pages(with_pages: bool) -> RequestLimits | None:
    """A search that also returns page content has a fetch's limits."""
    return LIMITS[Operation.FETCH] if with_pages else None


class NativeRoute(NamedTuple):
    """A route of the gateway in a vendor's own format."""

    operation: Operation
    call: Callable[[VendorConfig, QueryParams, Json], VendorRequest[bytes]]


class VendorTool(NamedTuple):
    """An MCP tool whose arguments are the body of one of the vendor's relayed calls."""

    description: str
    arguments: Json  # a JSON Schema
    route: NativeRoute


class Verdict(StrEnum):
    WRONG_KEY = "wrong_key"
    RATE_LIMIT = "rate_limit"
    NO_CREDIT = "no_credit"
    NOT_ENTITLED = "not_entitled"  # the key is sound, but not for this operation
    BAD_REQUEST = "bad_request"
    OUTAGE = "outage"
    NOT_SEARCHED = "not_searched"  # it answered with a success, but made no search
    NOT_VENDOR_API = "not_vendor_api"


@dataclass(frozen=True, slots=True)
class VendorFailure:
    verdict: Verdict
    message: str
    retry_after: float | None = None
    whole_key: bool = True  # False when the verdict holds for this operation alone
    shows_in_usage: bool = True  # False when the usage call goes on showing credit, and so cannot tell that it is over


class FailureInBodyError(Exception):
    """A reply with a successful status reports a failure in its body."""

    def __init__(self, failure: VendorFailure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True, slots=True)
class Meter:
    """How a vendor counts usage."""

    kind: Literal["credits", "balance", "calls"]
    period: Literal["day", "month"]
    readings: int  # usage calls allowed for each account...
    per_seconds: int  # ...in this time
    prices: Mapping[Operation, float] = field(default_factory=dict)  # gauge units for one credit, where not 1
    priced: bool = True  # False if what a call costs cannot be known, so that only readings move the gauge

    def amount(self, operation: Operation, credits: int) -> float:
        """What one call's credits come to on the gauge. Beyond its first credit, a search pays for pages it read."""
        if not self.priced:
            return 0
        if operation is Operation.SEARCH and credits > 1:
            return self.amount(operation, 1) + self.amount(Operation.FETCH, credits - 1)
        return credits * self.prices.get(operation, 1)

    def counts(self, operation: Operation) -> bool:
        """Whether the operation draws on the allowance that the gauge shows."""
        return self.prices.get(operation) != 0


class Vendor(ABC):
    id: str  # the folder's name
    name: str
    default_base: str
    other_hosts: tuple[str, ...] = ()  # origins beside the default base's that are the vendor's own
    key_prefix: str
    key_variables: tuple[str, ...]  # its documented environment variables; the first names the default pool
    keys_page: str
    meter: Meter
    keyless: frozenset[Operation] = frozenset()
    fetches = False

    @abstractmethod
    def headers(self, key: Secret | None) -> dict[str, str]:
        """What authenticates a call. The key is None only for an operation in `keyless`."""

    @abstractmethod
    def search(self, config: VendorConfig, query: str, limit: int | None) -> VendorRequest[SearchResults]: ...

    @abstractmethod
    def usage(self, config: VendorConfig, now: datetime) -> VendorRequest[UsageReport]:
        """The usage call, which is also the cheapest check of a key."""

    @abstractmethod
    def verdict(self, operation: Operation, reply: Reply) -> Verdict | None:
        """What a 4xx means, or None if its body is not one of this vendor's own errors."""

    def fetch(self, config: VendorConfig, url: str) -> VendorRequest[FetchedPage]:
        raise BadRequestError(f"{self.name} cannot fetch pages.")

    def native_routes(self) -> Mapping[tuple[str, str], NativeRoute]:
        """The methods and paths that the gateway serves in this vendor's own format."""
        return {}

    def tools(self) -> Mapping[str, VendorTool]:
        """The extra tools that this vendor's tools-only plugin offers, by name."""
        return {}

    def refusal(self, status: int, code: str, message: str) -> tuple[int, Json]:
        """One of the gateway's errors, as this vendor's clients expect it."""
        return status, {"error": {"code": code, "message": message}}

    def classify_failure(self, operation: Operation, reply: Reply) -> VendorFailure:
        """What a reply other than a 2xx means. A proxy's page or a redirect never blames a key."""
        if reply.status >= 500:
            verdict = Verdict.OUTAGE
        elif reply.status >= 400 and (own := self.verdict(operation, reply)):
            verdict = own
        elif reply.status == 429:
            return VendorFailure(Verdict.RATE_LIMIT, "", reply.retry_after, whole_key=False)
        else:
            verdict = Verdict.NOT_VENDOR_API
        return VendorFailure(verdict, error_text(reply.json), reply.retry_after)

    def owns(self, url: str) -> bool:
        """Whether the address is on one of the vendor's own hosts."""
        return urlsplit(url).netloc.lower() in [urlsplit(own).netloc for own in (self.default_base, *self.other_hosts)]

    def base(self, config: VendorConfig) -> str:
        return str(config.get("baseURL") or self.default_base).rstrip("/")

    def address(self, config: VendorConfig, path: str, *, own: str = "") -> str:
        """Where a call goes. `own` is its real address, if that is not under the default base."""
        base = self.base(config)
        return own if own and base == self.default_base else base + path
