"""Taking readings: in the background, when asked, and as the test of a key."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Count, F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError
from dshweb.core.db.threads import in_thread
from dshweb.core.errors import ConflictError
from dshweb.entries.snapshots import Snapshot
from dshweb.pools import check_schedule, usage_reports
from dshweb.pools.models import Grouping, Key, Pool
from dshweb.routing import remedies, routes
from dshweb.search.engine import Engine
from dshweb.search.sending import VendorError, read, send
from dshweb.usage import ledger
from providers.results import UsageReport

ROUND = 20  # keys of one pool in each background round
PATIENCE = 20  # seconds that someone who asks for readings is kept waiting


@dataclass(frozen=True)
class UsageCheck:
    key: Key
    failure: CallError | None = None
    not_before: datetime | None = None  # if the vendor's limit allowed no call: when it will


@dataclass
class PoolRefresh:
    """What came of asking for a reading of every key in a pool."""

    keys: int
    checks: list[UsageCheck] = field(default_factory=list)

    @property
    def failures(self) -> list[CallError]:
        return [check.failure for check in self.checks if check.failure]

    @property
    def read(self) -> list[Key]:
        return [check.key for check in self.checks if not check.failure and not check.not_before]

    @property
    def waiting(self) -> int:
        """The keys that the vendor's limit, or the time allowed, left for later."""
        return self.keys - len(self.read) - len(self.failures)

    @property
    def not_before(self) -> datetime | None:
        return min((check.not_before for check in self.checks if check.not_before), default=None)


async def run_due_checks(engine: Engine) -> None:
    """One background round. Every worker runs it, and `pacing.claim` lets only one of them read a key."""
    entries = (await engine.current_config()).entries
    names = {entry.pool_name for entry in entries.values() if entry.pool}
    through = {name: entry for name in names if (entry := routes.entry_for_usage_checks(entries, name))}
    due = await in_thread(_due, list(through))
    await asyncio.gather(*(_take_in_turn(engine, through[name], keys) for name, keys in due.items()))


async def refresh_pool(engine: Engine, pool: Pool) -> PoolRefresh:
    """Read every key that the vendor's limit allows, longest unread first."""
    entry, keys = await _entry_for(engine, pool), await in_thread(lambda: list(_longest_unread_first(pool.keys.all())))
    done = PoolRefresh(len(keys))
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            for key in keys:
                done.checks.append(await _take(engine, entry, key, routine=False))
            if await in_thread(_awaits_proof, pool):
                for key in done.read:
                    await _take(engine, entry, key, routine=False)
    return done


async def check_keys(engine: Engine, pool: Pool, keys: Sequence[Key]) -> list[UsageCheck]:
    entry = await _entry_for(engine, pool)
    return [await _take(engine, entry, key, routine=False) for key in keys]


async def _entry_for(engine: Engine, pool: Pool) -> Snapshot:
    entry = routes.entry_for_usage_checks((await engine.current_config()).entries, pool.name)
    if entry is None:
        raise ConflictError(_("Readings go through an entry, and none with a usable base URL names this pool."))
    return entry


def _awaits_proof(pool: Pool) -> bool:
    """Whether a key seems to be on an account of its own, which a second round of readings can prove."""
    unsure = pool.keys.filter(grouping=Grouping.UNSURE).annotate(sharing=Count("account__keys"))
    return unsure.filter(sharing=1).exists()


def _longest_unread_first(keys: QuerySet[Key]) -> QuerySet[Key]:
    return keys.order_by(F("checked_at").asc(nulls_first=True), "position")


def _due(pool_names: list[str]) -> dict[str, list[Key]]:
    due = Key.objects.filter(next_check_at__lte=timezone.now(), pool__name__in=pool_names).select_related("pool")
    names = set(due.values_list("pool__name", flat=True).distinct())
    return {name: list(_longest_unread_first(due.filter(pool__name=name))[:ROUND]) for name in names}


async def _take_in_turn(engine: Engine, entry: Snapshot, keys: list[Key]) -> None:
    for key in keys:
        failure = (await _take(engine, entry, key, routine=True)).failure
        if failure and not isinstance(failure, VendorError):
            return  # the vendor is out of reach, and waiting for it again would hold up other pools


async def _take(engine: Engine, entry: Snapshot, key: Key, *, routine: bool) -> UsageCheck:
    if not_before := await in_thread(check_schedule.claim_check, key, routine=routine):
        return UsageCheck(key, not_before=not_before)
    asked_at = timezone.now()
    call = entry.vendor.usage(entry.value, asked_at)
    deadline = asyncio.get_running_loop().time() + call.limits.seconds
    try:
        reading = read(entry.vendor, call, await send(engine.client, entry.vendor, call, key.secret, deadline))
    except CallError as failure:
        verdict = failure.failure if isinstance(failure, VendorError) else None
        await in_thread(usage_reports.record_failure, key, failure.message, verdict)
        return UsageCheck(key, failure=remedies.add_remedy(failure, entry))
    await in_thread(_record, key, reading, asked_at)
    return UsageCheck(key)


def _record(key: Key, reading: UsageReport, asked_at: datetime) -> None:
    usage_reports.record(
        key, reading, asked_at, ledger.recent_use_of_account(key, asked_at - usage_reports.LONGEST_LAG)
    )
