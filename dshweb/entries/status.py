"""What the next search or fetch would meet. It asks the functions that the gateway itself goes through."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.utils import timezone

from dshweb.causes import Failed
from dshweb.entries import remedies, routing
from dshweb.entries.routing import Entries
from dshweb.entries.snapshots import Snapshot, Source
from dshweb.pools import states
from providers.contract import Operation


@dataclass(frozen=True)
class Service:
    """Who serves one operation. If nobody does, `failure` is what the caller would be told."""

    operation: Operation
    entry: Snapshot | None
    failure: Failed | None
    passed_over: list[tuple[Snapshot, Failed]]  # the entries that would be tried first, and why each cannot serve


class TeamStatus:
    """It knows the settings and the keys' states. What a vendor will do is known only from calls to it."""

    def __init__(self, entries: Entries) -> None:
        self.entries, self._now = entries, timezone.now()
        pools = {entry.pool.pk for entry in entries.values() if entry.pool}
        self._counts = states.count(list(pools), self._now)

    def refusal(self, entry: Snapshot, operation: Operation) -> Failed | None:
        """Why this vendor's entry could not make such a call, whether or not it is on."""
        refusal = entry.refusal(operation)
        if refusal is None and entry.pool and entry.source is Source.POOL:
            refusal = states.refusal(entry.pool, self._counts[entry.pool.pk], self._now)
        if refusal is None:
            return None
        refusal.entry_id = entry.id
        return remedies.fitted(refusal, entry)

    def service(self, operation: Operation) -> Service:
        return self._service(self.entries, operation)

    def services(self) -> list[Service]:
        return [self.service(operation) for operation in routing.PINS]

    def without(self, entry: Snapshot) -> Iterator[Service]:
        """For each operation that this entry serves, what would become of it if the entry were switched off."""
        rest = {**self.entries, entry.id: replace(entry, enabled=False)}
        for service in self.services():
            if service.entry and service.entry.id == entry.id:
                yield self._service(rest, service.operation)

    def _service(self, entries: Entries, operation: Operation) -> Service:
        try:
            route = routing.route(entries, operation)
        except Failed as failure:
            return Service(operation, None, failure, [])
        passed_over: list[tuple[Snapshot, Failed]] = []
        for entry in route.entries:
            refusal = self.refusal(entry, operation)
            if refusal is None:
                return Service(operation, entry, None, passed_over)
            passed_over.append((entry, refusal))
        return Service(operation, None, passed_over[-1][1], passed_over[:-1])
