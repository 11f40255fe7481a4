"""An entry's form. Only a successful save replaces its inputs: every other answer fills in the messages around them,
so a draft, and a secret in it, is never lost and never sent back."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django_htmx.http import reswap

from dshweb.entries import conflicts, history, store
from dshweb.entries.snapshots import Snapshot, get_snapshot
from dshweb.errors import Invalid
from dshweb.pages.access import Request
from dshweb.pages.entries import status
from dshweb.pages.posted import Faulty, Posted, form_of
from dshweb.pages.reading import number
from dshweb.schema.drawing import ALL_THE_ROOM, ROOM, Drawn, Room
from dshweb.search import probe as probing
from dshweb.search.bridge import on_engine


def detail(request: Request, row_id: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, Posted.read(request, row_id))
    return render(request, "entries/detail.html", _whole(request, get_snapshot(row_id)))


def check(request: Request, row_id: str) -> HttpResponse:
    posted = Posted.read(request, row_id)
    try:
        entry = posted.draft()
    except Faulty as refusal:
        return _feedback(request, posted, problems=refusal.problems)
    return _feedback(request, posted, problems=posted.problems(entry.problems), draft=entry, cost=_cost(entry))


def live(request: Request, row_id: str) -> HttpResponse:
    entry = get_snapshot(row_id)
    news = history.since(entry, number(request.GET, "revision"))
    return render(request, "entries/_live.html", status(entry) | {"steps": news})


def probe(request: Request, row_id: str) -> HttpResponse:
    posted = Posted.read(request, row_id)
    posted.draft()  # refuses in the form's own words
    entry = probing.prepare(posted.saved, posted.reading.ops, request.POST.get("key", ""))
    unsaved_key = entry.value.get("apiKey") not in (None, posted.saved.value.get("apiKey"))
    outcome = on_engine(request, probing.run, entry, request.POST.get("query", ""), by=request.user)
    return render(request, "entries/_probe.html", {"outcome": outcome, "unsaved_key": unsaved_key})


def switch(request: Request, row_id: str) -> HttpResponse:
    """Answers with the new fence alone, so that a draft in the form survives."""
    seen = number(request.POST, "revision")
    entry = store.switch(row_id, request.POST.get("enabled") == "true", seen=seen, by=request.user)
    if entry.plugin.switch or "HX-Request" not in request.headers:
        return redirect("entry", row_id)
    return render(request, "entries/_switched.html", status(entry) | {"writable": True})


def _save(request: Request, posted: Posted) -> HttpResponse:
    seen = number(request.POST, "onto" if "onto" in request.POST else "revision")
    saved, ops = posted.saved, posted.reading.ops
    try:
        if posted.reading.unreadable:
            posted.draft()
        if "onto" in request.POST and seen == saved.revision:
            yielded = [name.removeprefix("keep.") for name, side in request.POST.items() if side == "theirs"]
            ops = conflicts.resolve(posted.shown, saved, ops, yielded)
        entry = store.mutate(saved.id, ops, seen=seen, by=request.user)
    except store.StaleRevision:
        return _conflict(request, posted)
    except Invalid as refusal:
        problems = (refusal if isinstance(refusal, Faulty) else posted.faulty(refusal)).problems
        return _feedback(request, posted, 422, problems=problems, refused=True)
    if "HX-Request" not in request.headers:
        return redirect("entry", entry.id)
    said = _("Saved as revision %(n)d.") % {"n": entry.revision} if entry.revision != seen else _("Nothing to save.")
    return render(request, "entries/_saved.html", _whole(request, entry) | {"said": said})


def _conflict(request: Request, posted: Posted) -> HttpResponse:
    latest = get_snapshot(posted.saved.id)
    steps = history.since(latest, number(request.POST, "revision"))
    rows = conflicts.compare(posted.shown, latest, posted.reading.ops)
    return _feedback(request, posted, 409, latest=latest, steps=steps, rows=rows)


def _feedback(request: Request, posted: Posted, code: int = 200, **context: Any) -> HttpResponse:
    reading = posted.reading
    context |= {"entry": posted.saved, "applying": reading.applying}
    context["changes"] = len({op.path for op in reading.ops}) or len(reading.unreadable)
    return reswap(render(request, "entries/_feedback.html", context, status=code), "none")


def _whole(request: Request, entry: Snapshot) -> dict[str, Any]:
    form = form_of(entry, request.user)
    root = Drawn(form.root, Room(ALL_THE_ROOM if request.GET.get("open") == "all" else ROOM))
    problems = Posted(entry, entry, form).problems(entry.problems) if entry.problems else []
    return status(entry) | {"field": root, "writable": form.writable, "problems": problems, "cost": _cost(entry)}


def _cost(entry: Snapshot) -> str:
    return probing.cost(entry) if entry.plugin.vendor else ""
