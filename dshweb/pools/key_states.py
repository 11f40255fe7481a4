"""Each key's state, how a vendor's verdict changes it, and whether a pool has a key to give."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import CharField, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.sql import to_db_time
from dshweb.pools import sql
from dshweb.pools.models import Key, KeyState, Pool
from providers.contract import VendorFailure, Verdict

IN_ROTATION = (KeyState.ACTIVE, KeyState.COOLING)  # a cooling key is soon back
MAX_COOLING_SECONDS = 3600


class KeyCounts:
    """A pool's keys by their state, and how fresh their usage reports are."""

    def __init__(self, by_state: dict[str, sql.KeysInState]) -> None:
        self.states = {state: by_state[state].key_count for state in KeyState if state in by_state}
        # When the first cooling key is back.
        self.cooled_at = by_state[KeyState.COOLING].first_cooling_end if KeyState.COOLING in by_state else None
        # Whether a spent key has used its allowance, and was not refused over a bill or a spend cap.
        self.out_of_credit = KeyState.SPENT in by_state and by_state[KeyState.SPENT].out_of_credit > 0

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


class PoolErrors:
    """Why a call gets no further key from a pool. Call it while holding the write lock.

    Saying why takes a count of all the pool's keys. So each count is used again, for a millisecond for each key in it,
    and a call costs the same however large the pool is.
    """

    def __init__(self) -> None:
        self._counts: dict[int, tuple[KeyCounts, str, float]] = {}  # with the config version, and when it is too old

    def explain(self, pool: Pool, config_version: str, now: datetime) -> CallError:
        counts, version, too_old_at = self._counts.get(pool.pk, (None, "", 0))
        if counts is None or version != config_version or time.monotonic() > too_old_at:
            counts = count_keys([pool.pk], now)[pool.pk]
            self._counts[pool.pk] = counts, config_version, time.monotonic() + sum(counts.states.values()) / 1000
        all_tried = _("Every key in %(pool)s has been tried.") % {"pool": pool.name}
        return pool_error(pool, counts, now) or CallError(Cause.RATE_LIMIT, all_tried, retry_after=1)


def suspend_key(key: QuerySet[Key], failure: VendorFailure, now: datetime) -> None:
    """Act on the vendor's verdict on a key. An outage or a bad request changes nothing."""
    until = None
    match failure:
        case VendorFailure(verdict=Verdict.WRONG_KEY):
            state = KeyState.INVALID
        case VendorFailure(verdict=Verdict.NO_CREDIT):
            state = KeyState.SPENT
        case VendorFailure(verdict=Verdict.RATE_LIMIT, retry_after=wait):
            state = KeyState.COOLING
            until = now + timedelta(seconds=min(wait or 1, MAX_COOLING_SECONDS))
            key = key.filter(vendor_state__in=IN_ROTATION)  # a slower call must not undo a graver verdict
        case _:
            return
    key.update(vendor_state=state, cooling_until=until, reason=failure.message[:400], tried_at=now)
    if state is KeyState.SPENT:
        key.update(check_may_reinstate=failure.refusal_shows_in_usage)


def reinstate_key(key: QuerySet[Key], trial_sent_at: datetime) -> None:
    """Put a key back in rotation because it has answered a trial."""
    key = key.filter(tried_at__lte=trial_sent_at)  # a slow success must not undo a verdict that has come meanwhile
    key.update(vendor_state=KeyState.ACTIVE, cooling_until=None, reason="", check_may_reinstate=True)
