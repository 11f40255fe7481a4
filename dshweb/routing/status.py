"""Who would serve the next search or fetch. The answer comes from the same functions that the gateway uses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

from django.utils import timezone

from dshweb.core.causes import CallError, Cause
from dshweb.entries import pins
from dshweb.entries.snapshots import Entries, KeySource, Snapshot
from dshweb.pools import key_states
from dshweb.routing import remedies, routes
from dshweb.routing.health import HealthByEntry
from providers.contract import Operation

LONGEST_WAIT_SECONDS = 25  # for a key, at the usual time limit of a search


@dataclass(frozen=True)
class ServingStatus:
    """Who serves one operation. If nobody does, `failure` is what the caller would be told."""

    operation: Operation
    entry: Snapshot | None
    failure: CallError | None
    passed_over: list[tuple[Snapshot, CallError]]  # the entries that would be tried first, and why each cannot serve


class TeamStatus:
    """Works from the settings, the keys' states and the entries' health."""

    def __init__(self, entries: Entries, health: HealthByEntry) -> None:
        self.entries = entries
        self.health = health
        self._now = timezone.now()
        pools = {entry.pool.pk for entry in entries.values() if entry.pool}
        self._counts = key_states.count_keys(list(pools), self._now)

    def call_error(self, entry: Snapshot, operation: Operation) -> CallError | None:
        """Why this vendor's entry could not make such a call, whether or not it is on."""
        error = entry.call_error(operation)
        if error is None and entry.pool and entry.key_source is KeySource.POOL:
            error = key_states.pool_error(entry.pool, self._counts[entry.pool.pk], self._now)
        if error is None or (error.retry_after or inf) <= routes.BRIEF_WAIT_SECONDS:
            return None
        error.entry_id = entry.id
        return remedies.add_remedy(error, entry)

    def services(self) -> list[ServingStatus]:
        return [self.service(operation) for operation in pins.PIN_FIELDS]

    def if_switched_off(self, entry: Snapshot) -> Iterator[ServingStatus]:
        """For each operation that this entry serves, what would become of it if the entry were switched off."""
        rest = {**self.entries, entry.id: replace(entry, enabled=False)}
        for service in self.services():
            if service.entry and service.entry.id == entry.id:
                yield self.service(service.operation, rest)

    def service(self, operation: Operation, entries: Entries | None = None) -> ServingStatus:
        try:
            route = routes.plan_route(entries or self.entries, operation)
        except CallError as failure:
            return ServingStatus(operation, None, failure, [])
        order = routes.failing_last(route, operation, self.health)
        errors = {entry: error for entry in order if (error := self.call_error(entry, operation))}
        soonest = min(errors, key=lambda entry: errors[entry].retry_after or inf, default=None)
        serving = next((entry for entry in order if entry not in errors), None)
        if serving is None and soonest and (errors[soonest].retry_after or inf) < LONGEST_WAIT_SECONDS:
            serving = soonest  # the call would wait for its key
        if serving is None:
            *passed_over, (_last_entry, last_error) = errors.items()
            return ServingStatus(operation, None, last_error, passed_over)
        failing = CallError(Cause.FAILING, "")
        earlier = route.entries[: route.entries.index(serving)]
        return ServingStatus(operation, serving, None, [(entry, errors.get(entry, failing)) for entry in earlier])
