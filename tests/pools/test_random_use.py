"""Random use of a pool, inside and outside dshweb, with usage reports that come late and one by one."""

import os
import random
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone

from dshweb.pools.models import Key
from dshweb.search import usage_checks
from providers.simulation import SimulatedAccount

SEEDS = range(int(os.environ.get("DSHWEB_TEST_SEEDS", 4)))
# The plugin, the pool, a new account's allowance, and how many of the simulator's units make one of the gauge's.
VENDORS = {
    "tavily": ("web-search-tavily", "TAVILY_API_KEY", 200, 1),
    "youcom": ("youcom", "YDC_API_KEY", 100, 100),
    "deepseek": ("web-search-deepseek", "DEEPSEEK_API_KEY", 200, 100),
}


class World:
    """The truth at the vendor, and all that can happen to it."""

    def __init__(self, site, vendor, vendor_id, clock, chance):
        self.site, self.vendor, self.clock, self.chance = site, vendor, clock, chance
        plugin, self.pool, self.allowance, self.scale = VENDORS[vendor_id]
        self.has_plans = vendor_id == "tavily"
        self.accounts = [SimulatedAccount(self.allowance, used=chance.choice([0, 0, 30])) for _ in range(3)]
        self.history = []  # what each account had left, after every event
        self.lagging_since = None  # a place in the history, and its time
        self.reported_as_of = {}  # for each key, the place in the history that its latest usage report showed
        self.refilled = {}
        self.keys = [self.new_key() for _ in range(4)]
        site.add_entry(vendor, *self.keys, plugin=plugin)
        self.note()

    def new_key(self):
        cap = self.chance.choice([None, None, None, 60]) if self.has_plans else None
        return self.vendor.add_key(
            account=self.chance.choice(self.accounts), used=self.chance.choice([0, 4]), limit=cap
        )

    def note(self):
        self.history.append({account.id: max(account.limit - account.used, 0) for account in self.accounts})

    def search(self):
        self.site.statuses(self.chance.randrange(1, 6))

    def use_elsewhere(self):
        key, amount = self.vendor.keys[self.chance.choice(list(self.vendor.keys))], self.chance.choice([1, 6, 40, 200])
        amount = min(amount, key.account.limit - key.account.used)
        if self.chance.random() < 0.5:
            key.account.used += amount  # through a key that dshweb does not have
        elif key.can_pay(amount):
            key.pay(amount)

    def refill(self):
        """A reset, a larger plan or a top-up. None comes twice in an hour."""
        account = self.chance.choice(self.accounts)
        if timezone.now() - self.refilled.get(account.id, datetime.min.replace(tzinfo=UTC)) < timedelta(hours=1):
            return
        self.refilled[account.id] = timezone.now()
        if self.has_plans and self.chance.random() < 0.7:
            account.used = 0
            for key in self.vendor.keys.values():
                key.used = 0 if key.account is account else key.used
        else:
            account.limit += self.allowance

    def disable_or_enable(self):
        account = self.chance.choice(self.accounts)
        account.disabled = not account.disabled

    def replace_a_key(self):
        index = self.chance.randrange(len(self.keys))
        self.keys[index] = self.new_key()
        self.stop_lagging()  # what it reports has no room for a key that was issued since
        self.site.change_key(index, self.pool, text=self.keys[index])

    def pause_or_resume(self):
        self.site.change_key(self.chance.randrange(len(self.keys)), self.pool, paused=self.chance.random() < 0.4)

    def start_lagging(self):
        if self.lagging_since is None:
            self.vendor.lag()
            self.lagging_since = len(self.history) - 1, timezone.now()

    def stop_lagging(self):
        self.vendor.lag(False)
        self.lagging_since = None

    def wait(self, minutes=None):
        self.clock.shift(timedelta(minutes=minutes or self.chance.choice([1, 3, 6, 20, 2000])))
        if self.lagging_since and timezone.now() - self.lagging_since[1] > timedelta(minutes=10):
            self.stop_lagging()

    def check_one(self):
        key = Key.objects.select_related("pool").get(position=self.chance.randrange(len(self.keys)))
        self.note_reports(lambda: self.site.run(lambda engine: usage_checks.check_keys(engine, key.pool, [key])))

    def check_those_due(self):
        self.note_reports(lambda: self.site.run(usage_checks.run_due_checks))

    def check_all(self):
        self.note_reports(lambda: self.site.refresh(self.pool))

    def note_reports(self, check_usage):
        self.vendor.requests.clear()
        check_usage()
        as_of = self.lagging_since[0] if self.lagging_since else len(self.history) - 1
        self.reported_as_of |= {request.key: as_of for request in self.vendor.requests}

    def most_left(self, shown):
        """What the accounts behind the keys in rotation had left at the oldest report, or since a later refill."""
        oldest = min(self.reported_as_of.get(key, len(self.history) - 1) for key in self.keys)
        usable = [key for key, row in zip(self.keys, shown["keys"], strict=True) if row["state"] == "active"]
        reachable = {self.vendor.keys[key].account.id for key in usable}
        return sum(max(moment[account] for moment in self.history[oldest:]) for account in reachable) / self.scale


EVENTS = {
    World.search: 5,
    World.use_elsewhere: 5,
    World.refill: 2,
    World.disable_or_enable: 1,
    World.replace_a_key: 1,
    World.pause_or_resume: 1,
    World.start_lagging: 1,
    World.stop_lagging: 1,
    World.wait: 4,
    World.check_one: 8,
    World.check_those_due: 2,
    World.check_all: 1,
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("vendor_id", VENDORS)
def test_the_pool_never_overstates_and_a_key_with_credit_comes_back(site, simulate, vendor_id, seed):
    chance = random.Random(seed)
    with time_machine.travel(datetime(2031, 1, 29, tzinfo=UTC)) as clock:
        world, story = World(site, simulate(vendor_id), vendor_id, clock, chance), []
        for event in chance.choices(list(EVENTS), list(EVENTS.values()), k=70):
            event(world)
            world.note()
            story.append(event.__name__)
            shown = site.pool(world.pool)
            assert (shown["remaining"] or 0) <= world.most_left(shown) + 1e-6, story

        world.stop_lagging()
        for account in world.accounts:
            account.disabled = False
        for index in range(len(world.keys)):
            site.change_key(index, world.pool, paused=False)
        for _round in range(8):
            world.wait(20)
            world.check_those_due()
            site.search()

        with_credit = [world.vendor.keys[key].can_pay(1) for key in world.keys]
        assert [state for state, has in zip(site.states(world.pool), with_credit, strict=True) if has] == (
            ["active"] * sum(with_credit)
        )
        assert getattr(world.vendor, "refused_usage_checks", 0) == 0
