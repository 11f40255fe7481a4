"""Taking one call through the entries of its route, until one gives a good answer.

The next entry starts when the one before it fails, finds nothing, or is unusually slow. In the last case both go on,
and the first good answer wins. An entry that could serve only after a long wait, or only with a shorter query, is put
off until the others have had their turn.
"""

import asyncio
import time
from collections import deque
from dataclasses import replace
from math import inf
from typing import Generic, cast

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound.large_replies import Lease
from dshweb.routing import routes
from dshweb.routing.health import HealthByEntry
from dshweb.routing.routes import Route
from dshweb.search.call_record import CallRecord
from dshweb.search.call_requests import Answer, Answered, CallRequest, SearchRequest
from dshweb.search.entry_caller import EntryCaller, QueryTooLongError
from dshweb.search.failover import Step, WaitTooLongError
from dshweb.usage.models import OK, AttemptNote

_NO_FALLBACK = frozenset({Cause.BAD_REQUEST, Cause.OVER_BUDGET, Cause.BAD_TOKEN})  # another entry would refuse it too


class Fallbacks(Generic[Answer]):
    def __init__(self, caller: EntryCaller, record: CallRecord, deadline: float, lease: Lease | None) -> None:
        self._caller = caller
        self._record = record
        self._config = record.call.caller.config
        self._deadline = deadline
        self._lease = lease
        self._loop = asyncio.get_running_loop()
        self._steps: deque[Step[Answer]] = deque()  # those that have not started
        self._put_off: list[tuple[float, Step[Answer]]] = []  # each with the seconds that it expects to wait
        self._empty: Answered[Answer] | None = None
        self._error: CallError | None = None
        self._slow_timer: asyncio.TimerHandle | None = None
        self._latest: Step[Answer] | None = None  # the step that started last
        self._is_slow = False  # that step
        self._changed: asyncio.Future[None] | None = None

    async def run(self, request: CallRequest[Answer], route: Route, health: HealthByEntry) -> Answered[Answer]:
        """Raises the last entry's `CallError` if none answers."""
        steps = _plan_steps(request, route, health)
        self._steps.extend(steps)
        first_planned = route.entries[0]
        if steps[0].entry is not first_planned:
            self._record.call.skipped = first_planned.id

        answer = await (self._race() if len(steps) > 1 else self._try_in_turn()) or self._empty
        if answer is None:
            assert self._error
            raise self._error
        if not self._record.is_ended:
            await self._record.end(OK, answer.entry_id, answer.milliseconds)
        for step in self._steps:
            if step.health.trial_at and step.health.trial_at <= time.time():
                trial = replace(step, note=AttemptNote.TRIAL, patience=0, has_rivals=False)
                self._caller.start_trial(self._record, self._config, trial, self._deadline)
        return answer

    async def _try_in_turn(self) -> Answered[Answer] | None:
        """With one entry there is nothing to run side by side, and so no need for tasks."""
        while step := self._next_step():
            if answer := await self._try(step):
                return answer
        return None

    async def _race(self) -> Answered[Answer] | None:
        running: list[asyncio.Task[Answered[Answer] | None]] = []
        try:
            while True:
                if (self._is_slow or not running) and (step := self._next_step()):
                    running.append(self._start(step, beside=bool(running)))
                elif not running or (self._is_slow and self._empty):  # an empty answer is better than a long wait
                    return None
                self._changed = self._loop.create_future()
                await self._changed
                for task in [task for task in running if task.done()]:  # the one that has ended the call comes first
                    running.remove(task)
                    if answer := task.result():
                        return answer
                    self._is_slow = True  # if another is still running, it was too slow already
        finally:
            self._watch_for_slowness(None, is_sending=False)
            if running:
                await _cancel_all(running)

    def _next_step(self) -> Step[Answer] | None:
        if self._record.is_ended or self._loop.time() >= self._deadline:
            return None
        if self._steps and not self._steps[0].health.is_failing:
            return self._steps.popleft()
        if self._put_off:
            self._put_off.sort(key=lambda each: each[0])
            return self._put_off.pop(0)[1]
        return self._steps.popleft() if self._steps and not self._empty else None

    def _start(self, step: Step[Answer], *, beside: bool) -> asyncio.Task[Answered[Answer] | None]:
        self._watch_for_slowness(None, is_sending=False)
        self._is_slow, self._latest = False, step
        step.note = step.note or (AttemptNote.BESIDE if beside else "")
        step.on_sending = lambda is_sending: self._watch_for_slowness(step, is_sending=is_sending)
        task = self._loop.create_task(self._try(step))
        task.add_done_callback(self._wake)
        return task

    def _watch_for_slowness(self, step: Step[Answer] | None, *, is_sending: bool) -> None:
        """Only time at the vendor counts. A step's `patience` limits its waits."""
        if step and step is not self._latest:
            return
        if self._slow_timer and not is_sending:
            self._slow_timer.cancel()
            self._slow_timer = None
        elif step and is_sending and not self._slow_timer:
            seconds = step.health.slow_seconds * (3 if self._empty else 1)
            self._slow_timer = self._loop.call_later(seconds, self._become_slow, step)

    def _become_slow(self, step: Step[Answer]) -> None:
        self._is_slow = True
        if not step.health.is_failing:
            self._caller.health.expire(step.entry)
        self._wake()

    def _wake(self, task: object = None) -> None:
        if self._changed and not self._changed.done():
            self._changed.set_result(None)

    async def _try(self, step: Step[Answer]) -> Answered[Answer] | None:
        """Return the step's answer if it ends the call. Otherwise note what came of it."""
        try:
            answer = await self._caller.call(self._record, self._config, step, self._deadline, self._lease)
        except CallError as error:
            self._error = error
            request = step.request
            if isinstance(error, WaitTooLongError) and step.patience is not None:
                self._put_off.append((error.retry_after or 0, replace(step, patience=None, note="")))
            elif isinstance(error, QueryTooLongError) and isinstance(request, SearchRequest):
                if error.length < len(request.query):
                    shorter = cast(CallRequest[Answer], request.shortened(error.length))
                    self._put_off.append((inf, replace(step, request=shorter, note=AttemptNote.SHORTENED)))
            elif error.cause in _NO_FALLBACK:
                self._steps.clear()
                self._put_off.clear()
            return None
        if answer.is_empty and step.has_rivals:
            self._empty = self._empty or answer
            return None
        return answer


def _plan_steps(request: CallRequest[Answer], route: Route, health: HealthByEntry) -> list[Step[Answer]]:
    operation, first = request.operation, None if route.starts_with_fallback else route.entries[0]
    if len(route.entries) == 1:
        return [Step(route.entries[0], request, health[route.entries[0].id, operation], first is None)]
    order = routes.failing_last(route, operation, health)
    healths = [health[entry.id, operation] for entry in order]
    # Waiting is better than going to an entry that is slow in any case.
    patience = max(routes.BRIEF_WAIT_SECONDS, min(each.usual_seconds for each in healths[1:]))
    return [
        Step(entry, request, own, entry is not first, patience, True) for entry, own in zip(order, healths, strict=True)
    ]


async def _cancel_all(tasks: list[asyncio.Task[Answer]]) -> None:
    """Wait until each has settled its attempt, so that the member's credit is back before they have their answer."""
    for task in tasks:
        task.cancel()
    for outcome in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
