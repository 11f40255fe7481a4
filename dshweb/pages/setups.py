"""Importing a set-up. The browser sends the files again to confirm, so that no key waits here or goes back."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.errors import Invalid
from dshweb.harness.setups import File
from dshweb.machines import importing
from dshweb.pages.access import Request


def start(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "dsh/import.html")
    outcome = importing.apply(_files(request), _choices(request), by=request.user)
    counts = {
        "entries": sum(entry.chosen for entry in outcome.entries),
        "keys": sum(len(new.masks) for new in outcome.keys),
    }
    messages.success(request, _("Imported. New entries: %(entries)d. New keys: %(keys)d.") % counts)
    return redirect("entries")


def preview(request: Request) -> HttpResponse:
    choices = _choices(request)
    try:
        outcome = importing.preview(_files(request), choices, by=request.user)
    except Invalid as refusal:  # in the preview's place, so that the last files' preview does not stay on offer
        return render(request, "dsh/_preview.html", {"refusal": refusal.message}, status=422)
    return render(request, "dsh/_preview.html", {"outcome": outcome, "choices": choices})


def _files(request: Request) -> list[File]:
    folders = {"home": "", "profile": "profiles/"}
    return [
        File(f"{folder}{upload.name}", upload.read())
        for field, folder in folders.items()
        for upload in request.FILES.getlist(field)
    ]


def _choices(request: Request) -> importing.Choices:
    unticked = set(request.POST.getlist("offered")) - set(request.POST.getlist("chosen"))
    return importing.Choices(unticked, "model_key" in request.POST)
