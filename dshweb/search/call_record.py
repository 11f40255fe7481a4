"""One call's side of the ledger. It sees to it that the member pays for at most one attempt."""

import asyncio
from typing import Any, Self

from django.db import Error as DatabaseError

from dshweb.core.causes import VENDOR_FAULTS, CallError, Cause
from dshweb.core.db.threads import Batcher
from dshweb.pools.selection import KeyNeed, KeyWait
from dshweb.search.callers import CachedConfig, ConfigCache, StaleConfigError
from dshweb.search.jobs import AttemptResult, CallRef, EndJob, Job, Refusal, Reservation, ReserveJob, SettleJob
from dshweb.usage.models import OK

_NEVER_CHARGED = VENDOR_FAULTS | {Cause.NOT_NEEDED, Cause.SERVER_ERROR}


class CallRecord:
    """Make the call inside `async with` this. However the block ends, the call is then in the ledger exactly once.

    The exception is `StaleConfigError` before anything was written. Then the call is to be made again from the start.
    """

    def __init__(self, writer: Batcher[Job, Any], configs: ConfigCache, call: CallRef) -> None:
        self.call = call
        self.settled: list[SettleJob] = []
        self.is_ended = False
        self._is_fresh = False  # the caller was just authenticated in the database, and has not waited since
        self._writer = writer
        self._configs = configs
        self._refusals: list[Refusal] = []  # those that are not written yet
        self._entry_id = ""  # of its latest attempt
        self._is_paid = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After a database error nothing more can be written, so `ledger.release_abandoned` ends the call later."""
        if error is None or self.is_ended or isinstance(error, DatabaseError | StaleConfigError):
            return
        if isinstance(error, CallError):
            await self.end(error.cause, self._entry_id or error.entry_id)
        else:
            self._is_fresh = True  # there is nobody to make the call again for
            cause = Cause.ABORTED if isinstance(error, asyncio.CancelledError) else Cause.SERVER_ERROR
            await self.end(cause, self._entry_id)

    async def authenticate_again(self) -> None:
        caller = self.call.caller
        assert caller.token
        self.call.caller = await self._configs.authenticate(caller.token.digest, caller.via)
        self._is_fresh = True
        if self.call.id is None:
            self._refusals, self._entry_id, self.call.skipped = [], "", ""

    def note_wait(self) -> None:
        self._is_fresh = False

    def note_refusal(self, refusal: Refusal) -> None:
        self._refusals.append(refusal)
        self._entry_id = refusal.entry_id

    async def reserve(
        self, config: CachedConfig, need: KeyNeed, credits: int, *, is_fallback: bool, note: str, waited: int
    ) -> Reservation | KeyWait:
        """`config` is what the attempt was planned with. Raises `CallError` or `StaleConfigError`."""
        refusals, self._refusals = self._refusals, []
        charge = 0 if self._is_paid or self.is_ended else credits
        version = self._version_to_check(config)
        job = ReserveJob(self.call, need, is_fallback, note, waited, credits, charge, refusals, version)
        reserving = self._writer.submit(job)
        try:
            await reserving
        except asyncio.CancelledError:
            if isinstance(unsent := self._adopt(job, reserving.result()), Reservation):
                await self.settle(unsent, AttemptResult(Cause.NOT_NEEDED if self.is_ended else Cause.ABORTED))
            raise
        result = self._adopt(job, reserving.result())
        if isinstance(result, Exception):
            raise result
        return result

    async def settle(self, reservation: Reservation, result: AttemptResult) -> KeyWait | None:
        """The member pays for the first attempt that the vendor bills, unless the vendor was at fault."""
        is_charged = not (self._is_paid or self.is_ended or result.outcome in _NEVER_CHARGED)
        charge = result.credits if is_charged else 0
        ends_call = result.outcome == OK and not self.is_ended
        self._is_paid |= charge > 0
        self.is_ended |= ends_call
        self.settled.append(SettleJob(reservation, result, charge, ends_call))
        pause: KeyWait | None = await self._writer.submit(self.settled[-1])
        return pause

    async def end(self, outcome: str, entry_id: str, milliseconds: int = 0, saved_credits: int | None = None) -> None:
        """A call that has no row yet may have been judged by an old config, and then raises `StaleConfigError`."""
        version = None if self.call.id else self._version_to_check(self.call.caller.config)
        self.is_ended = True
        job = EndJob(self.call, str(outcome), entry_id, self._refusals, version, milliseconds, saved_credits)
        if stale := await self._writer.submit(job):
            self.is_ended = False
            raise stale

    def _version_to_check(self, config: CachedConfig) -> str | None:
        """Straight after authenticating there is no check, or a stream of changes could hold a call up for ever."""
        is_fresh, self._is_fresh = self._is_fresh and config is self.call.caller.config, False
        return None if is_fresh else config.version

    def _adopt(self, job: ReserveJob, result: Reservation | KeyWait | Exception) -> Reservation | KeyWait | Exception:
        if isinstance(result, Reservation):
            self.call.id, self._entry_id = result.call.id, job.need.entry_id
        else:
            self._refusals[:0] = job.refusals
        return result
