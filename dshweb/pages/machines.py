"""Members' machines, and the sharing and export card on an entry's page."""

from collections import Counter

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header

from dshweb.entries import snapshots, store
from dshweb.errors import Invalid
from dshweb.machines import roster, sharing
from dshweb.pages.access import Request
from dshweb.pages.entries import status
from dshweb.pages.reading import number


def index(request: Request) -> HttpResponse:
    standings = roster.standings(request.user)
    context = {
        "standings": standings,
        "counts": dict(Counter(standing.status.value for standing in standings)),
        "others": roster.without_a_machine(request.user),
        "shared": [entry for entry in snapshots.every().values() if entry.shared],
    }
    return render(request, "dsh/machines.html", context)


def forget(request: Request, machine_id: int) -> HttpResponse:
    roster.forget(machine_id, by=request.user)
    return redirect("machines")


def share(request: Request, row_id: str) -> HttpResponse:
    """Answers with the new fence alone, so that a draft in the form survives."""
    seen = number(request.POST, "revision")
    entry = store.share(row_id, request.POST.get("shared") == "true", seen=seen, by=request.user)
    return render(request, "dsh/_shared.html", status(entry) | {"writable": True})


def export(request: Request, row_id: str) -> HttpResponse:
    entry = snapshots.get_snapshot(row_id)
    if "HX-Request" in request.headers:
        try:
            return render(request, "dsh/_export.html", {"row": sharing.export(entry), "row_id": row_id})
        except Invalid as refusal:  # shown in the row's place, so that an earlier revision's row does not stay
            return render(request, "dsh/_export_refused.html", {"refusal": refusal.message})
    row = sharing.export(entry)
    disposition = str(content_disposition_header(True, f"{row_id}.patch.yml"))
    return HttpResponse(row, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})
