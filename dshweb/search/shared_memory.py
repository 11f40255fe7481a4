"""The block of memory in which a server's workers keep answers for each other. It is never on disk.

It has a table of slots, one for each request that is under way or was answered, and a ring of answers. A new answer
overwrites the oldest. Two requests that fall on one slot displace each other, which costs only a call to the vendor.
"""

import mmap
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

VARIABLE = "DSHWEB_SHARED_MEMORY"  # set by `dshweb serve` for its workers
SIZE = 16 * 1024 * 1024
SLOTS = 16384

_WRITTEN = struct.Struct("Q")  # the bytes that were ever written to the ring, which give each answer its position
_SLOT = struct.Struct("16sIdddQI")
_RING_START = _WRITTEN.size + SLOTS * _SLOT.size
_RING_SIZE = SIZE - _RING_START


class Slot(NamedTuple):
    """Times are in seconds since 1970."""

    digest: bytes  # of the request
    process: int = 0  # the worker that is making the call, or 0 if none is
    claimed_until: float = 0
    wanted_at: float = 0  # when another caller last looked for its answer
    fresh_until: float = 0
    position: int = 0  # of its latest answer
    length: int = 0


def share_with_workers() -> None:
    """Call this before starting them. Only Linux has files that are sure to stay in memory, so elsewhere each worker
    has a block of its own.
    """
    if sys.platform == "linux":
        descriptor = os.memfd_create("dshweb-answers")
        os.ftruncate(descriptor, SIZE)
        os.environ[VARIABLE] = f"/proc/{os.getpid()}/fd/{descriptor}"


class SharedMemory:
    """Use the other methods only inside `locked`."""

    def __init__(self) -> None:
        path = os.environ.get(VARIABLE)
        self._descriptor = os.open(path, os.O_RDWR) if path else -1
        self._memory = mmap.mmap(self._descriptor, SIZE)

    def close(self) -> None:
        self._memory.close()
        if self._descriptor >= 0:
            os.close(self._descriptor)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A holder only copies bytes, so the wait is brief. The lock ends if its holder dies."""
        if self._descriptor < 0:
            yield
            return
        os.lockf(self._descriptor, os.F_LOCK, 0)
        try:
            yield
        finally:
            os.lockf(self._descriptor, os.F_ULOCK, 0)

    @property
    def next_position(self) -> int:
        return int(_WRITTEN.unpack_from(self._memory)[0])

    def get_slot(self, digest: bytes) -> Slot:
        slot = Slot._make(_SLOT.unpack_from(self._memory, _offset_of(digest)))
        return slot if slot.digest == digest else Slot(digest)

    def put_slot(self, slot: Slot) -> None:
        _SLOT.pack_into(self._memory, _offset_of(slot.digest), *slot)

    def read(self, slot: Slot) -> bytes | None:
        """The slot's answer, unless it has none, or that has been overwritten."""
        if not slot.length or slot.position + _RING_SIZE < self.next_position:
            return None
        start = _RING_START + slot.position % _RING_SIZE
        return self._memory[start : start + slot.length]

    def append(self, answer: bytes) -> int:
        """Return the answer's position."""
        position = self.next_position
        if position % _RING_SIZE + len(answer) > _RING_SIZE:  # an answer is never split over the ring's end
            position += _RING_SIZE - position % _RING_SIZE
        _WRITTEN.pack_into(self._memory, 0, position + len(answer))  # first, so that a crash leaves no half-true answer
        start = _RING_START + position % _RING_SIZE
        self._memory[start : start + len(answer)] = answer
        return position


def _offset_of(digest: bytes) -> int:
    return _WRITTEN.size + int.from_bytes(digest[:4]) % SLOTS * _SLOT.size
