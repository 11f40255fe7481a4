"""The attempts of one call at one entry: the next key after a bad one, and the same key again after an outage."""

import asyncio
import time
from dataclasses import dataclass
from typing import Generic

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.pools.selection import Credential
from dshweb.search.accounting import AttemptResult, ReserveJob
from dshweb.search.call_record import CallRecord
from dshweb.search.call_requests import Answer
from dshweb.search.sending import VendorError, milliseconds_since, send_attempt
from providers.contract import VendorRequest

RETRY_DELAY = 0.5
MAX_RETRY_DELAY = 2.0
MAX_THROTTLED = 3  # after this many 429s that blame no key, another key is unlikely to help

_KEY_FAULTS = frozenset({Cause.WRONG_KEY, Cause.NO_CREDIT, Cause.RATE_LIMIT, Cause.NOT_ENTITLED})
_BRIEF_OUTAGES = frozenset({502, 503, 504})


@dataclass(slots=True)
class Failover(Generic[Answer]):
    client: HttpClient
    record: CallRecord
    entry: Snapshot
    is_fallback: bool
    request: VendorRequest[Answer]
    deadline: float
    tried_keys: frozenset[int | None] = frozenset()
    retries: int = 0

    async def run(self) -> Answer:
        source, secrets = self.entry.credentials
        if source is KeySource.POOL:
            return await self._try_pool()
        for secret in secrets[:-1]:
            try:
                return await self._try_key(Credential(secret))
            except VendorError as error:
                if error.cause not in _KEY_FAULTS:
                    raise
        return await self._try_key(Credential(secrets[-1] if secrets else None, is_only_key=len(secrets) <= 1))

    async def _try_pool(self) -> Answer:
        errors: list[VendorError] = []
        while True:
            try:
                return await self._try_key(None)
            except VendorError as error:
                errors.append(error)
                throttled = [
                    each for each in errors if each.cause is Cause.RATE_LIMIT and not each.failure.may_suspend_key
                ]
                if error.cause not in _KEY_FAULTS or len(throttled) >= MAX_THROTTLED:
                    raise
            except CallError as error:
                if not errors or error.cause not in _KEY_FAULTS | {Cause.NO_KEY}:
                    raise
                raise self._no_key_left(error, errors) from None

    def _no_key_left(self, pool_error: CallError, errors: list[VendorError]) -> CallError:
        """The pool's state explains the failure only if each key that failed was suspended. Else the vendor does."""
        for error in reversed(errors):
            if (
                self.record.call.is_connection_test
                or error.cause is Cause.NOT_ENTITLED
                or not error.failure.may_suspend_key
            ):
                return error
        message = f"{pool_error.message} {errors[-1].message}"
        return CallError(pool_error.cause, message, retry_after=pool_error.retry_after)

    async def _try_key(self, credential: Credential | None) -> Answer:
        """Reserve, send and settle with one key, as often as it may be retried. None takes the pool's next key."""
        pool = self.entry.pool if self.entry.key_source is KeySource.POOL else None
        is_retry = False
        while True:
            call, credits = self.record.call, self.request.credits
            reservation = await self.record.reserve(
                ReserveJob(call, self.entry.id, self.is_fallback, credits, pool, self.tried_keys, credential, is_retry)
            )
            if reservation.error:
                raise reservation.error
            credential = reservation.credential
            assert credential

            started = time.monotonic()
            try:
                result, answer = await send_attempt(
                    self.client, self.entry.vendor, self.request, credential.secret, self.deadline
                )
            except BaseException:  # the caller has hung up, but the vendor may bill the attempt all the same
                aborted = AttemptResult(Cause.ABORTED, credits, milliseconds_since(started))
                await self.record.settle(reservation, aborted)
                raise
            await self.record.settle(reservation, result)
            if not isinstance(answer, CallError):
                return answer

            self.tried_keys |= {credential.key_id}
            delay = self._retry_delay(answer, credential) if isinstance(answer, VendorError) else None
            if delay is None:
                raise answer
            self.retries += 1
            is_retry = True
            await asyncio.sleep(delay)

    def _retry_delay(self, error: VendorError, credential: Credential) -> float | None:
        """The seconds to wait before trying the same key again, or None if it is not to be retried."""
        delay = RETRY_DELAY if error.retry_after is None else error.retry_after
        if error.status in _BRIEF_OUTAGES and error.cause is not Cause.BAD_REQUEST:  # a dead page can be a 5xx too
            delay = min(delay, MAX_RETRY_DELAY)
        elif not (error.cause is Cause.RATE_LIMIT and credential.is_only_key and delay <= MAX_RETRY_DELAY):
            return None
        in_time = asyncio.get_running_loop().time() + delay < self.deadline
        return delay if in_time and self.retries < self.entry.value.get("maxRetries", 0) else None
