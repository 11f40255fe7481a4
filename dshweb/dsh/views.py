"""Members' machines, sharing and exporting an entry, and importing a set-up."""

from collections import Counter

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.core.forms import clean_post, valid
from dshweb.core.views.access import PageRequest
from dshweb.dsh import machines, setup_import, sharing
from dshweb.dsh.forms import SetupForm, ShareForm
from dshweb.entries import loading, store
from dshweb.entries.views.entry_pages import status_context


def list_machines(request: PageRequest) -> HttpResponse:
    statuses = machines.list_statuses(request.user)
    context = {
        "statuses": statuses,
        "counts": dict(Counter(row.status.value for row in statuses)),
        "others": machines.list_members_without_machine(request.user),
        "shared": [entry for entry in loading.list_entries().values() if entry.shared],
    }
    return render(request, "dsh/machines.html", context)


def forget_machine(request: PageRequest, machine_id: int) -> HttpResponse:
    machines.forget(machine_id, by=request.user)
    return redirect("machines")


def share_entry(request: PageRequest, row_id: str) -> HttpResponse:
    """Only the new revision is sent back, so that a draft in the entry's form survives."""
    data = clean_post(request, ShareForm)
    entry = store.share(row_id, data["shared"], seen=data["revision"], by=request.user)
    return render(request, "dsh/_shared.html", status_context(entry) | {"writable": True})


def export_entry(request: PageRequest, row_id: str) -> HttpResponse:
    entry = loading.get_snapshot(row_id)
    if not request.htmx:
        headers = {"Content-Disposition": content_disposition_header(True, f"{row_id}.patch.yml")}
        return HttpResponse(sharing.export_row(entry), "application/yaml; charset=utf-8", headers=headers)
    try:
        return render(request, "dsh/_export.html", {"row": sharing.export_row(entry), "row_id": row_id})
    except InvalidInputError as error:  # shown in the row's place, so that an earlier revision's row does not stay
        return render(request, "dsh/_export_refused.html", {"refusal": error.message})


def import_setup(request: PageRequest) -> HttpResponse:
    """The browser sends the files again after the preview, so that no key has to be kept in between."""
    if request.method != "POST":
        return render(request, "dsh/import.html")
    form = valid(SetupForm(request.POST, request.FILES))
    outcome = setup_import.import_files(form.read_files(), form.choices, by=request.user, dry_run=False)
    counts = {
        "entries": sum(entry.chosen for entry in outcome.entries),
        "keys": sum(len(new.masks) for new in outcome.keys),
    }
    messages.success(request, _("Imported. New entries: %(entries)d. New keys: %(keys)d.") % counts)
    return redirect("entries")


def preview_setup(request: PageRequest) -> HttpResponse:
    form = valid(SetupForm(request.POST, request.FILES))
    try:
        outcome = setup_import.import_files(form.read_files(), form.choices, by=request.user, dry_run=True)
    except InvalidInputError as error:  # in the preview's place, so that the last files' preview does not stay on offer
        return render(request, "dsh/_preview.html", {"refusal": error.message}, status=422)
    return render(request, "dsh/_preview.html", {"outcome": outcome, "choices": form.choices})
