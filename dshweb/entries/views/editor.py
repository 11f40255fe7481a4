"""An entry's form.

Only a successful save replaces its inputs. Every other answer fills in the messages around them, so a draft, and a
secret in it, is never lost and never sent back.
"""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django_htmx.http import reswap

from dshweb.core.errors import InvalidInputError
from dshweb.core.forms import clean_post, valid
from dshweb.core.views.access import PageRequest
from dshweb.entries import conflicts, drafts, history, store
from dshweb.entries.forms import ConnectionTestForm, RevisionForm, SwitchForm
from dshweb.entries.loading import get_snapshot
from dshweb.entries.snapshots import Snapshot
from dshweb.entries.views.entry_pages import status_context
from dshweb.entries.views.posted_form import PostedEntryForm, build_form, locate_problems
from dshweb.schemaforms.documents import summarize
from dshweb.schemaforms.rendering import DEFAULT_FIELD_BUDGET, MAX_FIELD_BUDGET, FieldBudget, RenderedField
from dshweb.schemaforms.submissions import Submission
from dshweb.search import connection_test
from dshweb.search.engine import run_on_engine


def detail(request: PageRequest, row_id: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, PostedEntryForm(request, row_id))
    return render(request, "entries/detail.html", _editor_context(request, get_snapshot(row_id)))


def check(request: PageRequest, row_id: str) -> HttpResponse:
    posted = PostedEntryForm(request, row_id)
    try:
        draft = posted.make_draft()
        # A connection test applies the edits to the latest revision, so its cost is worked out from that.
        tested = drafts.make_draft(posted.saved, posted.edits) if draft.plugin.vendor else draft
    except InvalidInputError as error:
        return _render_feedback(request, posted, problems=posted.problems_from(error), cost={})
    message = _saved_message(posted.known_revision) if posted.sent_form else ""
    problems = locate_problems(posted.drawn, posted.submission, draft.problems)
    return _render_feedback(
        request, posted, problems=problems, draft=draft, cost=_test_cost(tested), save_status=message
    )


def poll(request: PageRequest, row_id: str) -> HttpResponse:
    entry = get_snapshot(row_id)
    news = history.list_writes_since(entry, valid(RevisionForm(request.GET)).cleaned_data["revision"])
    context = {"writes": news, "cost": _test_cost(entry), "writable": store.may_write(request.user, entry)}
    return render(request, "entries/_live.html", status_context(entry) | context)


def test_connection(request: PageRequest, row_id: str) -> HttpResponse:
    posted = PostedEntryForm(request, row_id)
    fields = clean_post(request, ConnectionTestForm)
    try:
        posted.make_draft()
    except InvalidInputError as error:  # refuse it under the form's own labels
        raise InvalidInputError(summarize((each.label, each.message) for each in posted.problems_from(error))) from None
    draft = connection_test.prepare(posted.saved, posted.edits, fields["key"])
    unsaved_key = draft.value.get("apiKey") not in (None, posted.saved.value.get("apiKey"))
    outcome = run_on_engine(request, connection_test.run, draft, fields["query"], by=request.user)
    return render(request, "entries/_probe.html", {"outcome": outcome, "unsaved_key": unsaved_key})


def switch(request: PageRequest, row_id: str) -> HttpResponse:
    """Answer with only the new revision, and the switch's own field if it has one, so that a draft survives."""
    fields = clean_post(request, SwitchForm)
    entry = store.switch(row_id, fields["enabled"], seen=fields["revision"], by=request.user)
    if not request.htmx:
        return redirect("entry", row_id)
    context = status_context(entry) | {"writable": True}
    if name := entry.plugin.switch:
        context["switch_field"] = RenderedField(build_form(entry, request.user).find(name), FieldBudget())
    return render(request, "entries/_switched.html", context)


def _save(request: PageRequest, posted: PostedEntryForm) -> HttpResponse:
    entry = posted.saved
    seen = posted.known_revision if posted.onto_revision is None else posted.onto_revision
    try:
        if posted.submission.unreadable:
            posted.make_draft()  # this raises, with the draft's other problems too
        ops = posted.edits
        if posted.onto_revision == entry.revision:
            rows = posted.compare_with(entry)
            if any(row.clash and not row.chosen_side for row in rows):
                return _render_feedback(request, posted, 409, undecided=True)
            ops = conflicts.resolve(posted.baseline, rows, ops)
        if not posted.repeats_last_save(seen, request.user):
            entry = store.edit(entry, ops, seen=seen, by=request.user)
    except store.StaleRevisionError:
        return _render_feedback(request, posted, 409)
    except InvalidInputError as error:
        return _render_feedback(request, posted, 422, problems=posted.problems_from(error), refused=True)
    if not request.htmx:
        return redirect("entry", entry.id)
    message = _saved_message(entry.revision) if entry.revision != seen else _("Nothing to save.")
    return render(request, "entries/_saved.html", _editor_context(request, entry) | {"save_status": message})


def _saved_message(revision: int) -> str:
    return _("Saved as revision %(n)d.") % {"n": revision}


def _render_feedback(request: PageRequest, posted: PostedEntryForm, code: int = 200, **context: Any) -> HttpResponse:
    """Answer with the messages around the inputs. Once a conflict is on the screen, each answer updates it too."""
    context |= {"entry": posted.saved, "field_applies": posted.submission.field_applies}
    context["changes"] = len({op.path for op in posted.edits}) or len(posted.submission.unreadable)
    if code == 409 or posted.conflict_revision is not None:
        latest = get_snapshot(posted.saved.id)
        writes = history.list_writes_since(latest, posted.known_revision)
        by_others = any(write.revision.author != request.user for write in writes)
        context |= {"latest": latest, "writes": writes, "by_others": by_others, "rows": posted.compare_with(latest)}
    return reswap(render(request, "entries/_feedback.html", context, status=code), "none")


def _editor_context(request: PageRequest, entry: Snapshot) -> dict[str, Any]:
    form = build_form(entry, request.user)
    budget = FieldBudget(MAX_FIELD_BUDGET if request.GET.get("open") == "all" else DEFAULT_FIELD_BUDGET)
    problems = locate_problems(entry, Submission(form), entry.problems) if entry.problems else []
    return status_context(entry) | {
        "field": RenderedField(form.root, budget),
        "writable": form.writable,
        "problems": problems,
        "cost": _test_cost(entry),
    }


def _test_cost(entry: Snapshot) -> dict[str, str]:
    """The price of a test without and with another key. The page picks one, so the key need not be sent to ask."""
    if not entry.plugin.vendor:
        return {}
    with_key = replace(entry, user=entry.user | {"apiKey": "another"})
    return {"plain": connection_test.cost(entry), "with_key": connection_test.cost(with_key)}
