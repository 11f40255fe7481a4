"""Trying one entry for a call, with what a worker keeps for that: connections, queues and each entry's health."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.db import Error as DatabaseError
from django.utils.translation import gettext as _

from dshweb.core.causes import VENDOR_FAULTS, CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from dshweb.core.outbound.large_replies import LargeReplies, Lease
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.routing import remedies
from dshweb.search.call_record import CallRecord
from dshweb.search.call_requests import Answer, Answered, SearchRequest
from dshweb.search.callers import CachedConfig, StaleConfigError
from dshweb.search.failover import Failover, Step
from dshweb.search.health_cache import HealthCache
from dshweb.search.jobs import Refusal
from dshweb.search.queues import CallQueue
from dshweb.search.sending import VendorError
from providers.contract import Operation, VendorRequest
from providers.replies import BadRequestError


class QueryTooLongError(CallError):
    def __init__(self, length: int, message: str) -> None:
        super().__init__(Cause.BAD_REQUEST, message)
        self.length = length  # the most characters that the vendor takes


def time_limit(entry: Snapshot, request: VendorRequest[Any]) -> float:
    """The seconds that one entry may take, for the wait in its queue and all attempts with its keys."""
    timeout_ms = entry.value.get("searchTimeoutMs") if request.operation is Operation.SEARCH else None
    return timeout_ms / 1000 if timeout_ms else request.limits.seconds


class EntryCaller:
    def __init__(self, client: HttpClient) -> None:
        self.client = client
        self.health = HealthCache()
        self.large_replies = LargeReplies()
        self.queues: dict[tuple[str, Operation], CallQueue] = {}
        self._trials: set[asyncio.Task[None]] = set()
        self._last_trials: dict[tuple[str, Operation], float | None] = {}

    async def close(self) -> None:
        for trial in self._trials:
            trial.cancel()
        await asyncio.gather(*self._trials, return_exceptions=True)
        await self.health.close()

    async def call(
        self, record: CallRecord, config: CachedConfig, step: Step[Answer], deadline: float, lease: Lease
    ) -> Answered[Answer]:
        """`config` is what the step was planned with. Raises `CallError`, or `StaleConfigError` if nothing was sent."""
        while True:
            if config is not record.call.caller.config:
                config = record.call.caller.config
                step = replace(step, entry=_same_entry(config, step))
            try:
                return await self._call(record, config, step, deadline, lease)
            except StaleConfigError:
                if record.call.id is None:
                    raise
                await record.authenticate_again()

    def start_trial(self, record: CallRecord, config: CachedConfig, step: Step[Answer], deadline: float) -> None:
        """Send an answered call to a failing entry too, to learn whether it is well. Nobody waits for that."""
        name = step.entry.id, step.request.operation
        if self._last_trials.get(name) != step.health.trial_at:  # otherwise another call has just started this trial
            self._last_trials[name] = step.health.trial_at
            trial = asyncio.create_task(self._run_trial(record, config, step, deadline))
            self._trials.add(trial)
            trial.add_done_callback(self._trials.discard)

    async def _run_trial(self, record: CallRecord, config: CachedConfig, step: Step[Answer], deadline: float) -> None:
        earlier_attempts = len(record.settled)
        with Lease(self.large_replies) as lease, suppress(CallError, DatabaseError):
            await self.call(record, config, step, deadline, lease)
        if len(record.settled) == earlier_attempts:  # it could not be sent, so the next call may try
            del self._last_trials[step.entry.id, step.request.operation]

    async def _call(
        self, record: CallRecord, config: CachedConfig, step: Step[Answer], deadline: float, lease: Lease
    ) -> Answered[Answer]:
        entry, request = step.entry, step.request
        try:
            vendor_request = request.for_entry(entry)
        except BadRequestError as error:
            raise CallError(Cause.BAD_REQUEST, str(error), entry_id=entry.id) from None
        queue = self._queue_of(entry, request.operation, config)
        deadline = min(deadline, queue.loop.time() + time_limit(entry, vendor_request))
        failover = Failover(self.client, queue, record, config, step, vendor_request, deadline, lease)
        try:
            if refusal := entry.call_error(request.operation) or _query_too_long(step):
                raise refusal
            answer = await failover.run()
        except CallError as error:
            if not failover.has_sent:
                pool = entry.pool if entry.key_source is KeySource.POOL else None
                cause = Cause.QUERY_TOO_LONG if isinstance(error, QueryTooLongError) else error.cause
                record.note_refusal(Refusal(entry.id, step.is_fallback, pool.pk if pool else None, cause.value))
            elif error.cause in VENDOR_FAULTS and not step.health.is_failing:
                self.health.expire(entry)
            if isinstance(error, VendorError) and error.failure.max_query_length and isinstance(request, SearchRequest):
                raise QueryTooLongError(error.failure.max_query_length, error.message) from None
            raise remedies.add_remedy(error, entry) from None
        if step.health.is_failing or not step.health.answers:
            self.health.expire(entry)
        return answer

    def _queue_of(self, entry: Snapshot, operation: Operation, config: CachedConfig) -> CallQueue:
        queue = self.queues.get((entry.id, operation)) or self.queues.setdefault((entry.id, operation), CallQueue())
        settings = config.entries[WEB].value
        queue.max_active, queue.max_waiting = settings["maxActive"], settings["maxWaiting"]
        return queue


def _same_entry(config: CachedConfig, step: Step[Any]) -> Snapshot:
    """The step's entry as it is now, after a change of config in the middle of the call."""
    for entry in step.request.plan(config).entries:
        if entry.id == step.entry.id:
            return entry
    raise CallError(Cause.PROVIDER_OFF, _("The entry %(id)s is off.") % {"id": step.entry.id})


def _query_too_long(step: Step[Any]) -> CallError | None:
    length = step.entry.vendor.max_query_length
    if length and isinstance(step.request, SearchRequest) and len(step.request.query) > length:
        return QueryTooLongError(length, "")
    return None
