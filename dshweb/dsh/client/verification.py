"""Finding out which shared entries this machine's DSH refuses, and which have no effect in it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from dshweb.dsh.client import overrides, trial_start
from dshweb.dsh.client.patch_plan import PatchPlan
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.server_api import SharedEntry
from dshweb.dsh.client.trial_start import TOP_LEVEL, Inventory, TrialError

Ids = tuple[str, ...]


def verify(proposed: PatchPlan, entries: Sequence[SharedEntry]) -> tuple[PatchPlan, dict[str, SkipReason]]:
    """Return the plan without the entries that DSH refuses, and a reason for each entry not seen to take effect."""
    planned = {entry.id: entry for entry in entries if entry.config and entry.id not in proposed.left_out}

    def plan_for(ids: Ids) -> PatchPlan:
        return PatchPlan(proposed.layers, proposed.url, tools=proposed.tools, shared=[planned[name] for name in ids])

    @cache
    def start(ids: Ids) -> Inventory | None:
        return trial_start.start(proposed.layers, plan_for(ids).home_rows, planned)

    accepted = tuple(planned)
    inventory = None
    if planned and proposed.layers.bundles_known:
        with suppress(TrialError):  # the entries are then written, and reported as unchecked
            accepted = _bisect(start, (), accepted)
            inventory = start(accepted)
    plan = plan_for(accepted)
    plan.left_out = proposed.left_out | {row_id: SkipReason.REFUSED for row_id in planned if row_id not in accepted}
    reasons = {row_id: _why_not_in_effect(planned[row_id], plan, inventory) for row_id in accepted}
    return plan, plan.left_out | {row_id: reason for row_id, reason in reasons.items() if reason}


def _bisect(start: Callable[[Ids], Inventory | None], accepted: Ids, candidates: Ids) -> Ids:
    """Add to `accepted` each candidate that stops no plugin which runs otherwise. If all is well, DSH starts once."""
    inventory = start(accepted + candidates)
    if inventory and not inventory.failed:
        return accepted + candidates
    baseline = start(())
    if baseline is None:
        raise TrialError
    if inventory and inventory.failed <= baseline.failed:
        return accepted + candidates
    if len(candidates) == 1:
        return accepted
    half = len(candidates) // 2
    return _bisect(start, _bisect(start, accepted, candidates[:half]), candidates[half:])


def _why_not_in_effect(entry: SharedEntry, plan: PatchPlan, inventory: Inventory | None) -> SkipReason | None:
    if any(overrides.preset_outranks(entry, rows) for rows in plan.layers.compose_profiles(plan.home_rows).values()):
        return SkipReason.OUTRANKED
    if inventory is None or entry.id in trial_start.UNTRIED_ROWS or overrides.settings_disagree(entry, plan.layers):
        return SkipReason.UNCHECKED
    places = {(preset, row_id) for preset, row_id in inventory.listed if row_id == entry.id}
    if places and not places & inventory.enabled:
        return SkipReason.SWITCHED_OFF
    if (places & inventory.running) - plan.updated_copies - {(TOP_LEVEL, entry.id)}:
        return SkipReason.PRESET_COPY
    return None if places & inventory.running else SkipReason.UNCHECKED
