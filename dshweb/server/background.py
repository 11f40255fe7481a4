"""Work that no request waits for. Every worker runs every job, and each job sees to it that its work is done once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from django.contrib.sessions.backends.db import SessionStore
from django.db import Error as DatabaseError

from dshweb.dashboard import jobs
from dshweb.db.threads import in_thread
from dshweb.ledger import writing
from dshweb.pools import pacing
from dshweb.search import usage
from dshweb.search.engine import Engine

log = logging.getLogger(__name__)

Job = Callable[[Engine], Awaitable[None]]

JOBS: list[tuple[float, Job]] = [  # the seconds between runs, and the job
    (2, usage.take_due),
    (30, lambda engine: in_thread(writing.release_abandoned)),
    (3600, lambda engine: in_thread(pacing.forget_old_calls)),
    (3600, lambda engine: in_thread(SessionStore.clear_expired)),
    *jobs.JOBS,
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
