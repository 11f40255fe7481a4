"""Adding up what pools' accounts have left. The database does it, so that a page costs much the same for any number."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dshweb.core.db import sql
from dshweb.pools import key_states


class AccountCredit(NamedTuple):
    """The figures of one account that has an unsure key, or of all a pool's other accounts together."""

    unsure_account: int | None
    keys: int
    sure_keys: int
    limited: int  # accounts with a known limit
    unlimited: int  # accounts with a key in rotation that no known limit holds
    unknown_resets: int  # accounts in use whose reset no reading has shown
    reported: float
    used: float
    limit: float
    left: float  # that its keys in rotation can reach
    sure_left: float  # that those of them can reach which are surely on it
    reset_at: datetime | None  # the earliest of their last resets, among those in use


_NO_CAP = 1e18  # stands for the room of a key without a cap of its own
_STATEMENT = f"""
    WITH each_key AS (
        SELECT *, "grouping" <> 'unsure' AS sure,
            CASE WHEN {key_states.STATE} NOT IN ('active', 'cooling') OR used >= cap THEN 0
                ELSE COALESCE(cap - used, {_NO_CAP}) END AS room
        FROM pools_key WHERE pool_id IN ({{pools}})
    ), by_account AS (
        SELECT pool_id, account_id, COUNT(*) AS size, COUNT(*) FILTER (WHERE sure) AS sure_size,
            SUM(room) AS room, COALESCE(SUM(room) FILTER (WHERE sure), 0) AS sure_room,
            SUM(COALESCE(cap, {_NO_CAP})) AS key_caps, SUM(used) AS keys_used, SUM(reported) AS keys_reported
        FROM each_key GROUP BY pool_id, account_id
    ), with_usage AS MATERIALIZED (
        SELECT by_account.*, cap, reported, reset_at, key_caps < COALESCE(cap, {_NO_CAP}) AS held_by_keys,
            adjustment + (SELECT SUM(used) FROM pools_key WHERE account_id = account.id) AS running
        FROM by_account JOIN pools_account account ON account.id = account_id
    ), with_credit AS (
        SELECT *, CASE WHEN running < reported THEN reported ELSE running END AS used FROM with_usage
    )
    SELECT pool_id, CASE WHEN sure_size < size THEN account_id END, SUM(size), SUM(sure_size),
        COUNT(*) FILTER (WHERE cap IS NOT NULL OR held_by_keys),
        COUNT(*) FILTER (WHERE cap IS NULL AND room >= {_NO_CAP}),
        COUNT(*) FILTER (WHERE reset_at IS NULL AND reported > 0),
        SUM(CASE WHEN held_by_keys THEN keys_reported ELSE reported END),
        SUM(CASE WHEN held_by_keys THEN keys_used ELSE used END),
        SUM(CASE WHEN held_by_keys THEN key_caps ELSE COALESCE(cap, 0) END),
        SUM({{left}}), SUM({{sure_left}}), COALESCE(MIN(reset_at) FILTER (WHERE reported > 0), MIN(reset_at))
    FROM with_credit GROUP BY 1, 2
"""
# The lesser of the keys' room and the account's credit, or nothing if neither has a known limit.
_LEFT = f"""
    CASE WHEN {{room}} < COALESCE(cap - used, {_NO_CAP}) THEN {{room}} WHEN cap > used THEN cap - used ELSE 0 END
"""


def credit_by_pool(pool_ids: Sequence[int], now: datetime) -> defaultdict[int, list[AccountCredit]]:
    credits: defaultdict[int, list[AccountCredit]] = defaultdict(list)
    statement = _STATEMENT.format(
        pools=", ".join(["%s"] * len(pool_ids)),
        left=_LEFT.format(room="room"),
        sure_left=_LEFT.format(room="sure_room"),
    )
    for pool_id, account, *figures, reset_at in (
        sql.fetch_all(statement, [sql.to_db_time(now), *pool_ids]) if pool_ids else []
    ):
        counts, amounts = map(int, figures[:5]), map(float, figures[5:])  # PostgreSQL's sums can be decimals
        credits[pool_id].append(AccountCredit._make([account, *counts, *amounts, key_states.read_moment(reset_at)]))
    return credits
