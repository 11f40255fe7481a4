"""The list of entries, each one's status and history, and adding, restoring and deleting one."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.alerts import entry_states
from dshweb.core.forms import clean_post
from dshweb.core.views.access import PageRequest
from dshweb.entries import history, loading, plugins, store
from dshweb.entries.forms import NewEntryForm, RestoreForm, RevisionForm
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.pools import gauges
from dshweb.routing.status import ServingStatus
from dshweb.usage import observations
from providers.contract import Operation


def index(request: PageRequest) -> HttpResponse:
    team = observations.team_status(loading.list_entries())
    listed = [entry for entry in team.entries.values() if entry.id != WEB]
    context = {"statuses": entry_states.of_entries(listed, team), "services": team.services(), "oob": request.htmx}
    return render(request, "entries/_list.html" if request.htmx else "entries/index.html", context)


def new(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        fields = clean_post(request, NewEntryForm)
        plugin = plugins.get(fields["plugin"])
        row_id = fields["id"] or store.find_free_id(plugin)
        entry = store.create(row_id, plugin.name, plugin.demo_base, enabled=fields["enabled"], by=request.user)
        return redirect("entry", entry.id)
    offered = [plugin for plugin in plugins.list_plugins().values() if plugin.name != WEB]
    offered.sort(key=lambda plugin: (not plugin.offers(Operation.SEARCH), plugin.vendor is None, plugin.title))
    return render(request, "entries/new.html", {"plugins": offered, "chosen": request.GET.get("plugin")})


def status_context(entry: Snapshot) -> dict[str, Any]:
    """The context for an entry's status card, and for the buttons that would take it out of service."""
    team = observations.team_status(loading.list_entries(built_in_only=True, loaded=entry))
    return {
        "entry": entry,
        "status": entry_states.of_entries([entry], team)[0],
        "services": team.services() if entry.id == WEB else [],
        "consequences": " ".join(map(_consequence, team.if_switched_off(entry))),
        "gauge": gauges.pool_gauge(entry.pool) if entry.pool else None,
    }


def _consequence(after: ServingStatus) -> str:
    searching = after.operation is Operation.SEARCH
    if after.entry is None:
        return _("The team's searches will fail.") if searching else _("The team's fetches will fail.")
    moving = _("The team's searches will go to %(id)s.") if searching else _("The team's fetches will go to %(id)s.")
    return moving % {"id": after.entry.id}


def delete(request: PageRequest, row_id: str) -> HttpResponse:
    store.delete(row_id, seen=clean_post(request, RevisionForm)["revision"], by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": row_id})
    return redirect("entries")


def list_revisions(request: PageRequest, row_id: str) -> HttpResponse:
    entry = loading.get_snapshot(row_id)
    page = Paginator(history.revisions(entry).values_list("number", flat=True), 20).get_page(request.GET.get("page"))
    writes = reversed(history.list_writes(entry, min(page), max(page)))
    context = {"entry": entry, "page": page, "writes": writes, "writable": store.may_write(request.user, entry)}
    return render(request, "entries/history.html", context)


def restore(request: PageRequest, row_id: str) -> HttpResponse:
    fields = clean_post(request, RestoreForm)
    entry = store.restore(row_id, fields["restore"], seen=fields["revision"], by=request.user)
    if entry.revision == fields["revision"]:
        message = _("The settings are already those of revision %(old)d.")
    else:
        message = _("Restored revision %(old)d as revision %(new)d.")
    messages.success(request, message % {"old": fields["restore"], "new": entry.revision})
    return redirect("entry-history", row_id)
