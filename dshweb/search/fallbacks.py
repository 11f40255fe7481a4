"""Taking one call through the entries of its route, until one gives a good answer.

The next entry starts when the one before it fails, finds nothing, or is unusually slow. In the last case both go on,
and the first good answer wins. An entry that could serve only after a long wait, or only with a shorter query, is put
off until the others have had their turn.
"""

import asyncio
import time
from collections import deque
from dataclasses import replace
from functools import partial
from math import inf
from typing import Generic, cast

from django.utils.translation import gettext as _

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
    def __init__(self, caller: EntryCaller, record: CallRecord, deadline: float, lease: Lease) -> None:
        self._caller = caller
        self._record = record
        self._config = record.call.caller.config
        self._deadline = deadline
        self._lease = lease
        self._loop = asyncio.get_running_loop()
        self._steps: deque[Step[Answer]] = deque()  # those that have not started
        self._put_off: list[tuple[float, Step[Answer]]] = []  # each with the seconds that it expects to wait
        self._answer: Answered[Answer] | None = None  # the first good one, which is also the one in the ledger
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

        await (self._race() if len(steps) > 1 else self._try_in_turn())
        answer = self._answer or self._empty
        if answer is None:
            raise self._error or CallError(Cause.TIMEOUT, _("The time budget ran out before the call could be sent."))
        if not self._record.is_ended:
            await self._record.end(OK, answer.entry_id, answer.milliseconds)
        for step in self._steps:
            if step.health.trial_at and step.health.trial_at <= time.time():
                trial = replace(step, note=AttemptNote.TRIAL, patience=0, has_rivals=False)
                self._caller.start_trial(self._record, self._config, trial, self._deadline)
        return answer

    async def _try_in_turn(self) -> None:
        """With one entry there is nothing to run side by side, and so no need for tasks."""
        while step := self._next_step():
            await self._try(step)

    async def _race(self) -> None:
        running: list[asyncio.Task[None]] = []
        try:
            while self._answer is None:
                if (self._is_slow or not running) and (step := self._next_step()):
                    running.append(self._start(step, beside=bool(running)))
                elif not running or (self._is_slow and self._empty and not self._record.is_ended):
                    return  # an empty answer is better than a long wait
                self._changed = self._loop.create_future()
                await self._changed
                if running[-1].done():  # any that started before it was too slow already
                    self._is_slow = True
                for task in [task for task in running if task.done()]:
                    running.remove(task)
                    task.result()  # which raises any error that is not the entry's
        finally:
            self._watch(None)
            if running:
                await _cancel_all(running)

    def _next_step(self) -> Step[Answer] | None:
        if self._answer or self._record.is_ended or self._loop.time() >= self._deadline:
            return None
        if self._steps and not self._steps[0].health.is_failing:
            return self._steps.popleft()
        if self._put_off:
            self._put_off.sort(key=lambda each: each[0])
            return self._put_off.pop(0)[1]
        return self._steps.popleft() if self._steps and not self._empty else None

    def _start(self, step: Step[Answer], *, beside: bool) -> asyncio.Task[None]:
        self._watch(step)
        step.note = step.note or (AttemptNote.BESIDE if beside else "")
        step.on_sending = partial(self._time_sending, id(step))  # the step itself would make a cycle of references
        task = self._loop.create_task(self._try(step))
        task.add_done_callback(self._wake)
        return task

    def _watch(self, step: Step[Answer] | None) -> None:
        self._stop_timer()
        self._latest, self._is_slow = step, False

    def _time_sending(self, step_id: int, is_sending: bool) -> None:
        """Only time at the vendor counts. A step's `patience` limits its waits."""
        if self._latest is None or id(self._latest) != step_id:
            return
        if not is_sending:
            self._stop_timer()
        elif not self._slow_timer:
            seconds = self._latest.health.slow_seconds * (3 if self._empty else 1)
            self._slow_timer = self._loop.call_later(seconds, self._become_slow, self._latest)

    def _stop_timer(self) -> None:
        if self._slow_timer:
            self._slow_timer.cancel()
            self._slow_timer = None

    def _become_slow(self, step: Step[Answer]) -> None:
        self._is_slow = True
        if not step.health.is_failing:
            self._caller.health.expire(step.entry)
        self._wake()

    def _wake(self, task: object = None) -> None:
        if self._changed and not self._changed.done():
            self._changed.set_result(None)

    async def _try(self, step: Step[Answer]) -> None:
        """Note what comes of the step."""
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
            return
        if answer.is_empty and step.has_rivals:
            self._empty = self._empty or answer
        else:
            self._answer = self._answer or answer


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


async def _cancel_all(tasks: list[asyncio.Task[None]]) -> None:
    """Wait until each has settled its attempt, so that the member's credit is back before they have their answer."""
    for task in tasks:
        task.cancel()
    for outcome in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
