"""One call's side of `accounting`."""

import asyncio
from typing import Any, Self

from django.db import Error as DatabaseError

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.threads import Batcher
from dshweb.search.accounting import AttemptResult, CallRef, FailCallJob, Job, Reservation, ReserveJob, SettleJob


class CallRecord:
    """Make the call inside `async with` this. However the block ends, the call is then in the ledger exactly once."""

    def __init__(self, writer: Batcher[Job, Any], call: CallRef) -> None:
        self.call = call
        self.settled: list[SettleJob] = []
        self._writer = writer
        self._reserving: asyncio.Future[Reservation] | None = None
        self._entry_id = ""  # of its latest attempt

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After a database error nothing more can be written, so `ledger.release_abandoned` ends the call later."""
        if isinstance(error, CallError):
            await self._fail(error.cause, error.entry_id)
        elif error and not isinstance(error, DatabaseError):
            await asyncio.shield(self._abort())

    async def reserve(self, job: ReserveJob) -> Reservation:
        self._entry_id = job.entry_id
        self._reserving = self._writer.submit(job)
        reservation = await asyncio.shield(self._reserving)  # if the caller hangs up now, `_abort` needs the result
        self._reserving, self.call = None, reservation.call
        return reservation

    async def settle(self, reservation: Reservation, result: AttemptResult) -> None:
        self.settled.append(SettleJob(reservation, result))
        await self._writer.submit(self.settled[-1])

    async def _fail(self, cause: Cause, entry_id: str = "") -> None:
        """If an attempt has succeeded, that has ended the call, and the ledger ignores this."""
        await self._writer.submit(FailCallJob(self.call, cause.value, self._entry_id or entry_id))

    async def _abort(self) -> None:
        """End a call that was cut off. An attempt that was reserved but not yet sent costs nothing."""
        if self._reserving:
            reservation = await self._reserving
            self.call = reservation.call
            if reservation.error is None:
                await self.settle(reservation, AttemptResult(Cause.ABORTED))
        await self._fail(Cause.ABORTED)
