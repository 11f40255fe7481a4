"""The periodic jobs. Every worker runs every job, so each job must itself make sure that its work is done only once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from django.contrib.sessions.backends.db import SessionStore
from django.db import Error as DatabaseError

from dshweb.alerts import delivery, incidents
from dshweb.core.db.threads import in_thread
from dshweb.pools import check_schedule
from dshweb.search import usage_checks
from dshweb.search.engine import Engine
from dshweb.usage import forecasts, ledger, rollups

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.05  # between two batches, so that searches get the write lock

Job = Callable[[Engine], Awaitable[None]]

JOBS: list[tuple[float, Job]] = [  # the seconds between runs, and the job
    (2, usage_checks.run_due_checks),
    (30, lambda engine: in_thread(ledger.release_abandoned)),
    (3600, lambda engine: in_thread(check_schedule.delete_old_checks)),
    (3600, lambda engine: in_thread(SessionStore.clear_expired)),
    (5, lambda engine: _run_in_batches(rollups.roll_up)),
    (5, lambda engine: in_thread(incidents.review)),
    (3, delivery.send_due),
    (60, lambda engine: in_thread(forecasts.take_samples)),
    (3600, lambda engine: _run_in_batches(rollups.delete_old_calls)),
    (3600, lambda engine: in_thread(rollups.delete_old_totals)),
    (3600, lambda engine: in_thread(incidents.delete_old_incidents)),
]


async def run(engine: Engine) -> None:
    await asyncio.gather(*(_repeat(seconds, job, engine) for seconds, job in JOBS))


async def _repeat(seconds: float, job: Job, engine: Engine) -> None:
    while True:
        try:
            await job(engine)
        except DatabaseError as error:
            log.error("Background work could not reach the database", exc_info=error)
        except Exception:
            log.exception("Background work failed")
        await asyncio.sleep(seconds)


async def _run_in_batches(run_batch: Callable[[], bool]) -> None:
    while await in_thread(run_batch):  # noqa: ASYNC110
        await asyncio.sleep(PAUSE_SECONDS)
