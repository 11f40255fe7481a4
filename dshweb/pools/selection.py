"""Choosing a key for each search, and noting what became of it. Call these while holding the write lock."""

from bisect import insort
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db import sql
from dshweb.pools import key_states
from dshweb.pools.models import Key, KeyState, Pool, Strategy, unseal_key
from providers.contract import VendorFailure, Verdict
from providers.secret import Secret

DEFAULT_COOLING = 30
MAX_COOLING = 3600

# Readings cannot show every recovery, so now and then a real call tries a spent or invalid key: a trial.
TRIAL_AFTER = timedelta(hours=1)  # for each key, while its pool has others that work
TRIAL_PACE = timedelta(minutes=1)  # for each pool
TRIALS_PER_CONNECTION_TEST = 3

# The columns that each strategy sorts by; a minus puts the greatest first.
_ORDER: dict[str, tuple[str, ...]] = {
    Strategy.ROUND_ROBIN: ("turn", "position"),
    Strategy.LOWEST_USAGE: ("usage", "turn", "position"),
    Strategy.HIGHEST_USAGE: ("-usage", "position"),
    Strategy.PRIMARY_FIRST: ("position",),
}
_ACTIVE = f"""
    SELECT id, sealed, turn, used + lead AS usage, position FROM pools_key
    WHERE pool_id = %s AND {key_states.STATE} = 'active' ORDER BY {{}} LIMIT %s
"""
# Its first two conditions are those of the index of benched keys.
_BENCHED = f"""
    FROM pools_key
    WHERE pool_id = %s AND NOT (vendor_state = 'active') AND {key_states.STATE} IN ('spent', 'invalid')
"""
_DUE_FOR_TRIAL = f"""
    SELECT id, sealed {_BENCHED} AND tried_at <= %s AND NOT EXISTS (SELECT 1 {_BENCHED} AND tried_at > %s)
    ORDER BY tried_at LIMIT 1
"""
_USE = """
    UPDATE pools_key SET used = CASE WHEN used + %s < reported THEN reported ELSE used + %s END,
        turn = COALESCE(%s, turn) WHERE id = %s
"""


@dataclass(frozen=True, slots=True)
class Credential:
    """What one attempt authenticates with. Only a pooled key has an id; keyless mode has no secret either."""

    secret: Secret | None
    key_id: int | None = None
    sealed: str = ""
    only: bool = False  # there is no other key to move on to
    on_trial: bool = False  # it is benched, and a success brings it back


@dataclass(slots=True, eq=False)
class _Candidate:
    id: int
    sealed: str
    turn: int
    usage: float
    position: int

    def rank(self, order: tuple[str, ...]) -> list[float]:
        return [-getattr(self, column[1:]) if column[0] == "-" else getattr(self, column) for column in order]


class KeySelector:
    """The head of one pool's order, deep enough for one batch of calls."""

    def __init__(self, pool: Pool, depth: int, now: datetime) -> None:
        self._pool, self._now = pool, now
        self._order = _ORDER[pool.strategy]
        statement = _ACTIVE.format(
            ", ".join(f"{column[1:]} DESC" if column[0] == "-" else column for column in self._order)
        )
        self._candidates = [
            _Candidate(*row) for row in sql.fetch_all(statement, [pool.pk, sql.to_db_time(now), depth + 1])
        ]
        self._trial_sought = False

    def take_for_trial(self) -> Credential | None:
        """The spent or invalid key that has waited longest, if it is time to try one."""
        if self._trial_sought:
            return None
        self._trial_sought = True
        wait = TRIAL_AFTER if self._candidates else TRIAL_PACE
        now, due, paced = (sql.to_db_time(self._now - ago) for ago in (timedelta(), wait, TRIAL_PACE))
        found = sql.fetch_all(_DUE_FOR_TRIAL, [self._pool.pk, now, due, self._pool.pk, now, paced])
        return self._put_on_trial(*found[0]) if found else None

    def take_for_probe(self, tried: Collection[int | None]) -> Credential | None:
        """A benched key that has not been tried, since someone who tests may just have mended it at the vendor."""
        if len(tried) >= TRIALS_PER_CONNECTION_TEST:
            return None
        untried = key_states.with_state(self._pool.keys.exclude(pk__in=filter(None, tried)))
        benched = untried.exclude(state__in=[KeyState.ACTIVE, KeyState.PAUSED])  # type: ignore[misc]
        found = benched.order_by("tried_at").values_list("pk", "sealed").first()
        return self._put_on_trial(*found) if found else None

    def take(self, tried: Collection[int | None], turn: int, amount: float) -> Credential | None:
        """The first key not yet tried. Later calls in the batch see it as used."""
        key = next((candidate for candidate in self._candidates if candidate.id not in tried), None)
        if key is None:
            return None
        key.turn, key.usage = turn, key.usage + amount
        self._candidates.remove(key)
        insort(self._candidates, key, key=lambda candidate: candidate.rank(self._order))
        only = not tried and len(self._candidates) == 1
        return Credential(unseal_key(key.sealed, self._pool.pk, key.id), key.id, key.sealed, only)

    def _put_on_trial(self, key_id: int, sealed: str) -> Credential:
        Key.objects.filter(pk=key_id).update(tried_at=self._now)
        return Credential(unseal_key(sealed, self._pool.pk, key_id), key_id, sealed, on_trial=True)


def add_usage(amounts: Mapping[int, float], turns: Mapping[int, int]) -> None:
    """Add to keys' usage (or take a refund from it), and move those in `turns` to the back of the rotation."""
    sql.execute_many(_USE, [(amount, amount, turns.get(key_id), key_id) for key_id, amount in amounts.items()])


def suspend_key(credential: Credential, failure: VendorFailure, now: datetime) -> None:
    """Act on the vendor's verdict on a key, unless the key has been replaced meanwhile."""
    key, until = Key.objects.filter(pk=credential.key_id or 0, sealed=credential.sealed), None
    match failure:
        case VendorFailure(verdict=Verdict.WRONG_KEY):
            state = KeyState.INVALID
        case VendorFailure(verdict=Verdict.NO_CREDIT):
            state = KeyState.SPENT
        case VendorFailure(verdict=Verdict.RATE_LIMIT, retry_after=wait):
            seconds = DEFAULT_COOLING if wait is None else min(max(wait, 1), MAX_COOLING)
            state, until = KeyState.COOLING, now + timedelta(seconds=seconds)
            key = key.filter(vendor_state__in=key_states.IN_ROTATION)  # a slower call must not undo a graver verdict
        case _:
            return
    shows_in_usage = failure.shows_in_usage if state is KeyState.SPENT else F("shows_in_usage")
    key.update(
        vendor_state=state,
        cooling_until=until,
        reason=failure.message[:400],
        shows_in_usage=shows_in_usage,
        tried_at=now,
    )


def reinstate_key(credential: Credential, sent_at: datetime) -> None:
    """End the bench of a key that has answered a trial or a retry."""
    key = Key.objects.filter(pk=credential.key_id or 0, sealed=credential.sealed)
    # A slow success must not undo a graver verdict that another call has brought meanwhile.
    key = key.filter(Q(tried_at__lte=sent_at) if credential.on_trial else Q(vendor_state__in=key_states.IN_ROTATION))
    key.update(vendor_state=KeyState.ACTIVE, cooling_until=None, reason="", shows_in_usage=True)


def no_key_error(pool: Pool, now: datetime) -> CallError:
    """Why a call gets no further key from the pool."""
    all_tried = CallError(
        Cause.RATE_LIMIT, _("Every key in %(pool)s has been tried.") % {"pool": pool.name}, retry_after=1
    )
    return key_states.pool_error(pool, key_states.count_keys([pool.pk], now)[pool.pk], now) or all_tried
