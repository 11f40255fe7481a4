"""A worker's copy of its entries' health. Reading it never waits for the write lock."""

import time

from dshweb.core.db.threads import Batcher
from dshweb.entries.snapshots import Snapshot
from dshweb.routing.health import Health, HealthByEntry
from dshweb.usage import observations
from providers.contract import Operation

FRESH_SECONDS = 0.5


class HealthCache:
    def __init__(self) -> None:
        self._health: dict[tuple[str, Operation], Health] = {}
        self._read_at: dict[str, tuple[int, float]] = {}  # by entry: the revision that it was read for, and the time
        self._reader = Batcher(self._read)

    async def close(self) -> None:
        await self._reader.close()

    async def of(self, entries: list[Snapshot]) -> HealthByEntry:
        if self._stale(entries):
            await self._reader.submit(entries)
        return self._health

    def expire(self, entry: Snapshot) -> None:
        """Call this when an attempt has shown something new, such as that the entry may have begun to fail."""
        self._read_at.pop(entry.id, None)

    def _stale(self, entries: list[Snapshot]) -> list[Snapshot]:
        """A pair compares by revision first, so an entry that has been saved since is stale too."""
        oldest = time.monotonic() - FRESH_SECONDS
        return [entry for entry in entries if self._read_at.get(entry.id, (0, 0)) < (entry.revision, oldest)]

    def _read(self, routes: list[list[Snapshot]]) -> list[None]:
        stale = self._stale([entry for entries in routes for entry in entries])
        self._health |= observations.read_health(stale)
        self._read_at |= {entry.id: (entry.revision, time.monotonic()) for entry in stale}
        return [None] * len(routes)
