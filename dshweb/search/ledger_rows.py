"""The new rows of one batch, and counting a flood of refusals in one row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from dshweb.core.db.sql import to_db_time
from dshweb.pools.selection import Credential
from dshweb.search.jobs import CallRef, EndJob, Refusal, Reservation, ReserveJob
from dshweb.usage import sql
from dshweb.usage.ledger import FLOOD_WINDOW
from dshweb.usage.models import KEYLESS, OK, PENDING

REFUSALS_LISTED = 10  # of one kind within `FLOOD_WINDOW`. Any more are a flood


@dataclass(slots=True)
class FloodWindow:
    started_at: datetime
    listed: int  # how many have had a row of their own
    row_id: int | None = None  # the row that counts the rest


class Floods:
    """Each kind of refusal that this worker has lately given."""

    def __init__(self) -> None:
        self._windows: dict[object, FloodWindow] = {}

    def window_for(self, job: EndJob, now: datetime) -> FloodWindow:
        caller = job.call.caller
        kind = caller.member.pk, caller.token, caller.via, job.call.operation, job.entry_id, job.outcome
        last = self._windows.get(kind)
        if last is None or not now - FLOOD_WINDOW < last.started_at <= now:
            self._windows = {
                other: window for other, window in self._windows.items() if window.started_at > now - 2 * FLOOD_WINDOW
            }
            goes_on = kind in self._windows and self._windows[kind].row_id is not None
            self._windows[kind] = FloodWindow(now, REFUSALS_LISTED if goes_on else 0)
        return self._windows[kind]


class LedgerRows:
    def __init__(self, ids: Iterator[int], now: datetime, floods: Floods) -> None:
        self._ids = ids
        self._now = now
        self._started_at = to_db_time(now)
        self._floods = floods
        self._calls: list[sql.NewCall] = []
        self._attempts: list[sql.NewAttempt] = []
        self._ended: list[sql.FinishedCall] = []
        self._more_refusals: Counter[int] = Counter()

    def next_ids(self, job: ReserveJob | EndJob) -> list[int]:
        """One for each of the job's refusals, and then one for the job itself."""
        return [next(self._ids) for _row in range(len(job.refusals) + 1)]

    def add_attempt(self, job: ReserveJob, ids: list[int], credential: Credential) -> Reservation:
        call, need = job.call, job.need
        call_id = call.id or ids[0]  # a call takes the id of its first attempt
        if call.id is None:
            self._calls.append(self._call_row(call, call_id, True, need.entry_id, PENDING))
        self._add_refusals(call_id, job.refusals, ids)
        self._attempts.append(
            sql.NewAttempt(
                id=ids[-1],
                call_id=call_id,
                started_at=self._started_at,
                entry=need.entry_id,
                fallback=job.is_fallback,
                pool_id=need.pool.pk if need.pool else None,
                key_id=credential.key_id,
                credential=credential.mask or KEYLESS,
                outcome=PENDING,
                credits=job.charge,
                uncharged=job.credits - job.charge,
                waited=job.waited,
                note=job.note,
            )
        )
        return Reservation(CallRef(call.caller, call.operation, call_id), job, ids[-1], self._now, credential)

    def end_call(self, job: EndJob) -> None:
        ids = self.next_ids(job)
        if job.call.id:
            self._ended.append(sql.FinishedCall(job.outcome, job.entry_id, job.milliseconds, job.call.id))
        elif job.outcome == OK or not self._count_in_flood(job, ids[0]):
            row = self._call_row(job.call, ids[0], bool(job.refusals), job.entry_id, job.outcome)
            self._calls.append(row._replace(saved_credits=job.saved_credits))
        else:
            return
        self._add_refusals(job.call.id or ids[0], job.refusals, ids)

    def save(self) -> None:
        sql.insert_rows(self._calls, self._attempts)
        sql.finish_rows(self._ended, [])
        sql.count_refusals(self._more_refusals)

    def _count_in_flood(self, job: EndJob, row_id: int) -> bool:
        """Count a call that was never sent, and return True, if there have been too many like it to list each."""
        window = self._floods.window_for(job, self._now)
        if window.listed < REFUSALS_LISTED:
            window.listed += 1
            return False
        if window.row_id is None:
            window.row_id = row_id
            self._calls.append(self._call_row(job.call, row_id, False, job.entry_id, job.outcome)._replace(refusals=0))
        self._more_refusals[window.row_id] += 1
        return True

    def _add_refusals(self, call_id: int, refusals: list[Refusal], ids: list[int]) -> None:
        for (entry_id, is_fallback, pool_id, cause), row_id in zip(refusals, ids, strict=False):
            self._attempts.append(
                sql.NewAttempt(row_id, call_id, self._started_at, entry_id, is_fallback, pool_id, None, "", cause, 0)
            )

    def _call_row(self, call: CallRef, call_id: int, attempted: bool, entry_id: str, outcome: str) -> sql.NewCall:
        token = call.caller.token
        return sql.NewCall(
            id=call_id,
            started_at=self._started_at,
            member_id=call.caller.member.pk,
            token_id=token.pk if token else None,
            token_name=token.name if token else "",
            via=call.caller.via,
            operation=call.operation.value,
            attempted=attempted,
            entry=entry_id,
            outcome=outcome,
            skipped=call.skipped,
        )
