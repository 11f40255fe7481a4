"""Choosing a key for each attempt. Call these while holding the write lock."""

from bisect import insort
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet

from dshweb.pools import key_states, sql
from dshweb.pools.models import Key, KeyState, Pool, Strategy, unseal_key
from providers.secret import Secret

# Usage checks cannot show every recovery, so now and then a real call tries a spent or invalid key. That is a trial.
KEY_TRIAL_INTERVAL = timedelta(hours=1)  # between two trials of one key, while its pool has other keys that work
POOL_TRIAL_INTERVAL = timedelta(minutes=1)  # between any two trials in one pool
TRIALS_PER_CONNECTION_TEST = 3

add_usage = sql.add_usage  # for other domains, which do not import our `sql`

# The fields of `sql.ActiveKey` that each strategy sorts by; a minus puts the greatest first.
_ORDER: dict[str, tuple[str, ...]] = {
    Strategy.ROUND_ROBIN: ("turn", "position"),
    Strategy.LOWEST_USAGE: ("usage", "turn", "position"),
    Strategy.HIGHEST_USAGE: ("-usage", "position"),
    Strategy.PRIMARY_FIRST: ("position",),
}


@dataclass(frozen=True, slots=True)
class Credential:
    """What one attempt authenticates with. Only a pooled key has an id; keyless mode has no secret either."""

    secret: Secret | None
    key_id: int | None = None
    sealed: str = ""  # the ciphertext, which shows whether the key has been replaced since it was taken
    is_only_key: bool = False  # there is no other key to move on to
    on_trial: bool = False  # the key is suspended, and a success reinstates it

    @property
    def key_row(self) -> QuerySet[Key]:
        """The pooled key's row, unless the key has been replaced or deleted meanwhile."""
        return Key.objects.filter(pk=self.key_id or 0, sealed=self.sealed)


class KeySelector:
    """Hands out one pool's keys to one batch of calls. It loads only `depth` keys, the most that the batch can need."""

    def __init__(self, pool: Pool, depth: int, now: datetime) -> None:
        self._pool = pool
        self._now = now
        self._order = _ORDER[pool.strategy]
        self._candidates = sql.first_active_keys(pool.pk, self._order, depth + 1, now)  # one more, for `is_only_key`
        self._trial_sought = False

    def take_for_trial(self) -> Credential | None:
        """The spent or invalid key that has waited longest, if it is time to try one."""
        if self._trial_sought:
            return None
        self._trial_sought = True
        wait = KEY_TRIAL_INTERVAL if self._candidates else POOL_TRIAL_INTERVAL
        key = sql.key_due_for_trial(self._pool.pk, self._now, self._now - wait, self._now - POOL_TRIAL_INTERVAL)
        return self._put_on_trial(*key) if key else None

    def take_for_connection_test(self, tried: Collection[int | None]) -> Credential | None:
        """A suspended key for a connection test, since whoever runs one may just have mended the key at the vendor."""
        if len(tried) >= TRIALS_PER_CONNECTION_TEST:
            return None
        untried = key_states.with_state(self._pool.keys.exclude(pk__in=filter(None, tried)))
        suspended = untried.exclude(state__in=[KeyState.ACTIVE, KeyState.PAUSED])  # type: ignore[misc]
        key = suspended.order_by("tried_at").values_list("pk", "sealed").first()
        return self._put_on_trial(*key) if key else None

    def take(self, tried: Collection[int | None], turn: int, amount: float) -> Credential | None:
        """The first key not yet tried. Later calls in the batch see it as used."""
        key = next((candidate for candidate in self._candidates if candidate.id not in tried), None)
        if key is None:
            return None
        key.turn = turn
        key.usage += amount
        self._candidates.remove(key)
        insort(self._candidates, key, key=self._rank)
        is_only_key = not tried and len(self._candidates) == 1
        return Credential(unseal_key(key.sealed, self._pool.pk, key.id), key.id, key.sealed, is_only_key)

    def _rank(self, key: sql.ActiveKey) -> list[float]:
        return [-getattr(key, field[1:]) if field[0] == "-" else getattr(key, field) for field in self._order]

    def _put_on_trial(self, key_id: int, sealed: str) -> Credential:
        Key.objects.filter(pk=key_id).update(tried_at=self._now)
        return Credential(unseal_key(sealed, self._pool.pk, key_id), key_id, sealed, on_trial=True)
