"""What the shared entries come to on this machine: those that DSH refuses, and those that have no effect."""

from collections.abc import Callable, Sequence
from functools import cache

from dshweb.dsh.client import overrides, trial_start
from dshweb.dsh.client.patch_plan import PatchPlan
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.server_api import SharedEntry
from dshweb.dsh.client.trial_start import TOP_LEVEL, Inventory, TrialError

Ids = tuple[str, ...]


def check(
    entries: Sequence[SharedEntry], plan: Callable[[Sequence[SharedEntry]], PatchPlan]
) -> tuple[PatchPlan, dict[str, SkipReason]]:
    """The rows to write, and a reason for each entry that DSH was not seen to run with.

    `plan` gives the rows for any selection of the entries.
    """
    proposed = plan(entries)
    written = {entry.id: entry for entry in entries if entry.config and entry.id not in proposed.left_out}

    @cache
    def start(ids: Ids) -> Inventory | None:
        return trial_start.start(proposed.layers, plan([written[row_id] for row_id in ids]).home_rows, written)

    accepted, inventory = tuple(written), None
    try:
        if written and proposed.layers.bundles_known:
            accepted = _accepted(start, (), accepted)
            inventory = start(accepted)
    except TrialError:
        pass
    wanted = plan([written[row_id] for row_id in accepted])
    wanted.left_out = proposed.left_out | {row_id: SkipReason.REFUSED for row_id in written if row_id not in accepted}
    reasons = {row_id: _reason(written[row_id], wanted, inventory) for row_id in accepted}
    return wanted, wanted.left_out | {row_id: reason for row_id, reason in reasons.items() if reason}


def _accepted(start: Callable[[Ids], Inventory | None], earlier: Ids, candidates: Ids) -> Ids:
    """`earlier`, and the candidates that stop nothing which runs without them. It takes one start if all is well."""
    inventory = start(earlier + candidates)
    if inventory and not inventory.failed:
        return earlier + candidates
    without = start(())
    if without is None:
        raise TrialError
    if inventory and inventory.failed <= without.failed:
        return earlier + candidates
    if len(candidates) == 1:
        return earlier
    half = len(candidates) // 2
    return _accepted(start, _accepted(start, earlier, candidates[:half]), candidates[half:])


def _reason(entry: SharedEntry, wanted: PatchPlan, inventory: Inventory | None) -> SkipReason | None:
    if overrides.preset_outranks(entry, wanted.layers.under(wanted.home_rows).values()):
        return SkipReason.OUTRANKED
    if (
        inventory is None
        or entry.id in trial_start.UNTRIED
        or overrides.in_settings(wanted.layers, entry.id, entry.config)
    ):
        return SkipReason.UNCHECKED
    places = {place for place in inventory.listed if place[1] == entry.id}
    if places and not places & inventory.enabled:
        return SkipReason.SWITCHED_OFF
    if (places & inventory.running) - wanted.reached - {(TOP_LEVEL, entry.id)}:
        return SkipReason.PRESET_COPY
    return None if places & inventory.running else SkipReason.UNCHECKED
