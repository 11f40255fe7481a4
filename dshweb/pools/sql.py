"""The raw SQL for pools: what runs for every batch of searches, and what covers thousands of keys at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection

from dshweb.core.db.sql import execute_many, fetch_all, parse_db_time, placeholders, to_db_time
from dshweb.pools.models import EVERY_SHAPE, Key
from dshweb.pools.pacing import Pace

# The one rule for a key's state. It is SQL so that the database can choose and count keys by it. `%s` is the time now.
KEY_STATE = "CASE WHEN paused THEN 'paused' WHEN cooling_until <= %s THEN 'active' ELSE vendor_state END"


# This is spelled as in the indexes `keys_by_turn` and `keys_by_position`, so that the database can use them.
_IN_ROTATION = "NOT paused AND vendor_state IN ('active', 'cooling')"

# Keys that are known to share an account share the pace of the oldest. So a key that turns out to be alone on its
# account keeps what was learnt of it. `%s` is the operation whose limit it is.
_PACE_NAME = """
    'key ' || COALESCE((
        SELECT mate.id FROM pools_key mate
        WHERE k."grouping" <> 'unsure' AND mate.account_id = k.account_id AND mate."grouping" <> 'unsure'
        ORDER BY mate.id LIMIT 1
    ), k.id) || ' ' || %s
"""
_PACE_COLUMNS = [f'"{field.name}"' for field in fields(Pace)]
_PACE_FIGURES = ", ".join(f"pace.{column}" for column in _PACE_COLUMNS[1:])
_KEYS_IN_ROTATION = f"""
    FROM pools_key k LEFT JOIN pools_storedpace pace ON name = {_PACE_NAME}
    WHERE pool_id = %s AND {_IN_ROTATION} AND NOT (refused_shape IN (%s, '{EVERY_SHAPE}') AND k.refused_at > %s)
"""


class KeyFilter(NamedTuple):
    """A pool's keys that are in rotation, without those that were refused a request of this shape since some time."""

    limited_as: str
    pool_id: int
    shape: str
    refused_since: Any  # from `to_db_time`


@dataclass(slots=True, eq=False)
class FreeKey:
    id: int
    sealed: str
    mask: str
    refused_shape: str
    turn: int
    usage: float
    position: int
    unproved: bool  # no usage check has shown that the vendor accepts it
    pace: Pace


def first_free_keys(among: KeyFilter, order: Sequence[str], limit: int, now: datetime, paced: bool) -> list[FreeKey]:
    """`order` names fields of `FreeKey`. As in Django's `order_by`, a minus puts the greatest first."""
    order_by = ", ".join(f"{field[1:]} DESC" if field[0] == "-" else field for field in order)
    statement = f"""
        SELECT id, sealed, mask, refused_shape, turn, used + k.lead AS usage, position, checked_at IS NULL AS unproved,
            {_PACE_NAME}, {_PACE_FIGURES}
        {_KEYS_IN_ROTATION} AND {KEY_STATE} = 'active' {"AND COALESCE(free_at, 0) <= %s" if paced else ""}
        ORDER BY {order_by} LIMIT {limit}
    """
    rows = fetch_all(statement, [among.limited_as, *among, to_db_time(now), *([now.timestamp()] if paced else [])])
    return [FreeKey(*row[:8], Pace(row[8]) if row[9] is None else Pace(*row[8:])) for row in rows]  # type: ignore[call-arg]


def next_free_times(
    among: KeyFilter, tried: Collection[int], member_id: int, now: datetime
) -> tuple[float, float] | None:
    """When the first of these keys is free for anyone, and when for this member. None if there is no such key."""
    statement = f"""
        SELECT {KEY_STATE} AS state, MIN(cooling_until), MIN(COALESCE(free_at, 0)),
            MIN(COALESCE(CASE WHEN busiest = %s THEN busiest_free_at ELSE free_at END, 0))
        {_KEYS_IN_ROTATION} AND id NOT IN ({", ".join(map(str, [0, *tried]))}) GROUP BY state
    """
    times = []
    for state, cooling_end, for_anyone, for_member in fetch_all(statement, [to_db_time(now), member_id, *among]):
        cooled_at = cooled.timestamp() if state == "cooling" and (cooled := parse_db_time(cooling_end)) else 0
        times.append((max(cooled_at, for_anyone), max(cooled_at, for_member)))
    return (min(for_anyone for for_anyone, _ in times), min(for_member for _, for_member in times)) if times else None


def load_paces(names: Sequence[str]) -> list[Pace]:
    statement = f"SELECT name, {_PACE_FIGURES} FROM pools_storedpace pace WHERE name IN ({placeholders(names)})"
    stored = {row[0]: Pace(*row) for row in fetch_all(statement, names)}
    return [stored.get(name) or Pace(name) for name in names]


def save_paces(paces: Iterable[Pace]) -> None:
    statement = f"""
        INSERT INTO pools_storedpace ({", ".join(_PACE_COLUMNS)}) VALUES ({placeholders(_PACE_COLUMNS)})
        ON CONFLICT (name) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in _PACE_COLUMNS)}
    """
    execute_many(statement, [astuple(pace) for pace in paces])


def key_due_for_trial(pool_id: int, now: datetime, key_cutoff: datetime, pool_cutoff: datetime) -> int | None:
    """The id of the spent or invalid key that has waited longest, if it was last tried by `key_cutoff`.

    There is none if any such key in the pool has been tried since `pool_cutoff`.
    """
    # The first two conditions are spelled as in the index `suspended_keys`, so that the database can use it.
    suspended = f"pool_id = %s AND NOT (vendor_state = 'active') AND {KEY_STATE} IN ('spent', 'invalid')"
    latest = f"SELECT tried_at FROM pools_key WHERE {suspended} ORDER BY tried_at DESC LIMIT 1"
    statement = f"""
        SELECT id FROM (SELECT id, tried_at FROM pools_key WHERE {suspended} ORDER BY tried_at LIMIT 1) oldest
        WHERE tried_at <= %s AND ({latest}) <= %s
    """
    db_now = to_db_time(now)
    rows = fetch_all(statement, [pool_id, db_now, to_db_time(key_cutoff), pool_id, db_now, to_db_time(pool_cutoff)])
    return rows[0][0] if rows else None


def add_usage(amounts: Mapping[int, float], turns: Mapping[int, int]) -> None:
    """Add to keys' usage (or take a refund from it), and move those in `turns` to the back of the rotation."""
    statement = """
        UPDATE pools_key SET used = CASE WHEN used + %s < reported THEN reported ELSE used + %s END,
            turn = COALESCE(%s, turn) WHERE id = %s
    """
    execute_many(statement, [(amount, amount, turns.get(key_id), key_id) for key_id, amount in amounts.items()])


def save_secrets(keys: Iterable[Key]) -> None:
    """For a large paste, the ORM's `bulk_update` would hold the write lock twice as long."""
    rows = [(key.sealed, key.mask, key.pk) for key in keys]
    execute_many("UPDATE pools_key SET sealed = %s, mask = %s WHERE id = %s", rows)


def confirm_accounts(account_by_key: Mapping[int, int]) -> None:
    rows = [(account_id, key_id) for key_id, account_id in account_by_key.items()]
    execute_many("""UPDATE pools_key SET account_id = %s, "grouping" = 'confirmed' WHERE id = %s""", rows)


class KeysInState(NamedTuple):
    """Totals over those of a pool's keys that are in one state."""

    key_count: int
    unchecked: int  # keys that no usage report has placed in an account
    failing: int  # keys whose last usage check failed
    out_of_credit: int  # spent keys that new credit would bring back, going by `Key.check_may_reinstate`
    first_cooling_end: datetime | None
    oldest_check: datetime | None
    newest_check: datetime | None


def keys_by_state(pool_ids: Sequence[int], now: datetime) -> defaultdict[int, dict[str, KeysInState]]:
    statement = f"""
        SELECT pool_id, {KEY_STATE} AS state, COUNT(*) AS key_count, COUNT(*) - COUNT(account_id) AS unchecked,
            COUNT(NULLIF(check_error, '')) AS failing, COUNT(*) FILTER (WHERE check_may_reinstate) AS out_of_credit,
            MIN(cooling_until) AS first_cooling_end, MIN(checked_at) AS oldest_check, MAX(checked_at) AS newest_check
        FROM pools_key WHERE pool_id IN ({{pools}}) GROUP BY pool_id, state
    """
    by_pool: defaultdict[int, dict[str, KeysInState]] = defaultdict(dict)
    for pool_id, state, *counts, cooling_end, oldest, newest in _fetch_for_pools(statement, pool_ids, now):
        by_pool[pool_id][state] = KeysInState._make([*counts, *map(parse_db_time, (cooling_end, oldest, newest))])
    return by_pool


class AccountCredit(NamedTuple):
    """The figures of one account that has an unsure key, or the totals of all the pool's other accounts."""

    unsure_account: int | None  # that one account's id, or None for the totals
    key_count: int
    sure_key_count: int
    limited: int  # accounts with a known limit
    unlimited: int  # accounts with a key in rotation that has no known limit
    unknown_resets: int  # accounts in use for which no usage report has shown a reset
    reported: float
    used: float
    limit: float
    left: float  # the credit that keys in rotation can spend
    sure_left: float  # the same, leaving out unsure keys
    reset_at: datetime | None  # the earliest of the accounts' last resets, preferring accounts that are in use


_NO_CAP = 1e18  # stands for a cap that is not known, so that it can be added and compared like any other


def _left_within(room: str) -> str:
    """The lesser of the keys' room and the account's credit, or 0 if neither has a known limit."""
    return f"CASE WHEN {room} < COALESCE(cap - used, {_NO_CAP}) THEN {room} WHEN cap > used THEN cap - used ELSE 0 END"


_CREDIT = f"""
    -- 1. Each key's room: how much more its own cap lets it spend. A key that is out of rotation has none.
    WITH each_key AS (
        SELECT pool_id, account_id, cap, used, reported, "grouping" <> 'unsure' AS is_sure,
            CASE WHEN {KEY_STATE} NOT IN ('active', 'cooling') OR used >= cap THEN 0
                ELSE COALESCE(cap - used, {_NO_CAP}) END AS room
        FROM pools_key WHERE pool_id IN ({{pools}})
    -- 2. The totals of the keys that a pool has on each account.
    ), key_totals AS (
        SELECT pool_id, account_id, COUNT(*) AS key_count, COUNT(*) FILTER (WHERE is_sure) AS sure_key_count,
            SUM(room) AS room, SUM(CASE WHEN is_sure THEN room ELSE 0 END) AS sure_room,
            SUM(COALESCE(cap, {_NO_CAP})) AS keys_cap, SUM(used) AS keys_used, SUM(reported) AS keys_reported
        FROM each_key GROUP BY pool_id, account_id
    -- 3. The account's own figures. Its keys in every pool add to `used`; MATERIALIZED sums them only once.
    ), each_account AS MATERIALIZED (
        SELECT key_totals.*, cap, reported, reset_at, keys_cap < COALESCE(cap, {_NO_CAP}) AS capped_by_keys,
            {{greatest}}(reported, adjustment + (SELECT SUM(used) FROM pools_key WHERE account_id = account.id)) AS used
        FROM key_totals JOIN pools_account account ON account.id = account_id
    )
    -- 4. The rows of `AccountCredit`. Where the keys' caps come to less than the account's, the keys' figures count.
    SELECT pool_id, CASE WHEN sure_key_count < key_count THEN account_id END AS unsure_account,
        CAST(SUM(key_count) AS INTEGER) AS key_count, CAST(SUM(sure_key_count) AS INTEGER) AS sure_key_count,
        COUNT(*) FILTER (WHERE cap IS NOT NULL OR capped_by_keys) AS limited,
        COUNT(*) FILTER (WHERE cap IS NULL AND room >= {_NO_CAP}) AS unlimited,
        COUNT(*) FILTER (WHERE reset_at IS NULL AND reported > 0) AS unknown_resets,
        SUM(CASE WHEN capped_by_keys THEN keys_reported ELSE reported END) AS reported,
        SUM(CASE WHEN capped_by_keys THEN keys_used ELSE used END) AS used,
        SUM(CASE WHEN capped_by_keys THEN keys_cap ELSE COALESCE(cap, 0) END) AS "limit",
        SUM({_left_within("room")}) AS "left", SUM({_left_within("sure_room")}) AS sure_left,
        COALESCE(MIN(reset_at) FILTER (WHERE reported > 0), MIN(reset_at)) AS reset_at
    FROM each_account GROUP BY pool_id, unsure_account
"""


def credit_by_pool(pool_ids: Sequence[int], now: datetime) -> defaultdict[int, list[AccountCredit]]:
    """The database adds the accounts up, because fetching thousands of them would make every page slow."""
    statement = _CREDIT.replace("{greatest}", "MAX" if connection.vendor == "sqlite" else "GREATEST")
    by_pool: defaultdict[int, list[AccountCredit]] = defaultdict(list)
    for pool_id, *figures, reset_at in _fetch_for_pools(statement, pool_ids, now):
        by_pool[pool_id].append(AccountCredit._make([*figures, parse_db_time(reset_at)]))
    return by_pool


def _fetch_for_pools(statement: str, pool_ids: Sequence[int], now: datetime) -> list[tuple[Any, ...]]:
    return fetch_all(statement.format(pools=placeholders(pool_ids)), [to_db_time(now), *pool_ids]) if pool_ids else []
