"""Running database work in threads, so that it does not block the event loop."""

import asyncio
import selectors
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, ParamSpec, TypeVar

from django.db import connection

P = ParamSpec("P")
Job = TypeVar("Job")
Result = TypeVar("Result")

LARGEST_BATCH = 32  # every job waits for its whole batch, so a larger one would slow the first jobs down


async def in_thread(work: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> Result:
    """Run occasional work in a thread, and close its database connection afterwards."""

    def run() -> Result:
        try:
            return work(*args, **kwargs)
        finally:
            connection.close()

    return await asyncio.get_running_loop().run_in_executor(None, run)


class _JobFuture(asyncio.Future[Result]):
    def cancel(self, msg: object = None) -> bool:
        """A task that is cancelled while it awaits this learns of that only once the job is done."""
        return False


class Batcher(Generic[Job, Result]):
    """Group commit: one thread takes the jobs that are waiting, and each caller awaits its own result.

    Jobs run in the order submitted, and run even if their caller is cancelled. It can then still read the result.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result]]) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._drainer: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = _JobFuture()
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
                    future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)
        self._drainer = None

    def _run(self, jobs: list[Job]) -> Sequence[Result]:
        if _was_closed_by_server():
            connection.close()
        try:
            return self._work(jobs)
        except Exception:
            connection.close()  # it may be broken; the next batch gets a new one
            raise


def _was_closed_by_server() -> bool:
    """An idle connection to PostgreSQL has nothing to read, unless the server has said goodbye on it."""
    if connection.vendor == "sqlite" or connection.connection is None:
        return False
    with selectors.DefaultSelector() as selector:
        selector.register(connection.connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))
