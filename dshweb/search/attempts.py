"""A call and its attempts, as the engine and the clerk pass them to each other."""

from dataclasses import dataclass, field
from datetime import datetime

from dshweb.core.causes import CallError, Cause
from dshweb.pools.models import Pool
from dshweb.pools.selection import Credential
from dshweb.search.catalog import Catalog
from dshweb.team.models import Member, Token
from dshweb.usage.models import CONNECTION_TEST, KEYLESS, OK, PENDING
from providers.contract import Operation, VendorFailure


@dataclass(slots=True)
class Errand:
    """One call by one member, which may take attempts with several keys and entries."""

    member: Member
    catalog: Catalog
    via: str
    token: Token | None = None
    fallback: bool = False
    attempts: list["Attempt"] = field(default_factory=list)  # those in the ledger

    @property
    def probing(self) -> bool:
        """A probe is paid for and recorded, but it benches no key and takes no key's turn."""
        return self.via == CONNECTION_TEST


@dataclass(slots=True, eq=False)
class Attempt:
    errand: Errand
    entry_id: str
    operation: Operation
    credits: int  # the worst case, reserved while it is under way
    pool: Pool | None = None
    tried: frozenset[int | None] = frozenset()
    credential: Credential | None = None  # the clerk takes one from the pool unless given one
    retrying: bool = False
    refusal: CallError | None = None  # why it was never sent

    # Set by the clerk on opening it.
    id: int | None = None
    opened_at: datetime | None = None

    # Set by the engine before it is closed.
    outcome: str = PENDING
    status: int | None = None
    milliseconds: int = 0
    charged: int = 0
    verdict: VendorFailure | None = None

    def amount(self, credits: int) -> float:
        """What so many of its credits come to on its pool's gauge."""
        return self.pool.vendor.meter.amount(self.operation, credits) if self.pool else 0

    @property
    def key_name(self) -> str:
        if self.credential is None or self.refusal:
            return ""
        return self.credential.secret.mask if self.credential.secret else KEYLESS

    @property
    def failure_label(self) -> str:
        return "" if self.outcome == OK else str(Cause(self.outcome).label)
