"""A connection test is a real search on an unsaved draft of an entry."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dshweb.core.causes import CallError
from dshweb.core.errors import InvalidInputError
from dshweb.core.outbound.large_replies import Lease
from dshweb.entries import drafts
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.routing.routes import Route
from dshweb.schemaforms.documents import ConfigOp
from dshweb.search.call_requests import SearchRequest
from dshweb.search.callers import CachedConfig, Caller
from dshweb.search.engine import CallOptions, CallRun, Engine
from dshweb.search.sending import milliseconds_since
from dshweb.team.models import Member
from dshweb.usage.models import CONNECTION_TEST, KEYLESS
from providers.contract import Operation
from providers.results import SearchResults

DEFAULT_QUERY = "DeepSeek Harness"


@dataclass(kw_only=True)
class DraftSearchRequest(SearchRequest):
    """A search through one entry that need not be saved, or switched on."""

    draft: Snapshot

    def plan(self, config: CachedConfig) -> Route:
        return Route([self.draft])

    def identity(self) -> None:
        return None


class TestedKey(NamedTuple):
    key_name: str  # blank if the attempt was not sent
    outcome: str
    credits: int = 0


@dataclass(frozen=True)
class ConnectionTestResult:
    entry: Snapshot
    milliseconds: int
    attempts: list[TestedKey]
    results: SearchResults | None
    failure: CallError | None

    @property
    def key(self) -> str:
        return self.attempts[-1].key_name

    @property
    def credits(self) -> int:
        return sum(attempt.credits for attempt in self.attempts)

    @property
    def message(self) -> str:
        if self.results is None:
            return str(self.failure)
        count = len(self.results.sources)
        message = ngettext("%(count)d result in %(ms)d ms", "%(count)d results in %(ms)d ms", count)
        return message % {"count": count, "ms": self.milliseconds}


def prepare(saved: Snapshot, ops: list[ConfigOp], key: str = "") -> Snapshot:
    """The draft to search with. A `key` is used in place of all others, and stored nowhere."""
    if saved.plugin.vendor is None:
        raise InvalidInputError(_("This entry only holds settings, so there is no connection to test."))
    entry = drafts.make_draft(saved, ops)
    if not key.strip():
        return entry
    if not entry.plugin.takes_key:
        raise InvalidInputError(_("%(vendor)s takes no key.") % {"vendor": entry.vendor.name})
    return drafts.make_draft(entry, [ConfigOp("set", ("apiKey",), drafts.parse_key(key, entry, field="key"))])


def cost(entry: Snapshot) -> str:
    """A sentence that says beforehand what testing this draft will cost."""
    if entry.key_source is KeySource.KEYLESS:
        return _("One real search in keyless mode, which spends none of the team's credit.")
    meter, credits = entry.vendor.meter, entry.vendor.search(entry.value, DEFAULT_QUERY, None).credits
    if meter.kind == "credits":
        message = ngettext("One real search, for %(n)d credit.", "One real search, for %(n)d credits.", credits)
        return message % {"n": credits}
    if meter.kind == "balance" and meter.priced:
        return _("One real search, for about $%(price)g.") % {"price": meter.amount(Operation.SEARCH, credits)}
    return _("One real search, which the vendor counts like any other.")


async def run(engine: Engine, entry: Snapshot, query: str, *, by: Member) -> ConnectionTestResult:
    caller = Caller(by, None, CONNECTION_TEST, await engine.configs.current())
    lease = Lease(engine.entry_caller.large_replies)
    call: CallRun[SearchResults] = CallRun(engine, caller, Operation.SEARCH, CallOptions(lease))
    started, results, failure = time.monotonic(), None, None
    try:
        with lease:
            results = (await call.run(lambda: DraftSearchRequest(query.strip() or DEFAULT_QUERY, draft=entry))).value
    except CallError as error:
        failure = error
    attempts = [
        TestedKey(job.reservation.credential.mask or KEYLESS, job.result.outcome, job.charge)
        for job in call.record.settled
    ]
    if failure and not attempts:
        attempts = [TestedKey("", failure.cause)]
    return ConnectionTestResult(entry, milliseconds_since(started), attempts, results, failure)
