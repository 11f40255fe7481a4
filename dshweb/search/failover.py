"""A call's attempts at one entry: the next key after a bad one, a wait after a rate limit, a retry after an outage."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from typing import Generic

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from dshweb.core.outbound.large_replies import LARGE, Lease
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.pools import selection
from dshweb.pools.selection import KeyNeed, KeyWait
from dshweb.routing.health import Health
from dshweb.search.call_record import CallRecord
from dshweb.search.call_requests import Answer, Answered, CallRequest
from dshweb.search.callers import CachedConfig
from dshweb.search.jobs import AttemptResult, Reservation
from dshweb.search.queues import CallQueue, QueueRefusalError, Ticket
from dshweb.search.sending import VendorError, milliseconds_since, send_attempt
from dshweb.usage.models import CONNECTION_TEST
from providers.contract import Operation, VendorRequest

RETRY_DELAY = 0.5
MAX_RETRY_DELAY = 2.0
MAX_THROTTLED = 3  # after this many 429s that blame no key, another key is unlikely to help
SEARCH_HEAD_START = 0.05  # where other operations count against the rate of searches, a search asks this much sooner

_KEY_FAULTS = frozenset({Cause.WRONG_KEY, Cause.NO_CREDIT, Cause.RATE_LIMIT, Cause.NOT_ENTITLED})
_BRIEF_OUTAGES = frozenset({502, 503, 504})


class WaitTooLongError(CallError):
    """No key or no place is free in the time that the call would wait."""


@dataclass(slots=True)
class Step(Generic[Answer]):
    """One entry that a call is to try, and on what terms."""

    entry: Snapshot
    request: CallRequest[Answer]
    health: Health
    is_fallback: bool
    patience: float | None = None  # the most seconds to wait for a key or a place, if less than the deadline allows
    has_rivals: bool = False  # an empty answer does not end the call
    note: str = ""
    # Called with True when an attempt has been sent, and with False when the call must wait before the next.
    on_sending: Callable[[bool], None] = lambda is_sending: None


@dataclass(slots=True)
class Failover(Generic[Answer]):
    client: HttpClient
    queue: CallQueue
    record: CallRecord
    config: CachedConfig
    step: Step[Answer]
    vendor_request: VendorRequest[Answer]
    deadline: float
    lease: Lease
    errors: list[VendorError] = field(default_factory=list)
    has_sent: bool = False
    retries: int = 0

    async def run(self) -> Answered[Answer]:
        ticket = Ticket(self.queue, self.record.call.caller.member.pk, self._latest_start())
        need, wait = self._first_need(), None
        while True:
            answer: Answered[Answer] | CallError | None = None
            try:
                reservation = await self._reserve(ticket, need, wait)
                answer, pause = await self._send(reservation)
            finally:
                is_too_fast = isinstance(answer, CallError) and answer.cause is Cause.RATE_LIMIT
                ticket.leave(answered=isinstance(answer, Answered), too_fast=is_too_fast)
            if isinstance(answer, Answered):
                return answer
            if not isinstance(answer, VendorError):
                raise answer

            self.errors.append(answer)
            wait = None
            if pause:  # the key is not free again before then, so there is no need to remember it as tried
                throttled = [error for error in self.errors[-MAX_THROTTLED:] if not error.failure.may_suspend_key]
                wait = pause if len(throttled) == MAX_THROTTLED else None
            elif answer.cause in _KEY_FAULTS:
                if reservation.credential.was_refused and need.tried:  # the pool has only such keys left
                    raise answer
                need = need._replace(tried=need.tried | {reservation.credential.number})
            else:
                await asyncio.sleep(self._retry_delay(answer))

    def _first_need(self) -> KeyNeed:
        entry, request = self.step.entry, self.vendor_request
        source, secrets = entry.credentials
        pool = entry.pool if source is KeySource.POOL else None
        is_test = self.record.call.caller.via == CONNECTION_TEST
        shape = selection.request_shape(request)
        return KeyNeed(entry.id, entry.vendor, pool, secrets or (None,), request.operation, shape, is_test)

    def _latest_start(self) -> float:
        """A call that is sent with too little time left is billed, but not answered."""
        now = self.queue.loop.time()
        latest = self.deadline - min(max(2 * self.step.health.usual_seconds, 0.5), (self.deadline - now) / 2)
        return latest if self.step.patience is None else min(latest, now + self.step.patience)

    async def _reserve(self, ticket: Ticket, need: KeyNeed, wait: KeyWait | None) -> Reservation:
        """Wait for a place and a key. The ticket keeps its place until the attempt has been settled."""
        started, step = time.monotonic(), self.step
        while True:
            if wait:
                step.on_sending(False)
                if need.operation is not Operation.SEARCH:
                    wait = KeyWait(wait.for_anyone + SEARCH_HEAD_START, wait.for_member + SEARCH_HEAD_START)
            try:
                await ticket.take_place(wait)
                if ticket.waits:
                    self.record.note_wait()
                result = await self.record.reserve(
                    self.config,
                    need,
                    self.vendor_request.credits,
                    is_fallback=step.is_fallback,
                    note=step.note,
                    waited=milliseconds_since(started),
                )
            except QueueRefusalError as refusal:
                raise self._wait_too_long(refusal) from None
            except CallError as error:
                raise self._no_key_left(error, need) from None
            if isinstance(result, Reservation):
                ticket.got_key()
                return result
            wait = result

    async def _send(self, reservation: Reservation) -> tuple[Answered[Answer] | CallError, KeyWait | None]:
        """Send and settle one attempt. After a rate limit, this also returns how long its key pauses."""
        step, request, started = self.step, self.vendor_request, time.monotonic()
        self.has_sent = True
        step.on_sending(True)
        try:
            with self.lease.part() as room:
                result, received = await send_attempt(
                    self.client, step.entry.vendor, request, reservation.credential.secret, self.deadline, room
                )
                is_empty = not isinstance(received, CallError) and step.request.is_empty(*received)
                if not (isinstance(received, CallError) or (is_empty and step.has_rivals)):
                    self.lease.keep(room)
        except BaseException as error:  # the vendor may bill the attempt all the same
            cause = self._why_cut_off(error, time.monotonic() - started)
            await self.record.settle(reservation, AttemptResult(cause, request.credits, milliseconds_since(started)))
            raise
        if isinstance(received, CallError):
            return received, await self.record.settle(reservation, result)

        is_large = len(received.reply.body) > LARGE
        answer = Answered(received.value, step.entry.id, result.credits, result.milliseconds, is_empty, is_large)
        del received  # a large reply's parsed form is not to be held while this waits
        if is_empty and step.has_rivals:
            result.outcome = Cause.EMPTY
        await self.record.settle(reservation, result)
        return answer, None

    def _why_cut_off(self, error: BaseException, seconds: float) -> Cause:
        if not isinstance(error, asyncio.CancelledError):
            return Cause.SERVER_ERROR
        # A crawl, a map or a search that reads its pages takes as long as the sites do, so it has no usual time.
        request = self.vendor_request
        has_usual_time = request.operation is Operation.FETCH or request.limits.reply_bytes <= LARGE
        if has_usual_time and self.step.health.is_hanging(seconds):
            return Cause.TOO_SLOW
        return Cause.NOT_NEEDED if self.record.is_ended else Cause.ABORTED

    def _wait_too_long(self, refusal: QueueRefusalError) -> CallError:
        if not refusal.for_key:
            message = _("Too many calls are waiting for this entry.")
            return WaitTooLongError(Cause.BUSY, message, retry_after=refusal.expected_wait)
        message = _("The keys of %(id)s are rate-limited, and this call would have to wait about %(seconds)d s.")
        message %= {"id": self.step.entry.id, "seconds": ceil(refusal.expected_wait)}
        vendors_words = [error.message for error in self.errors[-1:]]
        return WaitTooLongError(
            Cause.RATE_LIMIT, " ".join([message, *vendors_words]), retry_after=refusal.expected_wait
        )

    def _no_key_left(self, error: CallError, need: KeyNeed) -> CallError:
        """The pool's state explains the failure only if each key that failed was suspended. Else the vendor does."""
        key_errors = [each for each in self.errors if each.cause in _KEY_FAULTS]
        if not key_errors or error.cause is Cause.OVER_BUDGET:
            return error
        for each in reversed(key_errors):
            was_suspended = need.pool and each.failure.may_suspend_key and each.cause is not Cause.NOT_ENTITLED
            if need.is_connection_test or not was_suspended:
                return each
        return CallError(error.cause, f"{error.message} {key_errors[-1].message}", retry_after=error.retry_after)

    def _retry_delay(self, error: VendorError) -> float:
        """The seconds to wait before trying again. Raises the error if that is not allowed, or of no use."""
        delay = min(RETRY_DELAY if error.retry_after is None else error.retry_after, MAX_RETRY_DELAY)
        is_brief = error.status in _BRIEF_OUTAGES and error.cause is not Cause.BAD_REQUEST  # a dead page can be a 5xx
        in_time = self.queue.loop.time() + delay < self.deadline
        if not (is_brief and in_time and self.retries < self.step.entry.value.get("maxRetries", 0)):
            raise error
        self.retries += 1
        return delay
