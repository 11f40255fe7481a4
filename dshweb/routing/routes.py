"""Which entries a call goes to. These are pure functions, and expect the entries oldest first."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.entries.pins import PIN_FIELDS, entries_offering, first_choice, pinned_id
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Entries, Snapshot
from dshweb.routing.health import HealthByEntry
from providers.contract import Operation, Vendor, VendorTool

BRIEF_WAIT_SECONDS = 2  # a call waits this long for a key or a place, and then prefers an entry that is free


class Route(NamedTuple):
    """The entries that a call tries in turn."""

    entries: list[Snapshot]
    starts_with_fallback: bool = False


def plan_route(entries: Entries, operation: Operation) -> Route:
    """The first choice, then the fallbacks that `web` lists. Raises `CallError` if there is nothing to try."""
    offered, first = entries_offering(entries, operation), first_choice(entries, operation)
    fallbacks = [offered[name] for name in entries[WEB].value["fallbacks"] if name in offered and offered[name].ready]
    if first:
        return Route(list(dict.fromkeys([first, *fallbacks])))
    if fallbacks:
        return Route(fallbacks, starts_with_fallback=True)
    raise _no_route_error(offered, pinned_id(entries, operation), f"{WEB}.{PIN_FIELDS[operation]}")


def failing_last(route: Route, operation: Operation, health: HealthByEntry) -> list[Snapshot]:
    """The order in which a call really tries the route: an entry that is failing only after all the others."""
    return sorted(route.entries, key=lambda entry: health[entry.id, operation].is_failing)


def _no_route_error(offered: Entries, pinned: str, setting: str) -> CallError:
    available = ", ".join(entry.id for entry in offered.values() if entry.available)
    names = {"pin": pinned, "setting": setting, "ids": available}
    others = (_("These are available: %(ids)s.") if available else _("No other entry is available.")) % names
    if pinned in offered:
        message = _("%(setting)s is %(pin)s, which is off.") % names
        remedy = _("Switch it on, or choose another in Routing.") if available else _("Switch it on.")
        return CallError(Cause.PROVIDER_OFF, f"{message} {others}", remedy=remedy, entry_id=pinned)
    if pinned:
        message = _("%(setting)s is %(pin)s, which is gone.") % names
        remedy = _("Choose another in Routing.") if available else _no_entry_remedy(offered)
        return CallError(Cause.PROVIDER_MISSING, f"{message} {others}", remedy=remedy, entry_id=pinned)
    if available:
        message = _("Several entries are available (%(ids)s) and %(setting)s is not set.") % names
        return CallError(Cause.AMBIGUOUS, message)
    problems = [f"{entry.id}: {entry.base_url_problem}" for entry in offered.values() if entry.enabled]
    message = " ".join([_("No entry is available."), *problems])
    return CallError(Cause.NO_PROVIDER, message, remedy=_no_entry_remedy(offered))


def _no_entry_remedy(offered: Entries) -> str:
    for entry in offered.values():
        if entry.enabled and (error := entry.call_error(Operation.SEARCH)):
            return error.remedy
    if offered:
        return _("Switch on one of these: %(ids)s.") % {"ids": ", ".join(offered)}
    return _("Add an entry that can do this, and switch it on.")


def is_set_up(entries: Entries, operation: Operation) -> bool:
    """Whether the settings let some entry take such a call, whatever state its keys are in just now."""
    try:
        return any(entry.call_error(operation) is None for entry in plan_route(entries, operation).entries)
    except CallError:
        return False


def named_entry(entries: Entries, operation: Operation, row_id: str) -> Snapshot:
    entry = entries_offering(entries, operation).get(row_id)
    if entry is None:
        raise CallError(Cause.PROVIDER_MISSING, _("No entry with that id can do this."))
    if not entry.enabled:
        raise CallError(Cause.PROVIDER_OFF, _("The entry %(id)s is off.") % {"id": row_id}, entry_id=row_id)
    return entry


def entry_for_vendor(entries: Entries, vendor: Vendor, operation: Operation) -> Snapshot:
    """Who serves a native endpoint: the pinned entry if it is this vendor's, or else its oldest entry that is ready."""
    own = {e.id: e for e in entries_offering(entries, Operation.SEARCH).values() if e.plugin.vendor is vendor}
    enabled = {entry.id: entry for entry in own.values() if entry.enabled}
    for pinned_for in operation, Operation.SEARCH:
        if pinned_for in PIN_FIELDS and (pinned := enabled.get(pinned_id(entries, pinned_for))):
            return pinned
    if not enabled:
        message = _("No %(vendor)s entry is on.") % {"vendor": vendor.name}
        raise CallError(Cause.NO_PROVIDER, message, remedy=_no_entry_remedy(own))
    return min(enabled.values(), key=lambda entry: not entry.ready)


def entry_for_tools(entries: Entries) -> Snapshot | None:
    """The oldest tools entry that is ready, or else the oldest that is on."""
    enabled = [entry for entry in entries.values() if entry.plugin.tools_only and entry.enabled]
    return min(enabled, key=lambda entry: not entry.ready, default=None)


def working_tools(entry: Snapshot) -> dict[str, VendorTool]:
    return {name: tool for name, tool in entry.vendor.tools().items() if not entry.call_error(tool.endpoint.operation)}


def entry_for_usage_checks(entries: Entries, pool_name: str) -> Snapshot | None:
    """The entry whose base URL a pool's usage checks go to. One that is off will do if none is on."""
    using = [entry for entry in entries.values() if entry.pool_name == pool_name and not entry.base_url_problem]
    return min(using, key=lambda entry: (not entry.enabled, entry.plugin.tools_only), default=None)
