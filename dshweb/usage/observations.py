"""Each entry's health, from its latest attempts in the ledger. So every worker and every page sees the same."""

import time
from collections import defaultdict
from collections.abc import Iterable

from dshweb.core.db.sql import parse_db_time
from dshweb.entries.snapshots import Entries, Snapshot
from dshweb.routing import health
from dshweb.routing.health import Health, Observation
from dshweb.routing.status import TeamStatus
from dshweb.usage import sql
from dshweb.usage.models import ANSWERED, CONNECTION_TEST, OK, PENDING
from providers.contract import Operation

ATTEMPTS_READ = 200  # of each entry


def read_health(entries: Iterable[Snapshot]) -> dict[tuple[str, Operation], Health]:
    """The health of each of these entries that has a vendor, for each operation. It takes one query."""
    by_id = {entry.id: entry for entry in entries if entry.plugin.vendor}
    observations = defaultdict(list)
    rows = sql.latest_sent_attempts(list(by_id), ATTEMPTS_READ)
    for entry_id, operation, via, started_at, milliseconds, outcome in rows:
        # A draft that fails its connection test says nothing of the saved entry.
        if (sent_at := parse_db_time(started_at)) and (via != CONNECTION_TEST or outcome == OK):
            seconds = None if outcome == PENDING else milliseconds / 1000
            failure = "" if outcome in (*ANSWERED, PENDING) else outcome
            observations[entry_id, operation].append(Observation(sent_at.timestamp(), seconds, failure))
    now = time.time()
    return {
        (entry.id, operation): health.assess(entry, operation, observations[entry.id, operation], now)
        for entry in by_id.values()
        for operation in Operation
    }


def team_status(entries: Entries) -> TeamStatus:
    return TeamStatus(entries, read_health(entries.values()))
