"""Keeping large replies from filling a worker's memory, or its event loop."""

import asyncio
from typing import Self

MIB = 1024 * 1024
LARGE = MIB  # a reply may be read this far without a lease
ROOM = 96 * MIB  # for the large replies of one worker, from when they are read until their callers have them
# Parsing cannot be interrupted, even in a thread. At this pace, it leaves most of the loop's time to other calls.
BYTES_A_SECOND = 100 * MIB


class LargeReplies:
    """Each worker has one."""

    def __init__(self) -> None:
        self.free = ROOM
        self.freed = asyncio.Event()
        self.next_turn = 0.0


class Lease:
    """The room that one request's replies take up. Use it in a `with` block, which gives the room back."""

    __slots__ = ("_replies", "size")

    def __init__(self, replies: LargeReplies) -> None:
        self._replies = replies
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.size:
            self._replies.free += self.size
            self._replies.freed.set()
            self.size = 0

    def part(self) -> "Lease":
        """A lease for one attempt. A failed attempt must give its room back, or its fallback could wait for ever."""
        return Lease(self._replies)

    def keep(self, part: "Lease") -> None:
        self.size, part.size = self.size + part.size, 0

    async def take(self, size: int) -> None:
        """Wait until there is room. Meanwhile the reply is not read, so its vendor holds it."""
        replies = self._replies
        while replies.free < size:
            replies.freed.clear()
            await replies.freed.wait()
        replies.free -= size
        self.size += size

    async def wait_to_parse(self, size: int) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(now, self._replies.next_turn)
        self._replies.next_turn = turn + size / BYTES_A_SECOND
        await asyncio.sleep(turn - now)
