"""A pin is the field of the `web` entry that names the first entry to try for searches, or for fetches."""

from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Entries, Snapshot
from providers.contract import Operation

PIN_FIELDS = {Operation.SEARCH: "searchProvider", Operation.FETCH: "fetchProvider"}


def entries_offering(entries: Entries, operation: Operation) -> dict[str, Snapshot]:
    return {entry.id: entry for entry in entries.values() if entry.plugin.offers(operation)}


def pinned_id(entries: Entries, operation: Operation) -> str:
    return str(entries[WEB].value.get(PIN_FIELDS[operation]) or "")


def first_choice(entries: Entries, operation: Operation) -> Snapshot | None:
    """The pinned entry if it is on, however it fares. Otherwise the only one available, or the pin's stand-in."""
    offered, pinned = entries_offering(entries, operation), pinned_id(entries, operation)
    if pinned in offered and offered[pinned].enabled:
        return offered[pinned]
    available = {entry.id: entry for entry in offered.values() if entry.available}
    if len(available) == 1:
        return next(iter(available.values()))
    return available.get(entries[WEB].context.stand_ins.get(operation, "")) if pinned else None
