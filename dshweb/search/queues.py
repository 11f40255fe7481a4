"""Where calls wait for a place at an entry, or for a key. Each worker has a queue for each entry and operation.

Each member has a line of their own, and the lines take turns.
"""

import asyncio
from bisect import insort
from collections import OrderedDict
from math import inf
from operator import attrgetter

from dshweb.pools.selection import KeyWait

# A burst is let through a few calls at a time, until answers have shown that the vendor takes that many at once.
# So if it is too fast, that is known before most of it has been sent.
FIRST_WINDOW = 2
WINDOW_GROWS_EVERY = 0.05  # seconds, by a quarter. It also grows by one with each answer
ASK_AGAIN_AFTER = 0.5  # seconds, at the most, since a key can be added or resumed meanwhile
RATE_MEASURED_OVER = 30  # seconds, roughly


class QueueRefusalError(Exception):
    """The call cannot have its turn in time."""

    def __init__(self, expected_wait: float, *, for_key: bool) -> None:
        self.expected_wait = expected_wait
        self.for_key = for_key  # False if it is places that are short


class Ticket:
    """One call's standing in a queue. It has a place from when `take_place` returns until `leave`."""

    __slots__ = ("_queue", "arrived_at", "granted", "has_place", "is_asking", "latest", "member_id", "waits")

    def __init__(self, queue: "CallQueue", member_id: int, latest: float) -> None:
        self._queue = queue
        self.member_id = member_id
        self.latest = latest  # the time on the loop's clock after which a place is of no use
        self.arrived_at = queue.loop.time()
        self.waits = 0  # how often it has had to wait
        self.has_place = False
        self.is_asking = False  # it has a place, and is asking the database for a key
        self.granted: asyncio.Future[None]

    async def take_place(self, after: KeyWait | None = None) -> None:
        """Raises `QueueRefusalError`. `after` is the wait that the call was told of, and keeps it at the front."""
        await self._queue.enter(self, after)

    def got_key(self) -> None:
        self._queue.note_key(self)

    def leave(self, *, answered: bool = False, too_fast: bool = False) -> None:
        if self.has_place:
            self._queue.leave(self, answered, too_fast)


class CallQueue:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.max_active, self.max_waiting = 1, 0
        self.active = self.waiting = 0
        self._lines: OrderedDict[int, list[Ticket]] = OrderedDict()  # by member, in the order of their turns
        self._window = FIRST_WINDOW
        self._admitted_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        # While keys are short, few calls ask for one at a time, and none asks before one can be free.
        self._asking = 0
        self._may_ask = inf
        self._key_free_at = 0.0
        self._ask_at = 0.0
        self._held_member, self._held_member_asks_at = 0, 0.0
        # How fast the queue has moved since it last had nobody waiting.
        self._busy_since, self._served = 0.0, 0.0

    async def enter(self, ticket: Ticket, after: KeyWait | None) -> None:
        now = self.loop.time()
        if after:
            self._hold(ticket, after, now)
        elif not self._lines and self.active < min(self._window, self.max_active):
            self._admit(ticket, now)
            return
        elif not ticket.waits:
            self._make_room(ticket, now)

        ticket.waits += 1
        ticket.granted = self.loop.create_future()
        insort(self._lines.setdefault(ticket.member_id, []), ticket, key=attrgetter("arrived_at"))
        self.waiting += 1
        if after:  # its turn came to nothing, so it is still its member's turn
            self._lines.move_to_end(ticket.member_id, last=False)
        expiry = self.loop.call_later(ticket.latest - now, self._turn_away, ticket, 1)
        self._advance()
        try:
            await ticket.granted
        except asyncio.CancelledError:
            self._remove(ticket)
            raise
        finally:
            expiry.cancel()

    def note_key(self, ticket: Ticket) -> None:
        ticket.is_asking = False
        self._asking -= 1
        self._may_ask += 1
        if self._lines:
            self._served += 1
            self._advance()

    def leave(self, ticket: Ticket, answered: bool, too_fast: bool) -> None:
        if answered and self._lines and self.active >= self._window:
            self._window += 1
        self._release(ticket)
        if too_fast:
            self._window = min(self._window, max(self.active, FIRST_WINDOW))
        if self._lines:
            self._advance()

    def _hold(self, ticket: Ticket, wait: KeyWait, now: float) -> None:
        if now + wait.for_member > ticket.latest:
            raise QueueRefusalError(wait.for_member, for_key=True)
        if ticket.has_place:
            self._release(ticket)
        if not self._lines and not ticket.waits:
            self._busy_since, self._served = now, 0
        self._may_ask = 1
        self._key_free_at = now + wait.for_anyone
        self._ask_at = now + min(wait.for_anyone, ASK_AGAIN_AFTER)
        self._held_member, self._held_member_asks_at = ticket.member_id, now + min(wait.for_member, ASK_AGAIN_AFTER)

    def _make_room(self, ticket: Ticket, now: float) -> None:
        """Refuse a new call at once if it would wait too long. In a full queue, the longest line gives way."""
        if not self._lines:
            self._busy_since, self._served = now, 0
        own_length = len(self._lines.get(ticket.member_id, ()))
        expected_wait = max(self._key_free_at - now, 0) if self._lines else 0
        busy_for = now - self._busy_since
        if busy_for >= 1 and self._served >= 3:
            ahead = sum(min(len(line), own_length + 1) for line in self._lines.values())
            expected_wait = max(expected_wait, 1.1 * (ahead + 1) * busy_for / self._served)
        if busy_for > RATE_MEASURED_OVER:
            self._busy_since, self._served = now - busy_for / 2, self._served / 2
        if now + expected_wait > ticket.latest:
            raise QueueRefusalError(expected_wait, for_key=self._is_short_of_keys())

        # Those that wait only for the window to grow do not count, since there are places for them.
        if self.active + self.waiting >= self.max_active + self.max_waiting:
            longest = max(self._lines.values(), key=len, default=[])
            if len(longest) <= own_length + 1:
                raise QueueRefusalError(1, for_key=False)
            self._turn_away(longest[-1], 1)

    def _advance(self) -> None:
        """Give out the places that are free, and set the timer if time alone can free another."""
        if self._timer:
            self._timer.cancel()
        while self._lines and self.active < self.max_active and self._asking < self._may_ask:
            now = self.loop.time()
            member_id = min(self._lines, key=lambda member_id: max(self._asks_at(member_id), now))
            is_full = self.active >= self._window
            ready_at = max(self._asks_at(member_id), self._admitted_at + WINDOW_GROWS_EVERY if is_full else 0)
            if ready_at > now:
                self._timer = self.loop.call_later(max(ready_at - now, 0.001), self._advance)
                return
            ticket = self._lines[member_id][0]
            self._lines.move_to_end(member_id)
            self._remove(ticket)
            if not ticket.granted.cancelled():
                self._window += (1 + self._window // 4) * is_full
                self._admit(ticket, now)
                ticket.granted.set_result(None)

    def _asks_at(self, member_id: int) -> float:
        return self._held_member_asks_at if member_id == self._held_member else self._ask_at

    def _admit(self, ticket: Ticket, now: float) -> None:
        ticket.has_place = ticket.is_asking = True
        self.active += 1
        self._asking += 1
        self._admitted_at = now

    def _release(self, ticket: Ticket) -> None:
        self.active -= 1
        self._asking -= ticket.is_asking
        ticket.has_place = ticket.is_asking = False

    def _turn_away(self, ticket: Ticket, expected_wait: float) -> None:
        if not ticket.granted.done():
            ticket.granted.set_exception(QueueRefusalError(expected_wait, for_key=self._is_short_of_keys()))
        self._remove(ticket)

    def _remove(self, ticket: Ticket) -> None:
        line = self._lines.get(ticket.member_id, [])
        if ticket in line:
            line.remove(ticket)
            self.waiting -= 1
            if not line:
                del self._lines[ticket.member_id]

    def _is_short_of_keys(self) -> bool:
        return self._key_free_at > self.loop.time() - 1
