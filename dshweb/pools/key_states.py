"""Each key's state, and whether a pool has a key to give. The gateway, the pages and the alerts all ask here."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import CharField, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.sql import to_db_time
from dshweb.pools import sql
from dshweb.pools.models import Key, KeyState, Pool

IN_ROTATION = (KeyState.ACTIVE, KeyState.COOLING)  # a cooling key is soon back


class KeyCounts:
    """A pool's keys by their state, and how fresh their usage reports are."""

    def __init__(self, by_state: dict[str, sql.KeysInState]) -> None:
        self.states = {state: by_state[state].key_count for state in KeyState if state in by_state}
        # When the first cooling key is back.
        self.cooled_at = by_state[KeyState.COOLING].first_cooling_end if KeyState.COOLING in by_state else None
        # Whether a spent key has used its allowance, and was not refused over a bill or a spend cap.
        self.out_of_credit = KeyState.SPENT in by_state and by_state[KeyState.SPENT].showing_in_usage > 0

        in_rotation = [keys for state, keys in by_state.items() if state in IN_ROTATION]
        self.in_rotation = sum(keys.key_count for keys in in_rotation)
        self.has_unchecked = any(keys.unchecked for keys in in_rotation)
        self.has_failed_check = any(keys.failing for keys in in_rotation)
        oldest_check = min((keys.oldest_check for keys in in_rotation if keys.oldest_check), default=None)
        newest_check = max((keys.newest_check for keys in by_state.values() if keys.newest_check), default=None)
        self.checked_at = oldest_check or newest_check


def with_state(keys: QuerySet[Key]) -> QuerySet[Key]:
    """The keys, each annotated with its `state`."""
    return keys.annotate(state=RawSQL(sql.KEY_STATE, [to_db_time(timezone.now())], CharField()))


def count_keys(pool_ids: Sequence[int], now: datetime) -> dict[int, KeyCounts]:
    by_pool = sql.keys_by_state(pool_ids, now)
    return {pool_id: KeyCounts(by_pool[pool_id]) for pool_id in pool_ids}


def pool_error(pool: Pool, counts: KeyCounts, now: datetime) -> CallError | None:
    """Why the pool has no key to give, or None if it has one. Of several causes, it names the one that ends first."""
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
