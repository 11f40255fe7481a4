"""The form engine and its templates on one document, with no server or database in between."""

from django.template.loader import render_to_string

from dshweb.entries import drafts
from dshweb.entries.plugins import Plugin
from dshweb.entries.snapshots import EntryContext, Snapshot
from dshweb.schemaforms import documents, references, schema_files
from dshweb.schemaforms.nodes import SchemaForm, segment_of
from dshweb.schemaforms.rendering import MAX_FIELD_BUDGET, FieldBudget, RenderedField
from dshweb.schemaforms.submissions import Submission
from tests.schemaforms.screen import Controls


def plugin_of(schema):
    return Plugin("tried", references.unlink(references.link(schema_files.read_schema(schema))), version="1")


def entry_of(plugin, base=None, user=None):
    layers = documents.safe_copy(base or {}), documents.safe_copy(user or {})
    return Snapshot("tried", plugin, False, 1, *layers, EntryContext({}, (), (), {}))


def form_of(entry, posted=None):
    plugin = entry.plugin
    layers = entry.base, entry.user
    return SchemaForm(plugin.shape, plugin.marks, *layers, posted or {}, defaults_in_force=not plugin.is_imported)


def draw(entry, budget=MAX_FIELD_BUDGET):
    return render_to_string(
        "schemaforms/_node.html", {"field": RenderedField(form_of(entry).root, FieldBudget(budget))}
    )


def after(entry, posted):
    submission = Submission(form_of(entry, posted))
    assert submission.unreadable == {}
    return drafts.apply_ops(entry, submission.ops)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for step, item in documents.children(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


def name_of(path):
    return ".".join(map(segment_of, path))


def has_widget(controls: Controls, path):
    """Whether the value has a control of its own, and not a JSON editor."""
    widget = controls.widgets.get(f"f.{name_of(path)}")
    return widget != "json" if widget else f"b.{name_of(path)}" in controls.widgets


def edit(controls: Controls, path, value):
    """A text to type for this leaf, and the value that it stands for; None if it has no box to type in."""
    widget = controls.widgets.get(f"f.{name_of(path)}")
    if widget == "checkbox":
        return ("false", False) if value else ("true", True)
    if widget in ("input", "textarea", "password") and type(value) in (int, float):
        return ("8", 8) if value == 7 else ("7", 7)
    if widget in ("input", "textarea", "password") and isinstance(value, str):
        return "edited <&> 值", "edited <&> 值"
    if widget == "select":
        others = [text for text in controls.options[f"f.{name_of(path)}"] if text.isalpha() and text != value]
        return (others[0], others[0]) if others else None
    return None


def changed_leaves(before, now):
    old, new = dict(leaves(before)), dict(leaves(now))
    return {
        path: new.get(path, documents.MISSING)
        for path in old | new
        if not documents.json_equal(old.get(path, documents.MISSING), new.get(path, documents.MISSING))
    }
