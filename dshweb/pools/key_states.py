"""Each key's state, and whether a pool has a key to give. The gateway, the pages and the alerts all ask here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from django.db.models import CharField, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db import sql
from dshweb.pools.models import Key, KeyState, Pool

# The one rule for a key's state. It is SQL so that the database can choose and count keys by it. It takes the time.
STATE = "CASE WHEN paused THEN 'paused' WHEN cooling_until <= %s THEN 'active' ELSE vendor_state END"
IN_ROTATION = (KeyState.ACTIVE, KeyState.COOLING)  # a cooling key is soon back

_COUNTS = """
    SELECT pool_id, {state}, COUNT(*), COUNT(account_id), COUNT(NULLIF(check_error, '')),
        COUNT(*) FILTER (WHERE shows_in_usage), MIN(cooling_until), MIN(checked_at), MAX(checked_at)
    FROM pools_key WHERE pool_id IN ({pools}) GROUP BY 1, 2
"""


@dataclass
class KeyCounts:
    """A pool's keys by their state, and how fresh the readings of those in rotation are."""

    states: dict[KeyState, int] = field(default_factory=dict)
    cooled_at: datetime | None = None  # when the first cooling key is back
    out_of_credit: bool = False  # a spent key has used its allowance, and was not refused over a bill or a spend cap
    unread: int = 0
    failing: int = 0  # whose last reading failed
    oldest_reading: datetime | None = None
    newest_reading: datetime | None = None  # of any key

    @property
    def in_rotation(self) -> int:
        return sum(self.states.get(state, 0) for state in IN_ROTATION)


def with_state(keys: QuerySet[Key]) -> QuerySet[Key]:
    """The keys, each with its `state`."""
    return keys.annotate(state=RawSQL(STATE, [sql.to_db_time(timezone.now())], CharField()))


def count_keys(pool_ids: Sequence[int], now: datetime) -> defaultdict[int, KeyCounts]:
    found: defaultdict[int, KeyCounts] = defaultdict(KeyCounts)
    statement = _COUNTS.format(state=STATE, pools=", ".join(["%s"] * len(pool_ids)))
    rows = sql.fetch_all(statement, [sql.to_db_time(now), *pool_ids]) if pool_ids else []
    for pool_id, state, keys, read, failing, showing, *moments in sorted(
        rows, key=lambda row: KeyState.values.index(row[1])
    ):
        counts, (cooling_until, oldest, newest) = found[pool_id], map(read_moment, moments)
        counts.states[KeyState(state)] = keys
        counts.newest_reading = max(filter(None, [counts.newest_reading, newest]), default=None)
        if state == KeyState.COOLING:
            counts.cooled_at = cooling_until
        if state == KeyState.SPENT:
            counts.out_of_credit = showing > 0
        if state in IN_ROTATION:
            counts.unread += keys - read
            counts.failing += failing
            counts.oldest_reading = min(filter(None, [counts.oldest_reading, oldest]), default=None)
    return found


def pool_error(pool: Pool, counts: KeyCounts, now: datetime) -> CallError | None:
    """Why the pool has no key to give, led by whatever will pass soonest. None if it has one."""
    if KeyState.ACTIVE in counts.states:
        return None
    summary = ", ".join(f"{number} {str(state.label).lower()}" for state, number in counts.states.items())
    message = _("The pool %(pool)s has no key that can be used (%(states)s).") % {"pool": pool.name, "states": summary}
    if counts.cooled_at:
        return CallError(Cause.RATE_LIMIT, message, retry_after=(counts.cooled_at - now).total_seconds())
    if KeyState.SPENT in counts.states:
        blocked = _("See the vendor's reason on the pool's page, and settle it on the vendor's site.")
        return CallError(Cause.NO_CREDIT, message, remedy="" if counts.out_of_credit else blocked)
    if KeyState.INVALID in counts.states:
        return CallError(Cause.WRONG_KEY, message)
    return CallError(Cause.NO_KEY, message, remedy=_("Resume a key, or add one.") if counts.states else "")


def read_moment(value: object) -> datetime | None:
    """SQLite gives an aggregate's time as text. Both databases give it in UTC."""
    return datetime.fromisoformat(str(value)).replace(tzinfo=UTC) if value else None
