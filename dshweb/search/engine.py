"""The way into the pipeline, for the gateway and for connection tests alike."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec

from asgiref.sync import async_to_sync
from django.db import connection
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.threads import Batcher
from dshweb.core.outbound.http_client import HttpClient
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.routing import remedies
from dshweb.search import accounting
from dshweb.search.accounting import CallRef, ReserveJob
from dshweb.search.call_record import CallRecord
from dshweb.search.call_requests import Answer, CallRequest
from dshweb.search.callers import CachedConfig, Caller, ConfigCache
from dshweb.search.failover import Failover
from dshweb.search.queues import EntryQueue
from dshweb.team import tokens
from providers.contract import Operation
from providers.replies import BadRequestError

P = ParamSpec("P")

_NO_FALLBACK = frozenset({Cause.BAD_REQUEST, Cause.OVER_BUDGET})  # another entry would refuse the call as well


class Engine:
    """Each worker has one, for as long as its event loop runs."""

    def __init__(self) -> None:
        self.client = HttpClient()
        self.queues: dict[str, EntryQueue] = {}
        self._reader = Batcher(ConfigCache().look_up)
        self._writer = Batcher(accounting.write_batch)

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()
        await self.client.close()

    async def current_config(self) -> CachedConfig:
        config, _no_token = await self._reader.submit("")
        return config

    async def authenticate(self, secret: str, via: str) -> Caller:
        """Check a member's token. Whatever was presented is never logged: it may be someone's own model key."""
        config, token = await self._reader.submit(tokens.digest(secret))
        if token is None or token.expired:
            raise CallError(Cause.BAD_TOKEN, _("The dshweb token is missing, wrong, expired or revoked."))
        return Caller(token.member, token, via, config)

    def record_call(self, caller: Caller, operation: Operation) -> CallRecord:
        return CallRecord(self._writer, CallRef(caller, operation))

    async def run(self, record: CallRecord, request: CallRequest[Answer]) -> Answer:
        """Try each entry of the request's route until one answers. Raises `CallError` if none does."""
        route = request.plan(record.call.caller.config)
        *earlier_entries, last_entry = route.entries
        is_fallback = route.starts_with_fallback
        for entry in earlier_entries:
            try:
                return await self._try_entry(record, request, entry, is_fallback)
            except CallError as error:
                if error.cause in _NO_FALLBACK:
                    raise
                is_fallback = True
        return await self._try_entry(record, request, last_entry, is_fallback)

    async def _try_entry(
        self, record: CallRecord, request: CallRequest[Answer], entry: Snapshot, is_fallback: bool
    ) -> Answer:
        """Each entry has its own time limit, which covers the wait in its queue and all attempts with its keys."""
        try:
            vendor_request = request.for_entry(entry)
        except BadRequestError as error:
            raise CallError(Cause.BAD_REQUEST, str(error), entry_id=entry.id) from None
        timeout_ms = entry.value.get("searchTimeoutMs") if request.operation is Operation.SEARCH else None
        seconds = timeout_ms / 1000 if timeout_ms else vendor_request.limits.seconds
        deadline = asyncio.get_running_loop().time() + seconds

        queue = self._queue_of(entry, record.call.caller.config)
        if refusal := entry.call_error(request.operation) or await queue.enter(deadline):
            await record.reserve(ReserveJob(record.call, entry.id, is_fallback, error=refusal))  # only records it
            raise refusal
        try:
            return await Failover(self.client, record, entry, is_fallback, vendor_request, deadline).run()
        except CallError as error:
            remedies.add_remedy(error, entry)
            raise
        finally:
            queue.leave()

    def _queue_of(self, entry: Snapshot, config: CachedConfig) -> EntryQueue:
        settings = config.entries[WEB].value
        limits = settings["maxActive"], settings["maxWaiting"]
        if entry.id not in self.queues or self.queues[entry.id].limits != limits:
            self.queues[entry.id] = EntryQueue(*limits)
        return self.queues[entry.id]


def run_on_engine(
    request: HttpRequest, work: Callable[Concatenate[Engine, P], Awaitable[Answer]], *args: P.args, **kwargs: P.kwargs
) -> Answer:
    """For a view, which runs in a thread: run `work` on the worker's event loop, with its engine, and wait for it."""
    connection.close()  # so that no database connection is held while a vendor is slow
    return async_to_sync(work)(request.scope["engine"], *args, **kwargs)  # type: ignore[attr-defined]
