"""A queue under more calls than it can serve, on an event loop whose clock skips every wait."""

import asyncio
import selectors
from random import Random

import pytest

from dshweb.search.queues import CallQueue, QueueRefusalError, Ticket


class SkippingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


def on_fake_clock(work):
    selector = SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(work())


def new_queue(places, max_waiting=1024):
    queue = CallQueue()
    queue.max_active, queue.max_waiting = places, max_waiting
    return queue


async def call(queue, member_id, arrives_at, seconds, patience):
    """Return whether the call was served, and how long it waited to learn that."""
    await asyncio.sleep(arrives_at)
    ticket = Ticket(queue, member_id, arrives_at + patience)
    try:
        await ticket.take_place()
    except QueueRefusalError:
        return False, queue.loop.time() - arrives_at
    assert queue.active <= queue.max_active
    ticket.got_key()
    await asyncio.sleep(seconds)
    ticket.leave(answered=True)
    return True, queue.loop.time() - arrives_at - seconds


@pytest.mark.parametrize("seed", range(10))
def test_beyond_its_capacity_it_serves_at_capacity_and_refuses_the_rest_at_once(seed):
    chance = Random(seed)
    places, seconds, overload = chance.randint(2, 12), chance.uniform(0.5, 2), chance.uniform(1.3, 2.5)
    capacity = 200 * places / seconds

    async def work():
        queue, times = new_queue(places), [chance.uniform(0, 200) for _ in range(round(overload * capacity))]
        return await asyncio.gather(*(call(queue, 1, time, seconds, 20) for time in times)), queue

    outcomes, queue = on_fake_clock(work)

    refusals = [waited for served, waited in outcomes if not served]
    assert len(outcomes) - len(refusals) >= capacity
    assert sum(waited < 0.01 for waited in refusals) >= 0.95 * len(refusals)
    assert (queue.active, queue.waiting) == (0, 0)


@pytest.mark.parametrize("max_waiting", [20, 1024])
@pytest.mark.parametrize("seed", range(5))
def test_a_member_with_few_calls_does_not_wait_behind_one_with_many(seed, max_waiting):
    chance = Random(seed)

    async def work():
        queue = new_queue(4, max_waiting)
        runaway = asyncio.gather(*(call(queue, 1, chance.uniform(0, 30), 1, 25) for _ in range(1000)))
        others = await asyncio.gather(*(call(queue, 2, second, 1, 25) for second in range(5, 25)))
        await runaway
        return others

    assert all(served and waited <= 1.01 for served, waited in on_fake_clock(work))


def test_a_burst_that_meets_no_limit_is_all_under_way_in_about_a_second():
    async def work():
        queue = new_queue(256)
        return await asyncio.gather(*(call(queue, 1, 0, 10, 2) for _ in range(256)))

    assert all(served and waited <= 1.1 for served, waited in on_fake_clock(work))
