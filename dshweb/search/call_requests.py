"""What a caller asks for. Every format turns its call into one of these, and each knows which entries to try."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.entries.snapshots import Snapshot
from dshweb.routing import routes
from dshweb.routing.routes import Route
from dshweb.search.callers import CachedConfig
from providers.contract import NativeEndpoint, Operation, QueryParams, Vendor, VendorRequest
from providers.replies import Json
from providers.results import FetchedPage, SearchResults, page_identity

Answer = TypeVar("Answer")

MAX_QUERY_LENGTH = 4000
MAX_RESULTS = 100
MAX_URL_LENGTH = 8192
NO_SUCH_TOOL = "There is no such tool, or the team has it switched off."


class CallRequest(ABC, Generic[Answer]):
    """Its fields come straight from a client's JSON, so each kind checks its own, and raises `CallError`."""

    operation: Operation
    entry_id: str | None = None  # the one entry to use, in place of the team's routing

    def plan(self, config: CachedConfig) -> Route:
        """The entries to try, in order. Raises `CallError` if there is none."""
        if self.entry_id is None:
            return config.route(self.operation)
        return Route([routes.named_entry(config.entries, self.operation, str(self.entry_id))])

    @abstractmethod
    def for_entry(self, entry: Snapshot) -> VendorRequest[Answer]:
        """The same request in the terms of that entry's vendor."""


@dataclass
class SearchRequest(CallRequest[SearchResults]):
    query: str
    limit: int | None = None
    entry_id: str | None = None

    operation = Operation.SEARCH

    def __post_init__(self) -> None:
        if not isinstance(self.query, str) or not self.query.strip() or len(self.query) > MAX_QUERY_LENGTH:
            message = _("The query must be text of 1 to %(most)d characters.") % {"most": MAX_QUERY_LENGTH}
            raise CallError(Cause.BAD_REQUEST, message)
        if self.limit is not None and (type(self.limit) is not int or not 1 <= self.limit <= MAX_RESULTS):
            message = _("The result count must be from 1 to %(most)d.") % {"most": MAX_RESULTS}
            raise CallError(Cause.BAD_REQUEST, message)

    def for_entry(self, entry: Snapshot) -> VendorRequest[SearchResults]:
        return entry.vendor.search(entry.value, self.query, self.limit)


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


@dataclass
class NativeRequest(CallRequest[bytes]):
    """A call in one vendor's own format. Only that vendor can answer it, and its reply is passed on as it is."""

    vendor: Vendor
    endpoint: NativeEndpoint
    params: QueryParams
    body: Json

    def __post_init__(self) -> None:
        self.operation = self.endpoint.operation

    def plan(self, config: CachedConfig) -> Route:
        return Route([routes.entry_for_vendor(config.entries, self.vendor, self.operation)])

    def for_entry(self, entry: Snapshot) -> VendorRequest[bytes]:
        return self.endpoint.build_request(entry.value, self.params, self.body)


class ToolRequest(NativeRequest):
    """A call to one of a vendor's own MCP tools, which the team switches on with an entry of their own."""

    def plan(self, config: CachedConfig) -> Route:
        entry = routes.entry_for_tools(config.entries)
        if entry is None or entry.vendor is not self.vendor:
            raise CallError(Cause.BAD_REQUEST, NO_SUCH_TOOL)
        return Route([entry])
