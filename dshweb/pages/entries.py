"""The list of entries, each one's status, and adding and deleting one."""

from itertools import count
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.causes import Failed
from dshweb.entries import plugins, routing, snapshots, store
from dshweb.entries.plugins import WEB, Plugin
from dshweb.entries.snapshots import Snapshot
from dshweb.pages.access import Request
from dshweb.pages.reading import number
from dshweb.pools import gauges
from providers.contract import Operation


def index(request: Request) -> HttpResponse:
    entries = snapshots.every()
    try:
        searching, trouble = routing.serving(entries, Operation.SEARCH), None
    except Failed as failure:
        searching, trouble = None, failure
    context = {
        "entries": [entry for entry in entries.values() if entry.id != WEB],
        "searching": searching,
        "fetching": routing.serving_or_none(entries, Operation.FETCH),
        "trouble": trouble,
    }
    return render(request, "entries/index.html", context)


def new(request: Request) -> HttpResponse:
    if request.method == "POST":
        plugin = plugins.get(request.POST.get("plugin", ""))
        row_id = request.POST.get("id", "").strip() or _free_id(plugin)
        entry = store.create(row_id, plugin.name, plugin.demo_base, enabled="enabled" in request.POST, by=request.user)
        return redirect("entry", entry.id)
    offered = [plugin for plugin in plugins.every().values() if plugin.name != WEB]
    offered.sort(key=lambda plugin: (not plugin.offers(Operation.SEARCH), plugin.vendor is None, plugin.title))
    return render(request, "entries/new.html", {"plugins": offered, "chosen": request.GET.get("plugin")})


def status(entry: Snapshot) -> dict[str, Any]:
    serving = routing.serving_or_none(snapshots.every(built_in_only=True), Operation.SEARCH)
    gauge = gauges.of_pool(entry.pool) if entry.pool else None
    return {"entry": entry, "serves": serving and serving.id == entry.id, "gauge": gauge}


def delete(request: Request, row_id: str) -> HttpResponse:
    store.delete(row_id, seen=number(request.POST, "revision"), by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": row_id})
    return redirect("entries")


def _free_id(plugin: Plugin) -> str:
    taken = set(snapshots.current_revisions().values_list("entry__row_id", flat=True))
    stem = plugin.name.rpartition("/")[2].lstrip("@._:-")[:120] or "entry"
    return next(row_id for n in count(1) if (row_id := stem if n == 1 else f"{stem}-{n}") not in taken)
