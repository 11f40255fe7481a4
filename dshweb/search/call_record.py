"""One call's side of `accounting`. It sees to it that the call is in the ledger once, however it ends."""

import asyncio
from typing import Any

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.threads import Batcher
from dshweb.search.accounting import AttemptResult, CallRef, FailCallJob, Job, Reservation, ReserveJob, SettleJob
from dshweb.usage.models import OK


class CallRecord:
    def __init__(self, writer: Batcher[Job, Any], call: CallRef) -> None:
        self.call = call
        self.settled: list[SettleJob] = []
        self._writer = writer
        self._reserving: asyncio.Future[Reservation] | None = None
        self._entry_id = ""  # of its latest attempt
        self._has_ended = False

    async def reserve(self, job: ReserveJob) -> Reservation:
        self._entry_id = job.entry_id
        self._reserving = self._writer.submit(job)
        reservation = await asyncio.shield(self._reserving)  # if the caller hangs up now, `abort` needs the result
        self._reserving, self.call = None, reservation.call
        return reservation

    async def settle(self, reservation: Reservation, result: AttemptResult) -> None:
        self._has_ended = result.outcome == OK
        self.settled.append(SettleJob(reservation, result))
        await self._writer.submit(self.settled[-1])

    async def fail(self, error: CallError) -> None:
        if not self._has_ended:
            self._has_ended = True
            await self._writer.submit(FailCallJob(self.call, error.cause.value, self._entry_id or error.entry_id))

    async def abort(self) -> None:
        """End a call that was cut off. An attempt that was reserved but not yet sent costs nothing."""
        if self._reserving:
            reservation = await self._reserving
            self.call = reservation.call
            if reservation.error is None:
                await self.settle(reservation, AttemptResult(Cause.ABORTED))
        await self.fail(CallError(Cause.ABORTED, ""))
