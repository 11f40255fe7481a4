"""How long an entry usually takes, and whether it is failing. These are pure functions of its latest attempts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from dshweb.core.causes import VENDOR_FAULTS, Cause
from dshweb.entries.snapshots import Snapshot
from providers.contract import LIMITS, Operation

FAILURES_TO_SKIP = 3  # in a row
FAILURES_REMEMBERED = 600  # seconds
SHORTEST_TRIAL_INTERVAL, LONGEST_TRIAL_INTERVAL = 5, 60  # seconds
FETCH_SECONDS = 5  # a fetch's usual time until some have been timed, and the least that counts as slow
SHARE_NOT_SLOW = 0.99


class Observation(NamedTuple):
    """One attempt that was sent. Times are in seconds, since 1970."""

    sent_at: float
    seconds: float | None  # None while it is under way
    failure: str  # its cause, or "" for an answer or an attempt that is under way


@dataclass(frozen=True, slots=True)
class Health:
    usual_seconds: float  # the median time of its answers
    slow_seconds: float  # the time after which a fallback is started beside it
    answers: int = 0  # among its latest attempts. With none, the times above are guesses
    failures: int = 0
    trial_at: float | None = None  # if it is failing, when it is next to be tried

    @property
    def is_failing(self) -> bool:
        return self.trial_at is not None

    @property
    def usual_milliseconds(self) -> int | None:
        """None while it is only a guess."""
        return round(1000 * self.usual_seconds) if self.answers else None

    @property
    def attempts(self) -> int:
        return self.answers + self.failures

    def is_hanging(self, seconds: float) -> bool:
        """Whether it is the vendor's fault, and not impatience, that a caller gave up after so long."""
        return seconds > max(2 * self.usual_seconds, 0.5)


HealthByEntry = Mapping[tuple[str, Operation], Health]


def assess(entry: Snapshot, operation: Operation, observations: Sequence[Observation], now: float) -> Health:
    if operation not in (Operation.SEARCH, Operation.FETCH):  # its time depends on the site, so none is too long
        return Health(FETCH_SECONDS, LIMITS[operation].seconds)
    guess = entry.vendor.usual_seconds if operation is Operation.SEARCH else FETCH_SECONDS
    least_slow = 1 if operation is Operation.SEARCH else FETCH_SECONDS
    # A change of settings may have mended the entry, so earlier failures no longer count.
    since = max(now - FAILURES_REMEMBERED, entry.saved_at.timestamp() if entry.saved_at else 0)
    return assess_times(observations, guess, least_slow, since, now)


def assess_times(
    observations: Sequence[Observation], guess: float, least_slow: float, since: float, now: float
) -> Health:
    """`guess` is the usual time if there is no answer to go by. Failures that were sent before `since` are ignored."""
    answered = [each.seconds for each in observations if each.seconds is not None and not each.failure]
    usual = median(answered) if answered else guess
    slow = max(_slow_seconds(observations, usual) if answered else 2 * guess, least_slow)

    endings = []  # when each attempt showed how the vendor is, and whether that was by failing
    for sent_at, seconds, failure in observations:
        if seconds is None:
            if answered and now - sent_at > slow:
                endings.append((sent_at + slow, True))
        elif not failure or (failure in VENDOR_FAULTS and sent_at >= since):
            # A long hang is dated by when it became slow, so that it cannot undo an answer that has come since.
            endings.append((sent_at + (min(seconds, slow) if failure else seconds), bool(failure)))
    in_a_row = [at for at, _failed in takewhile(lambda ending: ending[1], sorted(endings, reverse=True))]

    trial_at = None
    if len(in_a_row) >= FAILURES_TO_SKIP:  # the longer it has failed, the less often it is tried
        last_sent = max(each.sent_at for each in observations)
        interval = min(max((last_sent - in_a_row[-1]) / 2, SHORTEST_TRIAL_INTERVAL), LONGEST_TRIAL_INTERVAL)
        trial_at = last_sent + interval
    return Health(usual, slow, len(answered), sum(failed for _at, failed in endings), trial_at)


def _slow_seconds(observations: Sequence[Observation], usual: float) -> float:
    """The time that nearly all attempts keep within, but from three to six times the usual.

    Attempts that were cut off as too slow count too, or the time would shrink with every cut. But those since the last
    answer do not, or it would grow during a hang.
    """
    last_answered = max(each.sent_at for each in observations if each.seconds is not None and not each.failure)
    earlier = [each for each in observations if each.sent_at <= last_answered]
    times = sorted(each.seconds for each in earlier if each.seconds and each.failure in ("", Cause.TOO_SLOW))
    longest = times[int(SHARE_NOT_SLOW * len(times))] if times else 0
    return min(max(longest, 3 * usual), 6 * usual)
