"""What the shared entries come to on this machine: those that DSH refuses, and those that have no effect."""

from collections.abc import Callable, Sequence
from functools import cache

from dshweb.harness import overrides, trial
from dshweb.harness.reasons import Reason
from dshweb.harness.rows import Wanted
from dshweb.harness.server import Shared
from dshweb.harness.trial import TOP_LEVEL, Inventory, TrialError

Ids = tuple[str, ...]


def check(entries: Sequence[Shared], plan: Callable[[Sequence[Shared]], Wanted]) -> tuple[Wanted, dict[str, Reason]]:
    """The rows to write, and a reason for each entry that DSH was not seen to run with.

    `plan` gives the rows for any selection of the entries.
    """
    proposed = plan(entries)
    written = {entry.id: entry for entry in entries if entry.config and entry.id not in proposed.left_out}

    @cache
    def start(ids: Ids) -> Inventory | None:
        return trial.start(proposed.layers, plan([written[row_id] for row_id in ids]).home_rows, written)

    accepted, inventory = tuple(written), None
    try:
        if written and proposed.layers.bundles_known:
            accepted = _accepted(start, (), accepted)
            inventory = start(accepted)
    except TrialError:
        pass
    wanted = plan([written[row_id] for row_id in accepted])
    wanted.left_out = proposed.left_out | {row_id: Reason.REFUSED for row_id in written if row_id not in accepted}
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


def _reason(entry: Shared, wanted: Wanted, inventory: Inventory | None) -> Reason | None:
    if overrides.preset_outranks(entry, wanted.layers.under(wanted.home_rows).values()):
        return Reason.OUTRANKED
    if inventory is None or entry.id in trial.UNTRIED or overrides.in_settings(wanted.layers, entry.id, entry.config):
        return Reason.UNCHECKED
    places = {place for place in inventory.listed if place[1] == entry.id}
    if places and not places & inventory.enabled:
        return Reason.SWITCHED_OFF
    if (places & inventory.running) - wanted.reached - {(TOP_LEVEL, entry.id)}:
        return Reason.PRESET_COPY
    return None if places & inventory.running else Reason.UNCHECKED
