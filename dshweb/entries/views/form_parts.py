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
from dshweb.core.forms import clean_post
from dshweb.core.views.access import PageRequest
from dshweb.entries.forms import FieldSearchForm, FormPartForm
from dshweb.entries.views.posted_form import PostedEntryForm
from dshweb.schemaforms.field_search import find_fields
from dshweb.schemaforms.nodes import ADDED, Node, SchemaForm, segment_of, stale_form_error
from dshweb.schemaforms.rendering import FieldBudget, RenderedField


def draw(request: PageRequest, row_id: str) -> HttpResponse:
    form = PostedEntryForm(request, row_id).form
    fields = clean_post(request, FormPartForm)
    name, act = fields["part"], fields["act"]
    if act == "open":
        return _render(request, "schemaforms/_body.html", form.find(name))
    if act == "add":
        return _render(request, "schemaforms/_loose.html", _new_item(form, name, fields["key"]))
    return _render(request, "schemaforms/_node.html", _take_action(form, name, act).find(name))


def find(request: PageRequest, row_id: str) -> HttpResponse:
    """Answer with the matching fields, and draw the sections that hold them and are not in the page yet."""
    posted = PostedEntryForm(request, row_id)
    text = clean_post(request, FieldSearchForm)["text"]
    matches, summary = find_fields(posted.form.root, text, posted.submission.field_applies)
    to_open = {node.name: node for match in matches for node in (match, *match.ancestors()) if node.container}
    missing = {name: node for name, node in to_open.items() if f"i.{name}" not in posted.form.posted}
    sections = {}
    for name, node in missing.items():
        if node.parent and node.parent.name not in missing:
            context = {"field": RenderedField(node, FieldBudget(0, to_open)), "node": node}
            sections[name] = render_to_string("schemaforms/_body.html", context)
    return JsonResponse({"names": [node.name for node in matches], "summary": summary, "sections": sections})


def _new_item(form: SchemaForm, name: str, key: str) -> Node:
    parent = form.find(name)
    if parent.container == "array":
        key = secrets.token_hex(4)
    elif not key:
        raise InvalidInputError(_("Give it a name."))
    elif any(key in (child.step, form.last(f"k.{child.name}")) for child in parent.children):
        raise InvalidInputError(_("This name is already used here."))
    segment = ADDED + segment_of(key)
    return replace(form, posted={**form.posted, f"i.{name}": [segment]}).find(f"{name}.{segment}".removeprefix("."))


def _take_action(form: SchemaForm, name: str, act: str) -> SchemaForm:
    """Return the form with this action taken on a node, and without anything that was posted below that node."""

    def is_below(other: str) -> bool:
        return other.startswith(f"{name}.") or (not name and bool(other))

    # The node's items always go. Its branch and its mode go too, unless the action needs them.
    prefixes = {"branch": ["i"], "json": ["i"], "reset": ["i", "b", "m"], "remove": ["i", "b", "m"]}
    own = {f"{prefix}.{name}" for prefix in prefixes.get(act, ["i", "b"])}
    posted = {key: texts for key, texts in form.posted.items() if not (key in own or is_below(key.partition(".")[2]))}
    posted["resetting"] = [other for other in form.resetting if not is_below(other)]
    posted["removing"] = [other for other in form.removing if not is_below(other)]
    if act == "reset":
        posted["resetting"] = [*posted["resetting"], name]
    elif act == "remove":
        posted["removing"] = [*posted["removing"], name]
    elif act in ("null", "empty", "json", "choose"):
        posted[f"m.{name}"] = [act]
    elif act != "branch":
        raise stale_form_error()
    return replace(form, posted=posted)


def _render(request: PageRequest, template: str, node: Node) -> HttpResponse:
    return render(request, template, {"field": RenderedField(node, FieldBudget()), "node": node})
