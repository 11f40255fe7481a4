"""One engine for the gateway and the probe: check the caller, choose the entry, queue, and call."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

from asgiref.sync import async_to_sync
from django.db import connection
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.threads import Batcher
from dshweb.core.outbound.http_client import HttpClient
from dshweb.entries.snapshots import Snapshot
from dshweb.routing import remedies
from dshweb.routing.routes import Route
from dshweb.search import clerk
from dshweb.search.attempts import Attempt, Errand
from dshweb.search.catalog import Catalog, Lookup
from dshweb.search.failover import Failover
from dshweb.search.queues import Queue
from dshweb.team import tokens
from providers.contract import Operation, VendorRequest
from providers.replies import BadRequestError
from providers.results import FetchedPage, SearchResults, page_identity

T = TypeVar("T")

MAX_QUERY = 4000
MAX_RESULTS = 100
MAX_URL = 8192

_NO_FALLBACK = frozenset({Cause.BAD_REQUEST, Cause.OVER_BUDGET})


class Engine:
    """Each worker has one, for as long as its event loop runs."""

    def __init__(self) -> None:
        self.client = HttpClient()
        self._lookup = Batcher(Lookup())
        self._books = Batcher(clerk.do_books)
        self.queues: dict[str, Queue] = {}

    async def close(self) -> None:
        await self._lookup.close()
        await self._books.close()
        await self.client.close()

    async def catalog(self) -> Catalog:
        return (await self._lookup.submit(""))[0]

    async def admit(self, secret: str, via: str) -> Errand:
        """Check a member's token. Whatever was presented is never logged: it may be someone's own model key."""
        catalog, token = await self._lookup.submit(tokens.digest(secret))
        if token is None or token.expired:
            raise CallError(Cause.BAD_TOKEN, _("The dshweb token is missing, wrong, expired or revoked."))
        return Errand(token.member, catalog, via, token)

    @asynccontextmanager
    async def counting(self, errand: Errand, operation: Operation) -> AsyncIterator[None]:
        """Every call runs inside this, so that one which ends before its first attempt is in the ledger too."""
        try:
            yield
        except (CallError, asyncio.CancelledError) as error:
            if not errand.attempts:
                refusal = error if isinstance(error, CallError) else CallError(Cause.ABORTED, "")
                await self._record_refusal(errand, refusal.entry_id, operation, refusal)
            raise

    async def search(
        self, errand: Errand, query: Any, limit: Any = None, entry: Snapshot | None = None
    ) -> SearchResults:
        if not isinstance(query, str) or not query.strip() or len(query) > MAX_QUERY:
            raise CallError(
                Cause.BAD_REQUEST, _("The query must be text of 1 to %(most)d characters.") % {"most": MAX_QUERY}
            )
        if limit is not None and (type(limit) is not int or not 1 <= limit <= MAX_RESULTS):
            raise CallError(
                Cause.BAD_REQUEST, _("The result count must be from 1 to %(most)d.") % {"most": MAX_RESULTS}
            )
        route = Route([entry]) if entry else errand.catalog.route(Operation.SEARCH)
        return await self._along(errand, route, lambda entry: entry.vendor.search(entry.value, query, limit))

    async def fetch(self, errand: Errand, url: Any, entry: Snapshot | None = None) -> FetchedPage:
        """The vendor reads the page. dshweb itself never connects to an address that a member names."""
        if not isinstance(url, str) or len(url) > MAX_URL or page_identity(url) is None:
            raise CallError(Cause.BAD_REQUEST, _("The URL must be an HTTP(S) address without credentials."))
        route = Route([entry]) if entry else errand.catalog.route(Operation.FETCH)
        return await self._along(errand, route, lambda entry: entry.vendor.fetch(entry.value, url))

    async def call(self, errand: Errand, entry: Snapshot, describe: Callable[[Snapshot], VendorRequest[T]]) -> T:
        """Make one call through one entry, inside one time budget."""
        try:
            call = describe(entry)
        except BadRequestError as rejection:
            raise CallError(Cause.BAD_REQUEST, str(rejection), entry_id=entry.id) from None
        own_budget = entry.value.get("searchTimeoutMs") if call.operation is Operation.SEARCH else None
        deadline = asyncio.get_running_loop().time() + (own_budget / 1000 if own_budget else call.limits.seconds)
        queue = self._queue(entry.id, errand.catalog.queue_limits)
        try:
            if unusable := entry.call_error(call.operation):
                raise unusable
            await queue.enter(deadline)
        except CallError as refusal:
            await self._record_refusal(errand, entry.id, call.operation, refusal)
            raise
        try:
            return await Failover(self._books, self.client, errand, entry, call, deadline).run()
        except CallError as failure:
            remedies.add_remedy(failure, entry)
            raise
        finally:
            queue.leave()

    async def _record_refusal(self, errand: Errand, entry_id: str, operation: Operation, refusal: CallError) -> None:
        await self._books.submit(("open", Attempt(errand, entry_id, operation, 0, refusal=refusal)))

    async def _along(self, errand: Errand, route: Route, describe: Callable[[Snapshot], VendorRequest[T]]) -> T:
        errand.fallback = route.starts_with_fallback
        *earlier, last = route.entries
        for entry in earlier:
            try:
                return await self.call(errand, entry, describe)
            except CallError as failure:
                if failure.cause in _NO_FALLBACK:
                    raise
                errand.fallback = True
        return await self.call(errand, last, describe)

    def _queue(self, entry_id: str, limits: tuple[int, int]) -> Queue:
        if entry_id not in self.queues or self.queues[entry_id].limits != limits:
            self.queues[entry_id] = Queue(*limits)
        return self.queues[entry_id]


P = ParamSpec("P")
T = TypeVar("T")


def run_on_engine(
    request: HttpRequest, work: Callable[Concatenate[Engine, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
) -> T:
    connection.close()  # do not hold a database connection while a vendor thinks
    return async_to_sync(work)(request.scope["engine"], *args, **kwargs)  # type: ignore[attr-defined]
