import random
from collections import Counter
from datetime import timedelta
from math import inf

from django.utils import timezone

from dshweb.pools import gauges, key_states
from dshweb.pools.models import Account, Grouping, Key, KeyState, Pool


def worked_out_by_hand(pool):
    """The remaining credit, one account at a time."""

    def left(account, keys):
        usable = [key for key in keys if key.state in (KeyState.ACTIVE, KeyState.COOLING)]
        room = sum(inf if key.cap is None else max(0, key.cap - key.used) for key in usable)
        used = max(account.reported, account.adjustment + sum(key.used for key in account.keys.all()))
        reachable = room if account.cap is None else min(room, max(0, account.cap - used))
        return 0 if reachable == inf else reachable

    sure, unsure = 0, [0]
    for account in Account.objects.filter(keys__pool=pool).distinct():
        keys = list(key_states.with_state(pool.keys.filter(account=account)))
        sure += left(account, [key for key in keys if key.grouping != Grouping.UNSURE])
        if any(key.grouping == Grouping.UNSURE for key in keys):
            unsure.append(left(account, keys))
    return max(sure, *unsure)


def test_the_database_adds_up_any_pools_as_one_would_by_hand(db, django_assert_num_queries):
    chance, now = random.Random(0), timezone.now()
    pools = [Pool.objects.create(name=f"P{number}", vendor_id="tavily") for number in range(120)]
    for pair in zip(pools[::2], pools[1::2], strict=True):
        accounts = [
            Account.objects.create(
                cap=chance.choice([None, 100, 1000]), reported=chance.randrange(200), adjustment=chance.randrange(99)
            )
            for _account in range(2)
        ]
        for position in range(chance.randrange(9)):
            Key.objects.create(
                pool=chance.choice(pair),
                position=position,
                account=chance.choice([None, *accounts]),
                cap=chance.choice([None, 40, 500]),
                used=chance.randrange(80),
                paused=chance.random() < 0.15,
                vendor_state=chance.choice(
                    [KeyState.ACTIVE, KeyState.ACTIVE, KeyState.COOLING, KeyState.SPENT, KeyState.INVALID]
                ),
                cooling_until=chance.choice([None, now - timedelta(hours=1), now + timedelta(hours=1)]),
                grouping=chance.choice(Grouping.values),
                checked_at=now - timedelta(minutes=position),
            )
    with django_assert_num_queries(2):
        found = gauges.pool_gauges(pools)
    for pool, gauge in found.items():
        keys = list(key_states.with_state(pool.keys.all()))
        serving = [key.checked_at for key in keys if key.state in (KeyState.ACTIVE, KeyState.COOLING)]
        assert (gauge.remaining or 0) == worked_out_by_hand(pool)
        assert gauge.states == Counter(key.state for key in keys)
        assert gauge.checked_at == min(serving, default=max((key.checked_at for key in keys), default=None))
