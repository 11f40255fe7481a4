"""Choosing a key for each attempt, or saying how long to wait for one. Call these while holding the write lock."""

import zlib
from bisect import insort
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple

from django.db.models import QuerySet

from dshweb.core.db.sql import to_db_time
from dshweb.pools import key_states, sql
from dshweb.pools.models import EVERY_SHAPE, NEVER, Key, KeyState, Pool, Strategy, unseal_key
from dshweb.pools.pacing import Pace
from providers.contract import Operation, Vendor, VendorRequest
from providers.secret import Secret

# Usage checks cannot show every recovery, so now and then a real call tries a spent or invalid key. That is a trial.
KEY_TRIAL_INTERVAL = timedelta(hours=1)  # between two trials of one key, while its pool has other keys that work
POOL_TRIAL_INTERVAL = timedelta(minutes=1)  # between any two trials in one pool
TRIALS_PER_CONNECTION_TEST = 3
MANY_FAILED_KEYS = 2  # a call that has met more no longer follows the pool's strategy

# For other domains, which do not import our `sql`.
add_usage, load_paces, save_paces = sql.add_usage, sql.load_paces, sql.save_paces

# The fields of `sql.FreeKey` that each strategy sorts by; a minus puts the greatest first.
_ORDER: dict[str, tuple[str, ...]] = {
    Strategy.ROUND_ROBIN: ("turn", "position"),
    Strategy.LOWEST_USAGE: ("usage", "turn", "position"),
    Strategy.HIGHEST_USAGE: ("-usage", "position"),
    Strategy.PRIMARY_FIRST: ("position",),
}


def request_shape(request: VendorRequest[Any]) -> str:
    """A short name for the operation and the names of its options. A key may be allowed some options and not others."""
    names = sorted([*(request.body or ()), *(name for name, _value in request.query)])
    return f"{request.operation}{zlib.crc32(' '.join(names).encode()):x}"


class KeyNeed(NamedTuple):
    """What one attempt needs a key for."""

    entry_id: str
    vendor: Vendor
    pool: Pool | None
    secrets: tuple[Secret | None, ...]  # the keys to choose from if there is no pool. None stands for keyless mode
    operation: Operation
    shape: str
    is_connection_test: bool
    tried: frozenset[int] = frozenset()  # the `number` of each key that has failed this call

    @property
    def limited_as(self) -> Operation:
        return self.vendor.limited_as(self.operation)


class Credential(NamedTuple):
    """What one attempt authenticates with."""

    secret: Secret | None  # None in keyless mode
    mask: str
    number: int  # a pooled key's id, or any other's place among the entry's keys
    pace_name: str  # blank for a key on trial, which has no pace
    sealed: str = ""  # a pooled key's ciphertext, which shows whether the key has been replaced since it was taken
    was_refused: bool = False  # the vendor has refused it a request of this shape before

    @property
    def key_id(self) -> int | None:
        return self.number if self.sealed else None

    @property
    def on_trial(self) -> bool:
        return not self.pace_name

    @property
    def key_row(self) -> QuerySet[Key]:
        """The pooled key's row, unless the key has been replaced or deleted meanwhile."""
        return Key.objects.filter(pk=self.key_id or 0, sealed=self.sealed)


class KeyWait(NamedTuple):
    """The seconds until a key is free for some member, and until one is free for the member who asked."""

    for_anyone: float
    for_member: float


class _Scope(Enum):
    """Which of a pool's active keys an attempt chooses from."""

    USUAL = auto()  # without those that were refused such a request within the hour
    RETRY = auto()  # without those that were ever refused it, so that one call does not test them all
    EXPLORING = auto()  # the same, proved keys first and then the least recently used, so that calls try different keys
    ANY = auto()


_ListName = tuple[Pool, Operation, str, _Scope, bool]


class KeySelector:
    """Hands out keys to one batch of calls. Later calls in the batch see each key as used."""

    def __init__(self, needs: Iterable[KeyNeed], now: datetime) -> None:
        self._now = now
        self._seconds = now.timestamp()
        self._depths: Counter[Pool | None] = Counter()  # the most keys that the batch can need from each pool
        for need in needs:
            self._depths[need.pool] += 1 + len(need.tried)
        self._lists: dict[_ListName, list[sql.FreeKey]] = {}
        self._paces: dict[str, Pace] = {}
        self._changed_paces: set[Pace] = set()
        self._trial_sought: set[Pool] = set()

    def take(self, need: KeyNeed, member_id: int, turn: int, amount: float) -> Credential | KeyWait | None:
        """None means that waiting would not help. `amount` is how far the attempt may move the key's gauge."""
        if need.pool is None:
            return self._take_unpooled(need, member_id)
        if need.is_connection_test:
            return self._take_suspended(need.pool, need) or self._take_free(need, _Scope.ANY, member_id, turn, amount)
        if trial := self._take_for_trial(need.pool, need):
            return trial
        retry = _Scope.EXPLORING if len(need.tried) > MANY_FAILED_KEYS else _Scope.RETRY
        for scope in retry if need.tried else _Scope.USUAL, _Scope.ANY:  # a key that was refused is the last resort
            if found := self._take_free(need, scope, member_id, turn, amount) or self._wait(need, scope, member_id):
                return found
        return None

    def save(self) -> None:
        sql.save_paces(self._changed_paces)
        self._changed_paces.clear()

    def _take_free(self, need: KeyNeed, scope: _Scope, member_id: int, turn: int, amount: float) -> Credential | None:
        assert need.pool
        keys = self._free_keys(need.pool, need, scope)
        for key in keys:
            if key.id not in need.tried and self._use_pace(key.pace, need, member_id):
                key.turn = turn
                key.usage += amount
                keys.remove(key)
                order = _order(need.pool, scope)
                insort(keys, key, key=lambda key: _rank(key, order))
                secret = unseal_key(key.sealed, need.pool.pk, key.id)
                was_refused = key.refused_shape in (need.shape, EVERY_SHAPE)
                return Credential(secret, key.mask, key.id, key.pace.name, key.sealed, was_refused)
        return None

    def _free_keys(self, pool: Pool, need: KeyNeed, scope: _Scope) -> list[sql.FreeKey]:
        name = pool, need.limited_as, need.shape, scope, need.is_connection_test
        if name not in self._lists:
            among, order = self._filter(pool, need, scope), _order(pool, scope)
            keys = sql.first_free_keys(among, order, self._depths[pool], self._now, paced=not need.is_connection_test)
            for key in keys:
                key.pace = self._paces.setdefault(key.pace.name, key.pace)
            self._lists[name] = keys
        return self._lists[name]

    def _filter(self, pool: Pool, need: KeyNeed, scope: _Scope) -> sql.KeyFilter:
        since = {_Scope.USUAL: self._now - KEY_TRIAL_INTERVAL, _Scope.ANY: self._now}.get(scope, NEVER)
        return sql.KeyFilter(need.limited_as.value, pool.pk, need.shape, to_db_time(since))

    def _use_pace(self, pace: Pace, need: KeyNeed, member_id: int) -> bool:
        """Whether the pace allows this call now. If so, it counts the call. A connection test is never held up."""
        if need.is_connection_test:
            return True
        if pace.free_for(member_id) > self._seconds:
            return False
        if pace.take(self._seconds, member_id, need.pool.rate if need.pool else None):
            self._changed_paces.add(pace)
        return True

    def _wait(self, need: KeyNeed, scope: _Scope, member_id: int) -> KeyWait | None:
        assert need.pool
        self.save()
        times = sql.next_free_times(self._filter(need.pool, need, scope), need.tried, member_id, self._now)
        return KeyWait(*(max(time - self._seconds, 0) for time in times)) if times else None

    def _take_unpooled(self, need: KeyNeed, member_id: int) -> Credential | KeyWait | None:
        names = [f"entry {need.entry_id} {number} {need.limited_as}" for number in range(len(need.secrets))]
        if not self._paces.keys() >= set(names):
            self._paces = {pace.name: pace for pace in sql.load_paces(names)} | self._paces
        untried = {number: self._paces[name] for number, name in enumerate(names) if number not in need.tried}
        for number, pace in untried.items():
            if self._use_pace(pace, need, member_id):
                secret = need.secrets[number]
                return Credential(secret, secret.mask if secret else "", number, pace.name)
        if not untried:
            return None
        for_anyone = min(pace.free_at for pace in untried.values())
        for_member = min(pace.free_for(member_id) for pace in untried.values())
        return KeyWait(for_anyone - self._seconds, for_member - self._seconds)

    def _take_for_trial(self, pool: Pool, need: KeyNeed) -> Credential | None:
        """The spent or invalid key that has waited longest, if it is time to try one.

        An operation that the allowance does not count would succeed on a spent key, so it is no use as a trial.
        """
        if need.tried or pool in self._trial_sought or not pool.vendor.meter.counts(need.operation):
            return None
        self._trial_sought.add(pool)
        wait = KEY_TRIAL_INTERVAL if self._free_keys(pool, need, _Scope.USUAL) else POOL_TRIAL_INTERVAL
        key_id = sql.key_due_for_trial(pool.pk, self._now, self._now - wait, self._now - POOL_TRIAL_INTERVAL)
        return self._put_on_trial(pool.keys.filter(pk=key_id)) if key_id else None

    def _take_suspended(self, pool: Pool, need: KeyNeed) -> Credential | None:
        """A suspended key for a connection test, since whoever runs one may just have mended the key at the vendor."""
        if len(need.tried) >= TRIALS_PER_CONNECTION_TEST:
            return None
        untried = key_states.with_state(pool.keys.exclude(pk__in=need.tried))
        suspended = untried.exclude(state__in=[KeyState.ACTIVE, KeyState.PAUSED])  # type: ignore[misc]
        return self._put_on_trial(suspended.order_by("tried_at"))

    def _put_on_trial(self, keys: QuerySet[Key]) -> Credential | None:
        if (key := keys.first()) is None:
            return None
        Key.objects.filter(pk=key.pk).update(tried_at=self._now)
        return Credential(key.secret, key.mask, key.pk, "", key.sealed)


def _order(pool: Pool, scope: _Scope) -> tuple[str, ...]:
    return ("unproved", "turn", "position") if scope is _Scope.EXPLORING else _ORDER[pool.strategy]


def _rank(key: sql.FreeKey, order: tuple[str, ...]) -> list[float]:
    return [-getattr(key, field[1:]) if field[0] == "-" else getattr(key, field) for field in order]
