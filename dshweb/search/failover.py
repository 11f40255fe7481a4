"""The attempts of one call through one entry: the next key after a bad one, and retries after an outage."""

import asyncio
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import MAY_BE_BILLED, CallError, Cause
from dshweb.core.db.threads import Batcher
from dshweb.core.outbound.http_client import HttpClient
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.pools.selection import Credential
from dshweb.search import clerk
from dshweb.search.attempts import Attempt, Errand
from dshweb.search.sending import EmptyAnswerError, VendorError, read, send
from dshweb.usage.models import OK
from providers.contract import VendorRequest

T = TypeVar("T")

RETRY_DELAY = 0.5
MAX_RETRY_DELAY = 2.0
MAX_THROTTLED = 3  # after this many 429s that blame no key, another key is unlikely to help

_KEY_FAULTS = frozenset({Cause.WRONG_KEY, Cause.NO_CREDIT, Cause.RATE_LIMIT, Cause.NOT_ENTITLED})
_PASSING_OUTAGES = frozenset({502, 503, 504})


@dataclass(slots=True)
class Failover(Generic[T]):
    books: Batcher[clerk.Job, None]
    client: HttpClient
    errand: Errand
    entry: Snapshot
    call: VendorRequest[T]
    deadline: float
    tried: frozenset[int | None] = frozenset()
    retries: int = 0

    async def run(self) -> T:
        source, secrets = self.entry.credentials
        if source is KeySource.POOL:
            return await self._through_pool()
        for secret in secrets[:-1]:
            try:
                return await self._with_retries(Credential(secret))
            except VendorError as failure:
                if failure.cause not in _KEY_FAULTS:
                    raise
        return await self._with_retries(Credential(secrets[-1] if secrets else None, only=len(secrets) <= 1))

    async def _through_pool(self) -> T:
        failures: list[VendorError] = []
        while True:
            try:
                return await self._with_retries(None)
            except VendorError as failure:
                failures.append(failure)
                throttled = sum(one.cause is Cause.RATE_LIMIT and not one.verdict.whole_key for one in failures)
                if failure.cause not in _KEY_FAULTS or throttled >= MAX_THROTTLED:
                    raise
            except CallError as failure:
                if not failures or failure.cause not in _KEY_FAULTS | {Cause.NO_KEY}:
                    raise
                raise self._no_key_left(failure, failures) from None

    def _no_key_left(self, of_pool: CallError, failures: list[VendorError]) -> CallError:
        """The state of the pool explains it only if every key that failed was benched."""
        for failure in reversed(failures):
            if self.errand.probing or failure.cause is Cause.NOT_ENTITLED or not failure.verdict.whole_key:
                return failure
        return CallError(of_pool.cause, f"{of_pool.message} {failures[-1].message}", retry_after=of_pool.retry_after)

    async def _with_retries(self, credential: Credential | None) -> T:
        """Use one key: the given one, or the pool's next."""
        call = self.call
        pool = self.entry.pool if self.entry.source is KeySource.POOL else None
        retrying = False
        while True:
            attempt = Attempt(
                self.errand, self.entry.id, call.operation, call.credits, pool, self.tried, credential, retrying
            )
            try:
                return await self._attempt(attempt)
            except VendorError as failure:
                assert attempt.credential
                credential, retrying = attempt.credential, True
                self.tried |= {credential.key_id}
                delay = self._retry_delay(failure, credential)
                if delay is None:
                    raise
            self.retries += 1
            await asyncio.sleep(delay)

    def _retry_delay(self, failure: VendorError, credential: Credential) -> float | None:
        delay = RETRY_DELAY if failure.retry_after is None else failure.retry_after
        if failure.status in _PASSING_OUTAGES:
            delay = min(delay, MAX_RETRY_DELAY)
        elif not (failure.cause is Cause.RATE_LIMIT and credential.only and delay <= MAX_RETRY_DELAY):
            return None
        in_time = asyncio.get_running_loop().time() + delay < self.deadline
        return delay if in_time and self.retries < self.entry.value.get("maxRetries", 0) else None

    async def _attempt(self, attempt: Attempt) -> T:
        attempt.outcome = Cause.ABORTED  # unless we get further
        try:
            await self.books.submit(("open", attempt))
            if attempt.refusal:
                raise attempt.refusal
            return await self._exchange(attempt)
        finally:
            if not attempt.refusal:
                await self.books.submit(("close", attempt))

    async def _exchange(self, attempt: Attempt) -> T:
        assert attempt.credential
        vendor, call, clock = self.entry.vendor, self.call, asyncio.get_running_loop().time
        started = clock()
        if started >= self.deadline:
            attempt.outcome = Cause.TIMEOUT
            raise CallError(Cause.TIMEOUT, _("The time budget ran out before the call could be sent."))
        attempt.charged = call.credits  # from here on the vendor may bill it, even if the caller hangs up
        try:
            reply = await send(self.client, vendor, call, attempt.credential.secret, self.deadline)
            attempt.status = reply.status
            result = read(vendor, call, reply)
        except CallError as failure:
            attempt.outcome = failure.cause
            attempt.verdict = (
                failure.verdict if isinstance(failure, VendorError) and failure.verdict.whole_key else None
            )
            if isinstance(failure, EmptyAnswerError):
                attempt.charged = call.cost(reply)
            elif failure.cause not in MAY_BE_BILLED:
                attempt.charged = 0
            raise
        finally:
            attempt.milliseconds = round((clock() - started) * 1000)
        attempt.outcome, attempt.charged = OK, call.cost(reply)
        return result
