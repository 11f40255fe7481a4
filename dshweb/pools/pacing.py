"""How fast a key may be used. These are pure functions of their arguments, with times in seconds since 1970.

A key is never slowed until its vendor has refused a call as too fast, or an admin has set its rate. After a refusal,
its calls are spaced at the rate that the vendor was seen to accept. That spacing then shrinks, slowly at first, until
the vendor refuses again or nothing is left of it. So a guess that was too low mends itself, as does a lifted limit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from providers.contract import RateLimit

FIRST_PAUSE = 1.0  # after a refusal that names no time. It doubles for as long as the vendor accepts nothing
LONGEST_PAUSE = 30.0
MARGIN = 1.1  # calls do not reach the vendor exactly as far apart as they were sent
LEAST_CAUTION, MOST_CAUTION = 10.0, 120.0
SHORTEST_INTERVAL = 0.001  # any shorter spacing counts as none
LONGEST_HEAD_START = 0.03  # enough for a call that waits on another worker to ask first
MOST_TURNS_OWED = 10

CountAccepted = Callable[[float], int]  # how many calls the vendor has accepted, of those sent since some time


@dataclass(slots=True, eq=False)
class Pace:
    """The pace of one key, or of all the keys that are known to share an account."""

    name: str
    free_at: float = 0  # when the next call may be sent
    # The id of the member who has lately had the most calls. For each of those, other members may go first twice.
    busiest: int = 0
    turns_owed: int = 0
    busiest_free_at: float = 0
    interval: float = 0  # between two calls, as it was learnt at the last refusal
    refused_at: float = 0
    pause: float = 0  # the wait after that refusal
    caution: float = LEAST_CAUTION  # the time after that pause in which the interval halves

    def free_for(self, member_id: int) -> float:
        return self.busiest_free_at if member_id == self.busiest else self.free_at

    def interval_at(self, now: float) -> float:
        return self.interval / (1 + (max(now - self.refused_at - self.pause, 0) / self.caution) ** 3)

    def take(self, now: float, member_id: int, admins_rate: RateLimit | None) -> bool:
        """Count a call that is sent now. Returns whether that changed anything: a key with no pace counts nothing."""
        interval, burst = self.interval_at(now), 1
        if admins_rate and _spacing(admins_rate)[0] >= interval:
            interval, burst = _spacing(admins_rate)
        if interval < SHORTEST_INTERVAL:
            return False
        head_start = min(interval / 10, LONGEST_HEAD_START)
        # A call that is a little late does not put off the next one, or a fast key would never reach its rate.
        forgiven = (burst - 1) * interval + max(head_start, 0.005)
        self.free_at = max(self.free_at, now - forgiven) + interval
        self.busiest_free_at = self.free_at + head_start
        if self.turns_owed == 0:
            self.busiest = member_id
        self.turns_owed = min(self.turns_owed + (2 if member_id == self.busiest else -1), MOST_TURNS_OWED)
        return True

    def hold(self, until: float) -> None:
        self.free_at = max(self.free_at, until)
        self.busiest_free_at = max(self.busiest_free_at, until + LONGEST_HEAD_START)

    def slow_down(
        self,
        now: float,
        sent_at: float,
        retry_after: float | None,
        count_accepted: CountAccepted,
        documented: Sequence[RateLimit],
    ) -> float:
        """Learn from a call that was refused as too fast. Returns the seconds to wait before the next."""
        in_last_second = count_accepted(sent_at - 1)
        seen_interval = MARGIN / in_last_second if in_last_second else 0
        if sent_at <= self.refused_at:  # it was on its way at the last refusal, and only adds to what that showed
            self.interval = max(self.interval, seen_interval)
            return max(retry_after or 0, self.refused_at + self.pause - now)

        was_paused_lately = now - self.refused_at < self.pause + LONGEST_PAUSE
        accepted_since = count_accepted(self.refused_at) if was_paused_lately else None
        if accepted_since != 0:
            self._learn_interval(sent_at, seen_interval, accepted_since)
            # If the calls were just enough to reach a documented limit, that is the limit, and it needs no testing.
            for limit in documented:
                if 0.9 * limit.calls <= count_accepted(sent_at - limit.seconds) <= 1.1 * limit.calls:
                    self.interval = max(self.interval, MARGIN * limit.seconds / limit.calls)
                    self.caution = MOST_CAUTION
        backoff = min(2 * max(self.pause, FIRST_PAUSE), LONGEST_PAUSE) if accepted_since == 0 else FIRST_PAUSE
        self.refused_at, self.pause = now, backoff if retry_after is None else max(retry_after, FIRST_PAUSE)
        return self.pause

    def _learn_interval(self, sent_at: float, seen_interval: float, accepted_since: int | None) -> None:
        too_short = self.interval_at(sent_at) * (2 if accepted_since == 1 else 1.2)
        interval = max(seen_interval, too_short)
        is_same_limit = 0.7 * self.interval <= interval <= 1.3 * self.interval
        self.caution = min(2 * self.caution, MOST_CAUTION) if is_same_limit else LEAST_CAUTION
        self.interval = min(interval, LONGEST_PAUSE)


def _spacing(rate: RateLimit) -> tuple[float, int]:
    """An interval, and how many calls may go at once, which together never exceed the rate in any stretch of time."""
    burst = max(rate.calls // 10, 1) if rate.seconds > 1 else 1
    return (rate.seconds + 0.1) / (rate.calls - burst + 1), burst
