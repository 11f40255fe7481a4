"""An entry's revisions, and going back to one."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.entries import history, store
from dshweb.entries.forms import RestoreForm
from dshweb.entries.loading import get_snapshot


def index(request: PageRequest, row_id: str) -> HttpResponse:
    entry = get_snapshot(row_id)
    page = Paginator(history.revisions(entry).values_list("number", flat=True), 20).get_page(request.GET.get("page"))
    steps = reversed(history.list_writes(entry, min(page), max(page)))
    context = {"entry": entry, "page": page, "steps": steps, "writable": store.may_write(request.user, entry)}
    return render(request, "entries/history.html", context)


def restore(request: PageRequest, row_id: str) -> HttpResponse:
    fields = valid(RestoreForm(request.POST)).cleaned_data
    entry = store.restore(row_id, fields["restore"], seen=fields["revision"], by=request.user)
    if entry.revision == fields["revision"]:
        message = _("The settings are already those of revision %(old)d.")
    else:
        message = _("Restored revision %(old)d as revision %(new)d.")
    messages.success(request, message % {"old": fields["restore"], "new": entry.revision})
    return redirect("entry-history", row_id)
