"""An entry's form. Only a successful save replaces its inputs: every other answer fills in the messages around them,
so a draft, and a secret in it, is never lost and never sent back."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django_htmx.http import reswap

from dshweb.core.errors import InvalidInputError
from dshweb.core.forms import number
from dshweb.core.views.access import PageRequest
from dshweb.entries import conflicts, drafts, history, store
from dshweb.entries.forms import PostedEntryForm, form_of
from dshweb.entries.snapshots import Snapshot, get_snapshot
from dshweb.entries.views.entry_pages import status
from dshweb.schemaforms.documents import json_equal
from dshweb.schemaforms.rendering import DEFAULT_FIELD_BUDGET, MAX_FIELD_BUDGET, FieldBudget, RenderedField
from dshweb.search import connection_test as probing
from dshweb.search.engine import run_on_engine


def detail(request: PageRequest, row_id: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, PostedEntryForm.read(request, row_id))
    return render(request, "entries/detail.html", _whole(request, get_snapshot(row_id)))


def check(request: PageRequest, row_id: str) -> HttpResponse:
    posted = PostedEntryForm.read(request, row_id)
    try:
        entry = posted.draft()
        tested = drafts.make_draft(posted.saved, posted.edits) if entry.plugin.vendor else entry  # as `probe` makes it
    except InvalidInputError as refusal:
        return _feedback(request, posted, problems=posted.faulty(refusal).problems, cost={})
    said = _saved_as(number(request.POST, "revision")) if posted.sent else ""
    problems = posted.problems(entry.problems)
    return _feedback(request, posted, problems=problems, draft=entry, cost=_cost(tested), said=said)


def live(request: PageRequest, row_id: str) -> HttpResponse:
    entry = get_snapshot(row_id)
    news = history.since(entry, number(request.GET, "revision"))
    context = {"steps": news, "cost": _cost(entry), "writable": store.may_write(request.user, entry)}
    return render(request, "entries/_live.html", status(entry) | context)


def probe(request: PageRequest, row_id: str) -> HttpResponse:
    posted = PostedEntryForm.read(request, row_id)
    posted.draft()  # refuses in the form's own words
    entry = probing.prepare(posted.saved, posted.edits, request.POST.get("key", ""))
    unsaved_key = entry.value.get("apiKey") not in (None, posted.saved.value.get("apiKey"))
    outcome = run_on_engine(request, probing.run, entry, request.POST.get("query", ""), by=request.user)
    return render(request, "entries/_probe.html", {"outcome": outcome, "unsaved_key": unsaved_key})


def switch(request: PageRequest, row_id: str) -> HttpResponse:
    """Answers with the new fence, and the switch's own field if it has one, so that a draft in the form survives."""
    seen = number(request.POST, "revision")
    entry = store.switch(row_id, request.POST.get("enabled") == "true", seen=seen, by=request.user)
    if "HX-Request" not in request.headers:
        return redirect("entry", row_id)
    name = entry.plugin.switch
    field = RenderedField(form_of(entry, request.user).find(name), FieldBudget(DEFAULT_FIELD_BUDGET)) if name else None
    return render(request, "entries/_switched.html", status(entry) | {"writable": True, "switch_field": field})


def _save(request: PageRequest, posted: PostedEntryForm) -> HttpResponse:
    saved, on_top = posted.saved, "onto" in request.POST
    seen = number(request.POST, "onto" if on_top else "revision")
    try:
        if posted.reading.unreadable:
            posted.draft()
        ops = posted.edits
        if on_top and seen == saved.revision:
            rows = _compared(request, posted, saved)
            if any(row.clash and not row.kept for row in rows):
                return _feedback(request, posted, 409, undecided=True)
            ops = conflicts.resolve(posted.unedited, rows, ops)
        is_repeat = seen != saved.revision and _is_saved_already(request, posted, seen)
        entry = saved if is_repeat else store.mutate(saved.id, ops, seen=seen, by=request.user)
    except store.StaleRevisionError:
        return _feedback(request, posted, 409)
    except InvalidInputError as refusal:
        return _feedback(request, posted, 422, problems=posted.faulty(refusal).problems, refused=True)
    if "HX-Request" not in request.headers:
        return redirect("entry", entry.id)
    said = _saved_as(entry.revision) if entry.revision != seen else _("Nothing to save.")
    return render(request, "entries/_saved.html", _whole(request, entry) | {"said": said})


def _saved_as(revision: int) -> str:
    return _("Saved as revision %(n)d.") % {"n": revision}


def _is_saved_already(request: PageRequest, posted: PostedEntryForm, seen: int) -> bool:
    """A save whose answer was lost on the way gets sent again, and must not conflict with itself."""
    saved = posted.saved
    if not posted.edits or saved.revision != seen + 1 or history.revisions(saved)[0].author != request.user:
        return False
    draft = drafts.make_draft(posted.unedited, posted.edits)
    return json_equal([draft.base, draft.user], [saved.base, saved.user])


def _compared(request: PageRequest, posted: PostedEntryForm, latest: Snapshot) -> list[conflicts.ConflictRow]:
    data = request.POST
    sides = {name.removeprefix("keep."): data.get(name, "") for name in data if name.startswith("keep.")}
    compared = history.at_revision(latest, number(data, "compared")) if "compared" in data else latest
    return conflicts.compare(posted.unedited, latest, posted.edits, conflicts.ConflictChoices(sides, compared))


def _feedback(request: PageRequest, posted: PostedEntryForm, code: int = 200, **context: Any) -> HttpResponse:
    """Once a conflict is on the screen, every answer brings it up to date."""
    context |= {"entry": posted.saved, "applying": posted.reading.applying}
    context["changes"] = len({op.path for op in posted.edits}) or len(posted.reading.unreadable)
    if code == 409 or "compared" in request.POST:
        latest = get_snapshot(posted.saved.id)
        steps = history.since(latest, number(request.POST, "revision"))
        by_others = any(step.revision.author != request.user for step in steps)
        context |= {"latest": latest, "steps": steps, "by_others": by_others}
        context["rows"] = _compared(request, posted, latest)
    return reswap(render(request, "entries/_feedback.html", context, status=code), "none")


def _whole(request: PageRequest, entry: Snapshot) -> dict[str, Any]:
    form = form_of(entry, request.user)
    root = RenderedField(
        form.root, FieldBudget(MAX_FIELD_BUDGET if request.GET.get("open") == "all" else DEFAULT_FIELD_BUDGET)
    )
    problems = PostedEntryForm(entry, entry, form).problems(entry.problems) if entry.problems else []
    return status(entry) | {"field": root, "writable": form.writable, "problems": problems, "cost": _cost(entry)}


def _cost(entry: Snapshot) -> dict[str, str]:
    """The price of a test without and with another key. The page picks one, so the key need not be sent to ask."""
    if not entry.plugin.vendor:
        return {}
    with_key = replace(entry, user=entry.user | {"apiKey": "another"})
    return {"plain": probing.cost(entry), "with_key": probing.cost(with_key)}
