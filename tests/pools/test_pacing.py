"""A key's pace against a vendor with a true limit, on a clock that the tests move."""

from bisect import bisect_left
from random import Random

import pytest

from dshweb.pools.pacing import Pace
from providers.contract import RateLimit
from providers.simulation import SimulatedRate

START = 1_800_000_000.0


class EagerCaller:
    """Sends a call whenever the pace allows one, but at most 100 a second."""

    def __init__(self, limit, seed, documented=(), admins_rate=None):
        self.limit, self.documented, self.admins_rate = limit, documented, admins_rate
        self.chance, self.pace, self.now = Random(seed), Pace("key"), START
        self.accepted, self.refused, self.pauses = [], [], []

    def run(self, seconds):
        """Return how many calls the vendor accepted in that time, and how many it refused."""
        end, accepted, refused = self.now + seconds, len(self.accepted), len(self.refused)
        while (sent_at := max(self.now + 0.01, self.pace.free_at)) < end:
            self.pace.take(sent_at, 1, self.admins_rate)
            self.now = sent_at + self.chance.uniform(0, 0.02)  # when it reaches the vendor
            if self.limit.admits(self.now):
                self.accepted.append(sent_at)
            else:
                self.refused.append(sent_at)
                self.pauses.append(self.pace.slow_down(self.now, sent_at, None, self.count_since, self.documented))
                self.pace.hold(self.now + self.pauses[-1])
        return len(self.accepted) - accepted, len(self.refused) - refused

    def count_since(self, since):
        return len(self.accepted) - bisect_left(self.accepted, since)


@pytest.mark.parametrize("seed", range(20))
def test_a_limit_for_each_second_is_learnt_from_a_few_refusals_and_mostly_used(seed):
    calls = Random(seed).randint(1, 30)
    accepted, refused = EagerCaller(SimulatedRate(calls), seed).run(300)

    assert accepted >= 0.75 * calls * 300
    assert refused <= 12


@pytest.mark.parametrize("is_documented", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_so_is_a_limit_for_each_minute(seed, is_documented):
    calls = Random(seed).randint(10, 300)
    caller = EagerCaller(SimulatedRate(calls, 60), seed, [RateLimit(calls, 60)] * is_documented)
    accepted, refused = caller.run(1800)

    assert accepted >= 0.7 * calls * 30
    assert refused <= (accepted / 10 if is_documented else accepted / 2)


def test_a_documented_limit_slows_nothing_until_the_vendor_refuses():
    accepted, _refused = EagerCaller(SimulatedRate(1000), 0, [RateLimit(1, 1)]).run(10)

    assert accepted > 400


@pytest.mark.parametrize("seed", range(20))
def test_a_rate_that_an_admin_has_set_is_never_exceeded_and_mostly_used(seed):
    chance = Random(seed)
    rate = chance.choice([RateLimit(chance.randint(1, 20), 1), RateLimit(chance.randint(1, 600), 60)])
    accepted, refused = EagerCaller(SimulatedRate(*rate), seed, admins_rate=rate).run(600)

    assert refused == 0
    assert accepted >= 0.85 * rate.calls * 600 / rate.seconds


def test_the_pause_starts_at_a_second_and_doubles_while_nothing_is_accepted():
    caller = EagerCaller(SimulatedRate(0), 0)
    caller.run(100)

    assert caller.pauses == [1, 2, 4, 8, 16, 30, 30, 30]


def test_a_limit_that_is_lifted_is_forgotten():
    caller = EagerCaller(SimulatedRate(1), 0)
    caller.run(300)
    caller.limit = SimulatedRate(1000)
    caller.run(600)

    assert caller.run(10)[0] > 400
