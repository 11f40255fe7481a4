"""An entry's revisions, and going back to one."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.forms import number
from dshweb.core.views.access import PageRequest
from dshweb.entries import history, store
from dshweb.entries.snapshots import get_snapshot


def index(request: PageRequest, row_id: str) -> HttpResponse:
    entry = get_snapshot(row_id)
    page = Paginator(history.revisions(entry).values_list("number", flat=True), 20).get_page(request.GET.get("page"))
    steps = reversed(history.steps(entry, min(page), max(page)))
    context = {"entry": entry, "page": page, "steps": steps, "writable": store.may_write(request.user, entry)}
    return render(request, "entries/history.html", context)


def restore(request: PageRequest, row_id: str) -> HttpResponse:
    wanted, seen = number(request.POST, "restore"), number(request.POST, "revision")
    entry = store.restore(row_id, wanted, seen=seen, by=request.user)
    if entry.revision == seen:
        messages.success(request, _("The settings are already those of revision %(old)d.") % {"old": wanted})
    else:
        said = _("Restored revision %(old)d as revision %(new)d.")
        messages.success(request, said % {"old": wanted, "new": entry.revision})
    return redirect("entry-history", row_id)
