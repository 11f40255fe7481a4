"""A real search on an unsaved draft."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dshweb.core.causes import CallError
from dshweb.core.errors import InvalidInputError
from dshweb.entries import drafts
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.schemaforms.documents import ConfigOp
from dshweb.search.attempts import Attempt, Errand
from dshweb.search.engine import Engine
from dshweb.team.models import Member
from dshweb.usage.models import CONNECTION_TEST
from providers.contract import Operation
from providers.results import SearchResults

DEFAULT_QUERY = "DeepSeek Harness"


@dataclass(frozen=True)
class ConnectionTestResult:
    entry: Snapshot
    milliseconds: int
    attempts: list[Attempt]
    results: SearchResults | None
    failure: CallError | None

    @property
    def key(self) -> str:
        return self.attempts[-1].key_name if self.attempts else ""

    @property
    def credits(self) -> int:
        return sum(attempt.charged for attempt in self.attempts)

    @property
    def message(self) -> str:
        if self.results is None:
            return str(self.failure)
        count = len(self.results.sources)
        message = ngettext("%(count)d result in %(ms)d ms", "%(count)d results in %(ms)d ms", count)
        return message % {"count": count, "ms": self.milliseconds}


def prepare(saved: Snapshot, ops: Iterable[ConfigOp], key: str = "") -> Snapshot:
    """The draft to search with. A `key` is used in place of all others, and stored nowhere."""
    if saved.plugin.vendor is None:
        raise InvalidInputError(_("This entry only holds settings, so there is no connection to test."))
    entry = drafts.make_draft(saved, ops)
    if not key.strip():
        return entry
    return drafts.make_draft(entry, [ConfigOp("set", ("apiKey",), drafts.read_key(key, entry, field="key"))])


def cost(entry: Snapshot) -> str:
    """What a probe of this draft will cost, to be said beforehand."""
    if entry.source is KeySource.KEYLESS:
        return _("One real search in keyless mode, which spends none of the team's credit.")
    meter, credits = entry.vendor.meter, entry.vendor.search(entry.value, DEFAULT_QUERY, None).credits
    if meter.kind == "credits":
        message = ngettext("One real search, for %(n)d credit.", "One real search, for %(n)d credits.", credits)
        return message % {"n": credits}
    if meter.kind == "balance" and meter.priced:
        return _("One real search, for about $%(price)g.") % {"price": meter.amount(Operation.SEARCH, credits)}
    return _("One real search, which the vendor counts like any other.")


async def run(engine: Engine, entry: Snapshot, query: str, *, by: Member) -> ConnectionTestResult:
    errand = Errand(by, await engine.catalog(), CONNECTION_TEST)
    started, results, failure = time.monotonic(), None, None
    try:
        async with engine.counting(errand, Operation.SEARCH):
            results = await engine.search(errand, query.strip() or DEFAULT_QUERY, entry=entry)
    except CallError as failed:
        failure = failed
    return ConnectionTestResult(entry, round((time.monotonic() - started) * 1000), errand.attempts, results, failure)
