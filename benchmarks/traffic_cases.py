"""The kinds of agent traffic that `benchmarks.traffic` sends. Each draws its rates, times and sizes by chance."""

import asyncio
import statistics
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from itertools import count
from random import Random
from typing import NamedTuple, Protocol

import providers
from providers.simulation import SimulatedRate, SimulatedResponse


class Outcome(NamedTuple):
    answered: bool  # with at least one result
    seconds: float


class Search(Protocol):
    def __call__(self, query: str, member: int = 0) -> Awaitable[Outcome]: ...


class Verdict(NamedTuple):
    figures: str
    met: bool


class Case(ABC):
    """One contender's copy of a case, with vendors of its own."""

    has_fallback = False
    title: str

    def __init__(self, chance: Random) -> None:
        self.chance = chance
        self.main, self.fallback = providers.simulator("tavily").start(), providers.simulator("tavily").start()
        self.main.allowance = self.fallback.allowance = 10**6
        self.main.refusal_delay = chance.uniform(0, 0.1)
        self.fallback.add_key()
        self.prepare()

    def add_keys(self, number: int, calls_a_second: int | None = None) -> None:
        for used in range(number):
            key = self.main.add_key(used=1000 * used)
            self.main.keys[key].rate = SimulatedRate(calls_a_second) if calls_a_second else None

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    async def run(self, search: Search) -> Verdict: ...


async def _spaced(search: Search, queries: list[str], gap: float, member: int = 0) -> list[Outcome]:
    async def send(index: int, query: str) -> Outcome:
        await asyncio.sleep(index * gap)
        return await search(query, member)

    return await asyncio.gather(*(send(index, query) for index, query in enumerate(queries)))


def _queries(word: str, number: int) -> list[str]:
    return [f"{word} {index}" for index in range(number)]


def _answered(outcomes: list[Outcome]) -> int:
    return sum(outcome.answered for outcome in outcomes)


class Burst(Case):
    def prepare(self) -> None:
        keys, rate = self.chance.randint(1, 5), self.chance.choice([1, 1, 2, 3, 5, 8])
        self.main.delay = self.chance.uniform(0.05, 1.5)
        self.calls = round(keys * rate * self.chance.uniform(3, 10))
        self.add_keys(keys, rate)
        self.title = f"{self.calls} at once; {keys} × {rate} a second, {self.main.delay:.1f} s"

    async def run(self, search: Search) -> Verdict:
        outcomes = await _spaced(search, _queries("burst", self.calls), 0)
        answered, last = _answered(outcomes), max(outcome.seconds for outcome in outcomes)
        figures = f"{answered} in {last:.0f} s, {self.main.too_fast} 429s"
        return Verdict(figures, answered == self.calls and self.main.too_fast < self.calls)


class Hang(Case):
    has_fallback = True

    def prepare(self) -> None:
        self.main.delay, self.fallback.delay = self.chance.uniform(0.1, 0.7), self.chance.uniform(0.2, 1.2)
        self.gap = self.chance.uniform(0.25, 1)
        self.add_keys(self.chance.randint(1, 5))
        self.title = f"A {self.main.delay:.1f} s vendor hangs; the fallback takes {self.fallback.delay:.1f} s"

    async def run(self, search: Search) -> Verdict:
        await _spaced(search, _queries("healthy", 10), 0.1)
        self.main.delay = 60
        outcomes = await _spaced(search, _queries("hang", 24), self.gap)
        times = [outcome.seconds for outcome in outcomes]
        median, longest = statistics.median(times), max(times)
        figures = f"{_answered(outcomes)} of 24; median {median:.1f} s, longest {longest:.1f} s"
        return Verdict(figures, _answered(outcomes) == 24 and longest <= 4 and median <= 1.5 * self.fallback.delay)


class Repeat(Case):
    def prepare(self) -> None:
        self.main.delay = self.chance.uniform(0.05, 2.5)
        self.add_keys(self.chance.randint(1, 5))
        self.title = f"One query 12 times in 2 s; {self.main.delay:.1f} s"

    async def run(self, search: Search) -> Verdict:
        outcomes = await _spaced(search, [f"repeat {self.main.url}"] * 12, 2 / 12)
        return Verdict(f"{self.main.answered} billed", (_answered(outcomes), self.main.answered) == (12, 1))


class Empty(Case):
    has_fallback = True

    def prepare(self) -> None:
        self.main.delay, self.fallback.delay = self.chance.uniform(0.05, 1.5), self.chance.uniform(0.05, 1.5)
        self.add_keys(self.chance.randint(1, 5))
        self.main.script(*[SimulatedResponse(200, {"results": []})] * 100)
        self.title = f"The first finds nothing in {self.main.delay:.1f} s"

    async def run(self, search: Search) -> Verdict:
        answered = _answered(await _spaced(search, _queries("empty", 5), 0.2))
        return Verdict(f"{answered} of 5", answered == 5)


class Runaway(Case):
    def prepare(self) -> None:
        keys, rate = self.chance.choice([(1, 2), (1, 3), (1, 5), (2, 1), (2, 2), (3, 1), (4, 1), (3, 4)])
        self.main.delay = self.chance.uniform(0.1, 1)
        self.loops = self.chance.randint(8, 64)
        self.add_keys(keys, rate)
        self.title = f"One member runs {self.loops} loops; {keys} × {rate} a second, {self.main.delay:.1f} s"

    async def run(self, search: Search) -> Verdict:
        numbers = count()

        async def loop() -> None:
            while True:
                await search(f"loop {next(numbers)}")

        loops = [asyncio.create_task(loop()) for _ in range(self.loops)]
        await asyncio.sleep(2)
        outcomes = await _spaced(search, _queries("other", 10), 1, member=1)
        for task in loops:
            task.cancel()
        await asyncio.wait(loops)
        in_time = sum(outcome.answered and outcome.seconds <= 3 for outcome in outcomes)
        return Verdict(f"{in_time} of 10 within 3 s", in_time >= 9)


CASES: dict[str, type[Case]] = {"burst": Burst, "hang": Hang, "repeat": Repeat, "empty": Empty, "runaway": Runaway}
