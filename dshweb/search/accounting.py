"""Writing a batch of calls' jobs in one transaction, on a thread of its own.

An attempt is reserved before the vendor is called, and settled before the caller is answered. So budgets are exact
across workers, and no answered call can be missing from the ledger.
"""

from django.utils import timezone

from dshweb.core.db.locks import batch_write_lock
from dshweb.core.db.sql import tune_for_batches
from dshweb.pools.key_states import PoolErrors
from dshweb.search import reserving, settling
from dshweb.search.callers import StaleConfigError
from dshweb.search.jobs import EndJob, Job, JobResult, ReserveJob, SettleJob
from dshweb.search.ledger_rows import Floods, LedgerRows
from dshweb.team import tokens


class LedgerWriter:
    """Each worker has one."""

    def __init__(self) -> None:
        self._floods = Floods()
        self._pool_errors = PoolErrors()

    def write_batch(self, jobs: list[Job]) -> list[JobResult]:
        tune_for_batches()
        try:
            return self._write(jobs)
        except Exception:
            self._floods = Floods()  # it may name rows that were rolled back
            raise

    def _write(self, jobs: list[Job]) -> list[JobResult]:
        to_settle = [job for job in jobs if isinstance(job, SettleJob)]
        others = [job for job in jobs if not isinstance(job, SettleJob)]
        with batch_write_lock(sum(1 + len(job.refusals) for job in others)) as (ids, version):
            now = timezone.now()
            # Settling comes first, since it frees credit.
            results: dict[int, JobResult] = dict(zip(map(id, to_settle), settling.settle(to_settle, now), strict=True))
            results |= {id(job): StaleConfigError() for job in others if _is_stale(job, version)}
            current = [job for job in others if id(job) not in results]

            rows = LedgerRows(iter(ids), now, self._floods)
            if to_reserve := [job for job in current if isinstance(job, ReserveJob)]:
                reserved = reserving.reserve(to_reserve, rows, self._pool_errors, now)
                results.update(zip(map(id, to_reserve), reserved, strict=True))
            for job in current:
                if isinstance(job, EndJob):
                    rows.end_call(job)
            rows.save()
            used = [job.call.caller.token for job in current]
            tokens.record_use([token.pk for token in used if token and tokens.should_record_use(token, now)], now)
        return [results.get(id(job)) for job in jobs]


def _is_stale(job: ReserveJob | EndJob, version: str) -> bool:
    token = job.call.caller.token
    if token is None or job.config_version is None:
        return False
    return job.config_version != version or token.expired
