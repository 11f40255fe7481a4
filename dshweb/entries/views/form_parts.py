"""Drawing one part of an open form: a section, a new item, another branch, a field that was reset.

A part is drawn from what is saved, never from what was typed, and nothing is written until the form is saved.
"""

import secrets
from dataclasses import replace

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.core.views.access import PageRequest
from dshweb.entries.forms import PostedEntryForm
from dshweb.schemaforms.field_search import find_fields
from dshweb.schemaforms.nodes import ADDED, Node, SchemaForm, out_of_date, token_of
from dshweb.schemaforms.rendering import DEFAULT_FIELD_BUDGET, FieldBudget, RenderedField


def draw(request: PageRequest, row_id: str) -> HttpResponse:
    form = PostedEntryForm.read(request, row_id).form
    name, act = request.POST.get("part", ""), request.POST.get("act", "")
    if act == "open":
        return _render(request, "schemaforms/_body.html", form.find(name))
    if act == "add":
        return _render(request, "schemaforms/_loose.html", _added(form, name, request.POST.get("key", "").strip()))
    return _render(request, "schemaforms/_node.html", _after(form, name, act).find(name))


def find(request: PageRequest, row_id: str) -> HttpResponse:
    """The matches, with the sections that hold them and are not in the page yet."""
    posted = PostedEntryForm.read(request, row_id)
    matches = find_fields(posted.form.root, request.POST.get("text", "").strip(), posted.reading.applying)
    wanted = {one.name: one for node in matches.nodes for one in (node, *node.ancestors()) if one.container}
    missing = {name: node for name, node in wanted.items() if f"i.{name}" not in request.POST}
    sections = {
        name: render_to_string(
            "schemaforms/_body.html", {"field": RenderedField(node, FieldBudget(0, wanted)), "node": node}
        )
        for name, node in missing.items()
        if node.parent and node.parent.name not in missing
    }
    names = [node.name for node in matches.nodes]
    return JsonResponse({"names": names, "summary": matches.summary, "sections": sections})


def _added(form: SchemaForm, name: str, key: str) -> Node:
    parent = form.find(name)
    if parent.container == "array":
        key = secrets.token_hex(4)
    elif not key:
        raise InvalidInputError(_("Give it a name."))
    elif any(key in (child.step, form.last(f"k.{child.name}")) for child in parent.children):
        raise InvalidInputError(_("This name is already used here."))
    token = ADDED + token_of(key)
    return replace(form, posted={**form.posted, f"i.{name}": [token]}).find(f"{name}.{token}".removeprefix("."))


def _after(form: SchemaForm, name: str, act: str) -> SchemaForm:
    """The form with this action taken, and with all that was said below that node forgotten."""

    def is_below(other: str) -> bool:
        return other.startswith(f"{name}.") or (not name and bool(other))

    forgotten = {"branch": "i", "json": "i", "reset": "ibm", "remove": "ibm"}.get(act, "ib")
    own = {f"{prefix}.{name}" for prefix in forgotten}
    posted = {key: said for key, said in form.posted.items() if key not in own and not is_below(key.partition(".")[2])}
    posted["resetting"] = [other for other in form.resetting if not is_below(other)] + [name] * (act == "reset")
    posted["removing"] = [other for other in form.removing if not is_below(other)] + [name] * (act == "remove")
    if act in ("null", "empty", "json", "choose"):
        posted[f"m.{name}"] = [act]
    elif act not in ("reset", "remove", "branch"):
        raise out_of_date()
    return replace(form, posted=posted)


def _render(request: PageRequest, template: str, node: Node) -> HttpResponse:
    return render(request, template, {"field": RenderedField(node, FieldBudget(DEFAULT_FIELD_BUDGET)), "node": node})
