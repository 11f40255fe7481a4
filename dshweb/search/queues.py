"""A bounded queue in front of each entry, in each worker."""

import asyncio

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause


class EntryQueue:
    def __init__(self, max_active: int, max_waiting: int) -> None:
        self.limits = (max_active, max_waiting)
        self._places = asyncio.Semaphore(max_active)
        self.inside = 0  # the calls that have a place or are waiting for one

    async def enter(self, deadline: float) -> CallError | None:
        """Wait for a place, and `leave` it afterwards. Returns the reason if the call gets none."""
        if self.inside >= sum(self.limits):
            return CallError(Cause.BUSY, _("Too many calls are waiting for this entry."), retry_after=1)
        self.inside += 1
        try:
            async with asyncio.timeout_at(deadline if self._places.locked() else None):  # a free place needs no timer
                await self._places.acquire()
        except BaseException as error:
            self.inside -= 1
            if isinstance(error, TimeoutError):
                return CallError(Cause.TIMEOUT, _("The time budget ran out while the call was queued."))
            raise
        return None

    def leave(self) -> None:
        self.inside -= 1
        self._places.release()
