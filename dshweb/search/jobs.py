"""What a call asks the ledger's writer to do, and what it gets back."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from dshweb.core.causes import CallError
from dshweb.pools.selection import Credential, KeyNeed, KeyWait
from dshweb.search.callers import Caller, StaleConfigError
from providers.contract import Operation, VendorFailure


@dataclass(slots=True)
class CallRef:
    """Says which call a job belongs to."""

    caller: Caller
    operation: Operation
    id: int | None = None  # None while the call has no row in the ledger
    skipped: str = ""  # the id of an entry that it passes over because that is failing


class Refusal(NamedTuple):
    """An attempt that was refused before it was sent. It is written together with the call's next rows."""

    entry_id: str
    is_fallback: bool
    pool_id: int | None
    cause: str


@dataclass(slots=True)
class ReserveJob:
    call: CallRef
    need: KeyNeed
    is_fallback: bool
    note: str  # an `AttemptNote`, or ""
    waited: int  # milliseconds
    credits: int  # the most that the vendor can bill
    charge: int  # what to reserve from the member's budget
    refusals: list[Refusal]
    config_version: str | None  # the version that the job relies on, or None if that has only just been read

    def gauge_amount(self, credits: int) -> float:
        return self.need.vendor.meter.amount(self.call.operation, credits) if self.need.pool else 0


@dataclass(slots=True)
class Reservation:
    """An attempt that has its key, its credits and its pending row."""

    call: CallRef  # which now has its id
    job: ReserveJob
    attempt_id: int
    reserved_at: datetime
    credential: Credential


@dataclass(slots=True)
class AttemptResult:
    outcome: str  # OK or a `Cause`
    credits: int = 0  # what the vendor billed, or may have
    milliseconds: int = 0
    status: int | None = None
    failure: VendorFailure | None = None
    seconds_to_reset: float | None = None  # if an answer said that the key's rate is used up, for how long


@dataclass(slots=True)
class SettleJob:
    reservation: Reservation
    result: AttemptResult
    charge: int  # what the member pays
    ends_call: bool  # an answer also ends its call, which spares every search a trip to the database


@dataclass(slots=True)
class EndJob:
    """Ends a call that no attempt has ended: one that failed, found nothing, or was answered from the cache."""

    call: CallRef
    outcome: str
    entry_id: str
    refusals: list[Refusal]
    config_version: str | None
    milliseconds: int = 0
    saved_credits: int | None = None


Job = ReserveJob | SettleJob | EndJob
# A reserve job gets any of these but None. A settle job gets the pause after a rate limit, or None. An end job gets
# `StaleConfigError` or None.
JobResult = Reservation | KeyWait | CallError | StaleConfigError | None
