"""A pin is the field of the `web` entry that names the first entry to try for searches, or for fetches.

While the pinned entry is off or gone, another may serve as its stand-in. dshweb never changes a pin that is set.
"""

from dshweb.entries.models import StandIn
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Entries, Snapshot
from dshweb.schemaforms.documents import ConfigOp
from providers.contract import Operation

PIN_FIELDS = {Operation.SEARCH: "searchProvider", Operation.FETCH: "fetchProvider"}


def entries_offering(entries: Entries, operation: Operation) -> dict[str, Snapshot]:
    return {entry.id: entry for entry in entries.values() if entry.plugin.offers(operation)}


def pinned_id(entries: Entries, operation: Operation) -> str:
    return str(entries[WEB].value.get(PIN_FIELDS[operation]) or "")


def first_choice(entries: Entries, operation: Operation) -> Snapshot | None:
    """The pinned entry if it is on, even if it is failing. Otherwise the only one available, or the pin's stand-in."""
    offered, pinned = entries_offering(entries, operation), pinned_id(entries, operation)
    if pinned in offered and offered[pinned].enabled:
        return offered[pinned]
    available = {entry.id: entry for entry in offered.values() if entry.available}
    if len(available) == 1:
        return next(iter(available.values()))
    return available.get(entries[WEB].context.stand_ins.get(operation, "")) if pinned else None


def update_stand_ins(before: Entries, after: Entries) -> None:
    """Where the pinned entry cannot serve after a change, record the one that was serving as its stand-in."""
    StandIn.objects.all().delete()
    for operation in PIN_FIELDS:
        pinned, first = pinned_id(after, operation), first_choice(after, operation)
        if pinned and not (first and first.id == pinned) and (serving := _was_serving(before, after, operation)):
            StandIn.objects.create(operation=operation, row_id=serving)


def missing_pins(before: Entries, after: Entries) -> list[ConfigOp]:
    """Where a change leaves several entries available and none pinned, the ops that pin the one that was serving."""
    return [
        ConfigOp("set", (field,), serving)
        for operation, field in PIN_FIELDS.items()
        if not pinned_id(after, operation) and first_choice(after, operation) is None
        if (serving := _was_serving(before, after, operation))
    ]


def end_stand_ins_of_changed_pins(saved_web: Snapshot, web: Snapshot) -> None:
    changed = [op for op, field in PIN_FIELDS.items() if web.value.get(field) != saved_web.value.get(field)]
    StandIn.objects.filter(operation__in=changed).delete()


def _was_serving(before: Entries, after: Entries, operation: Operation) -> str:
    """The id of the first choice before a change, or "" if there was none or it is no longer available."""
    entry = first_choice(before, operation)
    return entry.id if entry and entry.id in after and after[entry.id].available else ""
