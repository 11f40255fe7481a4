"""Asking vendors what keys have used: in the background, on request, and as the test of a key.

This only sends the checks. `pools.check_schedule` says when one may be made, and `pools.usage_reports` applies it.
"""

import asyncio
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
from dshweb.search.sending import VendorError, send_unrecorded
from dshweb.usage import ledger

KEYS_PER_ROUND = 20  # of one pool, in the background
REFRESH_SECONDS = 20  # the longest that someone who asks for a whole pool is kept waiting


@dataclass(frozen=True)
class UsageCheck:
    key: Key
    failure: CallError | None = None
    not_before: datetime | None = None  # if the vendor's limit allowed no check now, when it will


@dataclass
class PoolRefresh:
    """What came of asking for a check of every key in a pool."""

    keys: int
    checks: list[UsageCheck] = field(default_factory=list)

    @property
    def failures(self) -> list[CallError]:
        return [check.failure for check in self.checks if check.failure]

    @property
    def checked(self) -> list[Key]:
        return [check.key for check in self.checks if not check.failure and not check.not_before]

    @property
    def waiting(self) -> int:
        """How many keys were left for later, by the vendor's limit or for lack of time."""
        return self.keys - len(self.checked) - len(self.failures)

    @property
    def not_before(self) -> datetime | None:
        return min((check.not_before for check in self.checks if check.not_before), default=None)


async def run_due_checks(engine: Engine) -> None:
    """One background round. Every worker runs it, and `check_schedule` lets only one of them check each key."""
    entries = (await engine.configs.current()).entries
    pool_names = {entry.pool_name for entry in entries.values() if entry.pool and entry.vendor.has_usage_call}
    entry_by_pool = {name: entry for name in pool_names if (entry := routes.entry_for_usage_checks(entries, name))}
    due = await in_thread(_due_keys, list(entry_by_pool))
    await asyncio.gather(*(_check_in_turn(engine, entry_by_pool[name], keys) for name, keys in due.items()))


async def refresh_pool(engine: Engine, pool: Pool) -> PoolRefresh:
    """Check as many keys as the vendor's limit allows, starting with those that have waited longest."""
    entry = await _entry_for(engine, pool)
    keys = await in_thread(lambda: list(_longest_unchecked_first(pool.keys.all())))
    refresh = PoolRefresh(len(keys))
    with suppress(TimeoutError):
        async with asyncio.timeout(REFRESH_SECONDS):
            for key in keys:
                refresh.checks.append(await _check(engine, entry, key, routine=False))
            if await in_thread(_needs_second_round, pool):
                for key in refresh.checked:
                    await _check(engine, entry, key, routine=False)
    return refresh


async def check_keys(engine: Engine, pool: Pool, keys: list[Key]) -> list[UsageCheck]:
    entry = await _entry_for(engine, pool)
    return [await _check(engine, entry, key, routine=False) for key in keys]


async def _entry_for(engine: Engine, pool: Pool) -> Snapshot:
    if not pool.vendor.has_usage_call:
        raise ConflictError(_("%(vendor)s does not report usage.") % {"vendor": pool.vendor.name})
    entry = routes.entry_for_usage_checks((await engine.configs.current()).entries, pool.name)
    if entry is None:
        raise ConflictError(_("Readings go through an entry, and none with a usable base URL names this pool."))
    return entry


def _needs_second_round(pool: Pool) -> bool:
    """Whether a key seems to be on an account of its own, which a second round of checks can prove."""
    unsure = pool.keys.filter(grouping=Grouping.UNSURE).annotate(sharing=Count("account__keys"))
    return unsure.filter(sharing=1).exists()


def _longest_unchecked_first(keys: QuerySet[Key]) -> QuerySet[Key]:
    return keys.order_by(F("checked_at").asc(nulls_first=True), "position")


def _due_keys(pool_names: list[str]) -> dict[str, list[Key]]:
    due = Key.objects.filter(next_check_at__lte=timezone.now(), pool__name__in=pool_names).select_related("pool")
    names = set(due.values_list("pool__name", flat=True).distinct())
    return {name: list(_longest_unchecked_first(due.filter(pool__name=name))[:KEYS_PER_ROUND]) for name in names}


async def _check_in_turn(engine: Engine, entry: Snapshot, keys: list[Key]) -> None:
    for key in keys:
        failure = (await _check(engine, entry, key, routine=True)).failure
        if failure and not isinstance(failure, VendorError):
            return  # the vendor is out of reach, and waiting for it again would hold up other pools


async def _check(engine: Engine, entry: Snapshot, key: Key, *, routine: bool) -> UsageCheck:
    if not_before := await in_thread(check_schedule.claim_check, key, routine=routine):
        return UsageCheck(key, not_before=not_before)
    asked_at = timezone.now()
    try:
        report = await send_unrecorded(
            engine.client, entry.vendor, entry.vendor.usage(entry.value, asked_at), key.secret
        )
    except CallError as error:
        failure = error.failure if isinstance(error, VendorError) else None
        await in_thread(usage_reports.record_failure, key, error.message, failure)
        return UsageCheck(key, failure=remedies.add_remedy(error, entry))
    recent_use = await in_thread(ledger.recent_use_of_account, key, asked_at - usage_reports.LONGEST_LAG)
    await in_thread(usage_reports.record, key, report, asked_at, recent_use)
    return UsageCheck(key)
