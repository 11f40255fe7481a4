"""The way into the pipeline, for the gateway and for connection tests alike."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec

from asgiref.sync import async_to_sync
from django.db import connection
from django.http import HttpRequest

from dshweb.core.db.threads import Batcher
from dshweb.core.outbound.http_client import HttpClient
from dshweb.core.outbound.large_replies import Lease
from dshweb.entries.plugins import WEB
from dshweb.routing.routes import Route
from dshweb.search.accounting import LedgerWriter
from dshweb.search.call_record import CallRecord
from dshweb.search.call_requests import Answer, Answered, CallRequest
from dshweb.search.callers import Caller, ConfigCache, StaleConfigError
from dshweb.search.entry_caller import EntryCaller
from dshweb.search.fallbacks import Fallbacks
from dshweb.search.jobs import CallRef
from dshweb.search.repeats import Repeats, request_digest
from dshweb.usage.models import OK
from providers.contract import Operation

P = ParamSpec("P")

DSH_SECONDS = 55  # DSH gives up after a minute


class Engine:
    """Each worker has one, for as long as its event loop runs."""

    def __init__(self) -> None:
        self.client = HttpClient()
        self.configs = ConfigCache()
        self.entry_caller = EntryCaller(self.client)
        self.repeats = Repeats()
        self.writer = Batcher(LedgerWriter().write_batch)

    async def close(self) -> None:
        await self.entry_caller.close()
        await self.configs.close()
        await self.writer.close()
        await self.client.close()
        self.repeats.close()


@dataclass(slots=True)
class CallOptions:
    """What a caller asks for beside the request itself."""

    lease: Lease
    wants_fresh: bool = False  # it is to be sent to a vendor even if an identical call has been
    gives_up_after: float | None = None  # seconds, if the client is known to


class CallRun(Generic[Answer]):
    """One call on its way through the pipeline."""

    def __init__(self, engine: Engine, caller: Caller, operation: Operation, options: CallOptions) -> None:
        self.record = CallRecord(engine.writer, engine.configs, CallRef(caller, operation))
        self._engine = engine
        self._options = options
        self._loop = asyncio.get_running_loop()
        self._started_at = self._loop.time()
        self._leads: bytes | None = None  # the digest of the request, while this call is its leader

    def is_awaited_by_others(self) -> bool:
        return self._leads is not None and self._engine.repeats.is_wanted(self._leads)

    async def run(self, parse: Callable[[], CallRequest[Answer]]) -> Answered[Answer]:
        """Raises `CallError`. The request is parsed in here, so that a bad one is in the ledger too."""
        while True:
            try:
                async with self.record:
                    return await self._answer(parse())
            except StaleConfigError:
                await self.record.authenticate_again()

    async def _answer(self, request: CallRequest[Answer]) -> Answered[Answer]:
        caller, repeats = self.record.call.caller, self._engine.repeats
        route = request.plan(caller.config)
        deadline = self._started_at + self._time_limit(request, route)
        digest = request_digest(request, caller.config.version)
        # A budget of 0 is how an admin stops a member from searching.
        if digest is None or 0 in (caller.member.daily_credits, caller.member.monthly_credits):
            return await self._ask_entries(request, route, deadline)

        keep_seconds = caller.config.entries[WEB].value["cacheSeconds"]
        if self._options.wants_fresh:  # it leads nobody, so only a good answer is of use to others
            answer = await self._ask_entries(request, route, deadline)
            if answer.is_worth_keeping and keep_seconds:
                repeats.finish(digest, answer, keep_seconds)
            return answer

        if repeat := await repeats.follow_or_lead(digest, deadline - self._loop.time(), self.record.note_wait):
            await self.record.end(OK, repeat.entry_id, saved_credits=repeat.credits)
            repeat.from_cache = True
            return repeat
        self._leads = digest
        try:
            answer = await self._ask_entries(request, route, deadline)
        except BaseException as error:
            repeats.finish(digest, error, 0)
            raise
        finally:
            self._leads = None
        repeats.finish(digest, answer, keep_seconds)
        return answer

    async def _ask_entries(self, request: CallRequest[Answer], route: Route, deadline: float) -> Answered[Answer]:
        entry_caller = self._engine.entry_caller
        health = await entry_caller.health.of(route.entries)
        fallbacks: Fallbacks[Answer] = Fallbacks(entry_caller, self.record, deadline, self._options.lease)
        return await fallbacks.run(request, route, health)

    def _time_limit(self, request: CallRequest[Any], route: Route) -> float:
        """One limit for the whole call. It is longer than DSH's only where one entry may itself take longer."""
        return self._options.gives_up_after or max(DSH_SECONDS, request.longest_seconds(route.entries[0]))


def run_on_engine(
    request: HttpRequest, work: Callable[Concatenate[Engine, P], Awaitable[Answer]], *args: P.args, **kwargs: P.kwargs
) -> Answer:
    """For a view, which runs in a thread: run `work` on the worker's event loop, with its engine, and wait for it."""
    connection.close()  # so that no database connection is held while a vendor is slow
    return async_to_sync(work)(request.scope["engine"], *args, **kwargs)  # type: ignore[attr-defined]
