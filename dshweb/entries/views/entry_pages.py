"""The list of entries, each one's status, and adding and deleting one."""

from itertools import count
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.alerts import entry_states
from dshweb.core.forms import number
from dshweb.core.views.access import PageRequest
from dshweb.entries import plugins, snapshots, store
from dshweb.entries.plugins import WEB, Plugin
from dshweb.entries.snapshots import Snapshot
from dshweb.pools import gauges
from dshweb.routing.status import ServingStatus, TeamStatus
from providers.contract import Operation


def index(request: PageRequest) -> HttpResponse:
    team = TeamStatus(snapshots.list_entries())
    listed = [entry for entry in team.entries.values() if entry.id != WEB]
    polling = "HX-Request" in request.headers
    context = {"statuses": entry_states.of_entries(listed, team), "services": team.services(), "oob": polling}
    return render(request, "entries/_list.html" if polling else "entries/index.html", context)


def new(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        plugin = plugins.get(request.POST.get("plugin", ""))
        row_id = request.POST.get("id", "").strip() or _free_id(plugin)
        entry = store.create(row_id, plugin.name, plugin.demo_base, enabled="enabled" in request.POST, by=request.user)
        return redirect("entry", entry.id)
    offered = [plugin for plugin in plugins.list_plugins().values() if plugin.name != WEB]
    offered.sort(key=lambda plugin: (not plugin.offers(Operation.SEARCH), plugin.vendor is None, plugin.title))
    return render(request, "entries/new.html", {"plugins": offered, "chosen": request.GET.get("plugin")})


def status(entry: Snapshot) -> dict[str, Any]:
    """For an entry's status card, and for the buttons that would take it out of service."""
    team = TeamStatus(snapshots.list_entries(built_in_only=True))
    return {
        "entry": entry,
        "status": entry_states.of_entries([entry], team)[0],
        "services": team.services() if entry.id == WEB else [],
        "consequences": " ".join(map(_consequence, team.without(entry))),
        "gauge": gauges.pool_gauge(entry.pool) if entry.pool else None,
    }


def _consequence(after: ServingStatus) -> str:
    searching = after.operation is Operation.SEARCH
    if after.entry is None:
        return _("The team's searches will fail.") if searching else _("The team's fetches will fail.")
    moving = _("The team's searches will go to %(id)s.") if searching else _("The team's fetches will go to %(id)s.")
    return moving % {"id": after.entry.id}


def delete(request: PageRequest, row_id: str) -> HttpResponse:
    store.delete(row_id, seen=number(request.POST, "revision"), by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": row_id})
    return redirect("entries")


def _free_id(plugin: Plugin) -> str:
    taken = set(snapshots.current_revisions().values_list("entry__row_id", flat=True))
    stem = plugin.name.rpartition("/")[2].lstrip("@._:-")[:120] or "entry"
    return next(row_id for n in count(1) if (row_id := stem if n == 1 else f"{stem}-{n}") not in taken)
