"""The periodic jobs. Every worker runs every job, so each job must itself make sure that its work is done only once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from django.contrib.sessions.backends.db import SessionStore
from django.db import Error as DatabaseError

from dshweb.alerts import delivery, incidents
from dshweb.core.db.threads import in_thread
from dshweb.pools import check_schedule, pools
from dshweb.search import usage_checks
from dshweb.search.engine import Engine
from dshweb.usage import forecasts, ledger, rollups

log = logging.getLogger(__name__)

T = TypeVar("T")
PAUSE_SECONDS = 0.05  # between two batches, so that searches get the write lock


async def run(engine: Engine) -> None:
    await asyncio.gather(
        _repeat(2, usage_checks.run_due_checks, engine),
        _repeat(30, in_thread, ledger.release_abandoned),
        _repeat(3600, in_thread, check_schedule.delete_old_checks),
        _repeat(3600, in_thread, pools.delete_old_paces),
        _repeat(3600, in_thread, SessionStore.clear_expired),
        _repeat(5, _run_in_batches, rollups.roll_up),
        _repeat(5, in_thread, incidents.review),
        _repeat(3, delivery.send_due, engine),
        _repeat(60, in_thread, forecasts.take_samples),
        _repeat(3600, _run_in_batches, rollups.delete_old_calls),
        _repeat(3600, in_thread, rollups.delete_old_totals),
        _repeat(3600, in_thread, incidents.delete_old_incidents),
    )


async def _repeat(seconds: float, job: Callable[[T], Awaitable[object]], argument: T) -> None:
    """Call `job(argument)` for ever, with `seconds` between two runs."""
    while True:
        try:
            await job(argument)
        except DatabaseError as error:
            log.error("Background work could not reach the database", exc_info=error)
        except Exception:
            log.exception("Background work failed")
        await asyncio.sleep(seconds)


async def _run_in_batches(run_batch: Callable[[], bool]) -> None:
    while await in_thread(run_batch):  # noqa: ASYNC110
        await asyncio.sleep(PAUSE_SECONDS)
