"""What is learnt from an entry's attempts, on a clock that the tests move."""

from itertools import pairwise
from random import Random

import pytest

from dshweb.core.causes import Cause
from dshweb.routing.health import FAILURES_TO_SKIP, Observation, assess_times

HEALTHY = [Observation(number, 0.4, "") for number in range(10)]


def health_at(now, observations):
    return assess_times(observations[-200:], 1.5, 1, now - 600, now)


@pytest.mark.parametrize("seed", range(10))
def test_on_a_healthy_day_only_a_few_percent_of_calls_are_doubled(seed):
    chance, observations, doubled = Random(seed), [], 0
    usual, spread = chance.uniform(0.2, 3), chance.uniform(0.2, 0.8)
    for now in range(0, 6000, 10):
        health, seconds = health_at(now, observations), usual * chance.lognormvariate(0, spread)
        cut_off_at = health.slow_seconds + chance.uniform(0.3, 1)  # when the fallback would answer
        doubled += seconds > health.slow_seconds
        observations.append(Observation(now, min(seconds, cut_off_at), Cause.TOO_SLOW if seconds > cut_off_at else ""))

    assert doubled <= 0.05 * len(observations)
    assert health.usual_seconds == pytest.approx(usual, rel=0.25)


def test_calls_that_hang_count_before_anyone_has_given_up_on_them():
    hanging = [*HEALTHY, *(Observation(20 + number / 10, None, "") for number in range(FAILURES_TO_SKIP))]

    assert [health_at(now, hanging).is_failing for now in (21, 22)] == [False, True]


@pytest.mark.parametrize("cause", [Cause.RATE_LIMIT, Cause.WRONG_KEY, Cause.BAD_REQUEST, Cause.ABORTED])
def test_a_fault_of_a_key_or_a_caller_is_not_the_entrys(cause):
    assert not health_at(40, [*HEALTHY, *(Observation(20 + number, 0.1, cause) for number in range(9))]).is_failing


@pytest.mark.parametrize("seed", range(10))
def test_a_failing_entry_is_tried_ever_less_often_and_returns_within_a_minute_of_mending(seed):
    chance, observations = Random(seed), list(HEALTHY)
    mended_at, cause = chance.randint(300, 1500), chance.choice([Cause.OUTAGE, Cause.TOO_SLOW, Cause.DNS])
    for now in range(20, mended_at + 62):
        health = health_at(now, observations)
        if not health.is_failing or health.trial_at <= now:
            observations.append(Observation(now, 0.4, cause if now < mended_at else ""))

    failed_at = [each.sent_at for each in observations if each.failure]
    gaps = [later - earlier for earlier, later in pairwise(failed_at[FAILURES_TO_SKIP - 1 :])]
    assert (gaps[0], gaps[-1], gaps) == (5, 60, sorted(gaps))
    assert not health.is_failing
