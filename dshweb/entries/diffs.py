"""The difference between two states of an entry, field by field and without secrets."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import documents, field_names
from dshweb.schemaforms.documents import MISSING, Config, ConfigPath, json_equal, value_at
from dshweb.schemaforms.secret_fields import HIDDEN, FieldMarks
from dshweb.schemaforms.shapes import localized_text


@dataclass(frozen=True)
class FieldChange:
    path: ConfigPath
    label: str
    before: str
    after: str
    secret: bool = False


def between(before: Snapshot, after: Snapshot) -> list[FieldChange]:
    """The changed fields. Setting a field to what it inherited, or resetting it to that, counts as a change too."""
    marks = after.plugin.marks
    changes: dict[ConfigPath, FieldChange] = {}
    for path, secret in _changed_paths(marks, in_force(before), in_force(after), ()):
        changes |= _describe(before, after, path, secret)
    for old, new in (_stored(before), _stored(after)), (before.user, after.user):
        for path, secret in _changed_paths(marks, old, new, ()):
            if not any(path[: len(listed)] == listed[: len(path)] for listed in changes):
                inherited = "before" if value_at(old, path) is MISSING else "after"
                changes |= _describe(before, after, path, secret, inherited)
    return list(changes.values())


def _describe(
    before: Snapshot, after: Snapshot, path: ConfigPath, secret: bool, inherited: str = ""
) -> dict[ConfigPath, FieldChange]:
    """The change at this path, and one for each secret that went with it. `inherited` is the side to mark as such."""
    if secret:
        text = _("cleared") if value_at(after.value, path) is MISSING else _("changed")
        return {path: FieldChange(path, label(after, path), "", text, secret=True)}
    texts = {"before": value_text(before, path), "after": value_text(after, path)}
    if inherited:
        texts[inherited] = _("%(value)s (inherited)") % {"value": texts[inherited]}
    changes = {path: FieldChange(path, label(after, path), texts["before"], texts["after"])}
    for lost in _lost_secrets(after.plugin.marks, before.value, after.value, path):
        changes[lost] = FieldChange(lost, label(before, lost), "", _("cleared"), secret=True)
    return changes


def in_force(entry: Snapshot) -> Config:
    return _stored(entry) if entry.plugin.is_imported else entry.value


def value_text(entry: Snapshot, path: ConfigPath) -> str:
    value, marks = in_force(entry), entry.plugin.marks
    for step in path:
        value, marks = value_at(value, (step,)), marks.child(step)
        if marks.hides(value):
            return _("a secret")
    if value is MISSING:
        return _("not set")
    return json.dumps(marks.replace(value, lambda secret: HIDDEN), ensure_ascii=False)


def label(entry: Snapshot, path: ConfigPath) -> str:
    """What the form calls this field, such as "Servers › 2 › Base URL"."""
    shape, value = entry.plugin.shape, entry.value
    labels = []
    for step in path:
        variant = shape.variant_of(value) or shape.variants[0]
        shape, value = variant.child(step), value_at(value, (step,))
        if isinstance(step, int):
            labels.append(str(step + 1))
        elif step in variant.fields:
            labels.append(localized_text(shape.parts, "title") or field_names.label_for(step))
        else:
            labels.append(step)
    return " › ".join(labels)


def _stored(entry: Snapshot) -> Config:
    return merging.merge(entry.base, entry.user)


def _lost_secrets(marks: FieldMarks, before: Any, after: Any, path: ConfigPath) -> list[ConfigPath]:
    """The secrets that went with a value which is shown as changing whole, such as a list that got shorter."""
    old, new = value_at(before, path), value_at(after, path)
    marks = marks.at(path)
    kept = [value_at(new, place) for place in marks.find_secrets(new)]
    return [(*path, *place) for place in marks.find_secrets(old) if value_at(old, place) not in kept]


def _changed_paths(marks: FieldMarks, before: Any, after: Any, path: ConfigPath) -> Iterator[tuple[ConfigPath, bool]]:
    """Each innermost path that differs, and whether it holds a secret."""
    if json_equal(before, after):
        return
    if marks.hides(before) or marks.hides(after):
        yield path, True
        return
    objects = all(side is MISSING or isinstance(side, dict) for side in (before, after))
    lists = isinstance(before, list) and isinstance(after, list) and len(before) == len(after)
    steps = dict(documents.children(before)) | dict(documents.children(after))
    if steps and (objects or lists):
        for step in steps:
            old, new = value_at(before, (step,)), value_at(after, (step,))
            yield from _changed_paths(marks.child(step), old, new, (*path, step))
    else:
        yield path, False
