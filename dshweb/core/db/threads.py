"""Running database work in threads, so that it does not block the event loop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, ParamSpec, TypeVar

from django.db import connection

P = ParamSpec("P")
Job = TypeVar("Job")
Result = TypeVar("Result")

LARGEST_BATCH = 32  # every job waits for its whole batch, so a larger one would slow the first jobs down
IDLE_SECONDS = 1  # a connection idle for longer is tested before use, since the database may have restarted


async def in_thread(work: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> Result:
    """Run occasional work in a thread, and close its database connection afterwards."""

    def run() -> Result:
        try:
            return work(*args, **kwargs)
        finally:
            connection.close()

    return await asyncio.get_running_loop().run_in_executor(None, run)


class Batcher(Generic[Job, Result]):
    """Group commit: one thread takes the jobs that are waiting, and each caller awaits its own result.

    Jobs run in the order submitted, and run even if their caller has been cancelled.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result]]) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._drainer: asyncio.Task[None] | None = None
        self._last_run = 0.0

    def submit(self, job: Job) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        self._drainer = self._drainer or asyncio.create_task(self._drain())
        return future

    async def close(self) -> None:
        if self._drainer:
            await self._drainer
        await asyncio.wrap_future(self._thread.submit(lambda: connection.close()))
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while batch := self._waiting[:LARGEST_BATCH]:
            del self._waiting[:LARGEST_BATCH]
            try:
                results = await loop.run_in_executor(self._thread, self._run, [job for job, _ in batch])
            except Exception as error:  # noqa: BLE001 (raised again in each caller)
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
        self._drainer = None

    def _run(self, jobs: list[Job]) -> Sequence[Result]:
        now = time.monotonic()
        if now - self._last_run > IDLE_SECONDS and not connection.is_usable():
            connection.close()
        self._last_run = now
        try:
            return self._work(jobs)
        except Exception:
            connection.close()  # it may be broken; the next batch gets a new one
            raise
