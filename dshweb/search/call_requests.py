"""What a caller asks for. Every format turns its call into one of these, and each knows which entries to try."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.entries.snapshots import Snapshot
from dshweb.routing import routes
from dshweb.routing.routes import Route
from dshweb.search.callers import CachedConfig
from providers.contract import LIMITS, NativeEndpoint, Operation, QueryParams, Vendor, VendorRequest
from providers.replies import Json, Reply
from providers.results import FetchedPage, SearchResults, page_identity

Answer = TypeVar("Answer")

MAX_QUERY_LENGTH = 4000
MAX_RESULTS = 100
MAX_URL_LENGTH = 8192
LONGEST_CALL_SECONDS = 300
NO_SUCH_TOOL = "There is no such tool, or the team has it switched off."


@dataclass
class Answered(Generic[Answer]):
    """The answer to a call, and how it came about. The cache pickles it, which `slots` would make much slower."""

    value: Answer
    entry_id: str
    credits: int  # what the vendor billed for it
    milliseconds: int
    is_empty: bool
    is_large: bool
    from_cache: bool = False

    @property
    def is_worth_keeping(self) -> bool:
        return not (self.is_empty or self.is_large)


class CallRequest(ABC, Generic[Answer]):
    """Its fields come straight from a client's JSON, so each kind checks its own, and raises `CallError`."""

    operation: Operation
    entry_id: str | None = None  # the one entry to use, in place of the team's routing

    def plan(self, config: CachedConfig) -> Route:
        """The entries to try, in order. Raises `CallError` if there is none."""
        if self.entry_id is None:
            return config.route(self.operation)
        return Route([routes.named_entry(config.entries, self.operation, str(self.entry_id))])

    def longest_seconds(self, entry: Snapshot) -> float:
        """The most that this entry's own time limit can be for such a request."""
        return LIMITS[self.operation].seconds

    @abstractmethod
    def for_entry(self, entry: Snapshot) -> VendorRequest[Answer]:
        """The same request in the terms of that entry's vendor."""

    @abstractmethod
    def identity(self) -> object:
        """JSON that is equal for two requests only if they ask the same. None if its answer must never be shared."""

    @abstractmethod
    def is_empty(self, answer: Answer, reply: Reply) -> bool: ...


@dataclass
class SearchRequest(CallRequest[SearchResults]):
    query: str
    limit: int | None = None
    entry_id: str | None = None
    is_shortened: bool = False

    operation = Operation.SEARCH

    def __post_init__(self) -> None:
        if not isinstance(self.query, str) or not self.query.strip() or len(self.query) > MAX_QUERY_LENGTH:
            message = _("The query must be text of 1 to %(most)d characters.") % {"most": MAX_QUERY_LENGTH}
            raise CallError(Cause.BAD_REQUEST, message)
        if self.limit is not None and (type(self.limit) is not int or not 1 <= self.limit <= MAX_RESULTS):
            message = _("The result count must be from 1 to %(most)d.") % {"most": MAX_RESULTS}
            raise CallError(Cause.BAD_REQUEST, message)

    def for_entry(self, entry: Snapshot) -> VendorRequest[SearchResults]:
        request = entry.vendor.search(entry.value, self.query, self.limit)
        if self.is_shortened:
            read = request.read
            request.read = lambda reply: replace(read(reply), shortened_query=self.query)
        return request

    def longest_seconds(self, entry: Snapshot) -> float:
        return float(entry.value.get("searchTimeoutMs", 0)) / 1000

    def identity(self) -> object:
        return "search", self.query, self.limit, self.entry_id

    def is_empty(self, answer: SearchResults, reply: Reply) -> bool:
        return not (answer.sources or answer.content)

    def shortened(self, length: int) -> "SearchRequest":
        """The same search, with its query cut at a word if that keeps at least half of what fits."""
        query = self.query.strip()[: length + 1]
        spaces = [index for index, character in enumerate(query) if character.isspace() and index >= length / 2]
        end = spaces[-1] if spaces and len(query) > length else length
        return replace(self, query=query[:end].rstrip(), is_shortened=True)


@dataclass
class FetchRequest(CallRequest[FetchedPage]):
    """The vendor reads the page. dshweb itself never connects to an address that a member names."""

    url: str
    entry_id: str | None = None

    operation = Operation.FETCH

    def __post_init__(self) -> None:
        if not isinstance(self.url, str) or len(self.url) > MAX_URL_LENGTH or page_identity(self.url) is None:
            raise CallError(Cause.BAD_REQUEST, _("The URL must be an HTTP(S) address without credentials."))

    def for_entry(self, entry: Snapshot) -> VendorRequest[FetchedPage]:
        return entry.vendor.fetch(entry.value, self.url)

    def identity(self) -> object:
        return "fetch", self.url, self.entry_id

    def is_empty(self, answer: FetchedPage, reply: Reply) -> bool:
        return not answer.content


@dataclass
class NativeRequest(CallRequest[bytes]):
    """A call in one vendor's own format. Only that vendor can answer it, and its reply is passed on as it is."""

    vendor: Vendor
    endpoint: NativeEndpoint
    endpoint_name: str  # its method and path, or the name of its MCP tool
    params: QueryParams
    body: Json

    def __post_init__(self) -> None:
        self.operation = self.endpoint.operation

    def plan(self, config: CachedConfig) -> Route:
        return Route([routes.entry_for_vendor(config.entries, self.vendor, self.operation)])

    def for_entry(self, entry: Snapshot) -> VendorRequest[bytes]:
        return self.endpoint.build_request(entry.value, self.params, self.body)

    def longest_seconds(self, entry: Snapshot) -> float:
        return LONGEST_CALL_SECONDS  # it has only one entry, whose own limit depends on the options

    def identity(self) -> object:
        return self.vendor.id, self.endpoint_name, self.params, self.body

    def is_empty(self, answer: bytes, reply: Reply) -> bool:
        return not self.vendor.holds_results(reply)


class ToolRequest(NativeRequest):
    """A call to one of a vendor's own MCP tools, which the team switches on with an entry of their own."""

    def plan(self, config: CachedConfig) -> Route:
        entry = routes.entry_for_tools(config.entries)
        if entry is None or entry.vendor is not self.vendor:
            raise CallError(Cause.BAD_REQUEST, NO_SUCH_TOOL)
        return Route([entry])
