"""The difference between two states of an entry, field by field, fit to be shown."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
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
    """A value that was pinned at what it inherited, or reset to it, counts as changed."""
    marks = after.plugin.marks
    found: dict[ConfigPath, FieldChange] = {}
    for read in in_force, _stored, attrgetter("user"):
        old, new = read(before), read(after)
        for path, secret in _changed(marks, old, new, ()):
            if read is not in_force and any(path[: len(other)] == other[: len(path)] for other in found):
                continue
            if secret:
                now = _("cleared") if value_at(after.value, path) is MISSING else _("changed")
                found[path] = FieldChange(path, label(after, path), "", now, secret=True)
            else:
                was, now = shown(before, path), shown(after, path)
                if read is not in_force and value_at(old, path) is MISSING:
                    was = _("%(value)s (inherited)") % {"value": was}
                elif read is not in_force:
                    now = _("%(value)s (inherited)") % {"value": now}
                found[path] = FieldChange(path, label(after, path), was, now)
                for lost in _lost(marks, before.value, after.value, path):
                    found[lost] = FieldChange(lost, label(before, lost), "", _("cleared"), secret=True)
    return list(found.values())


def in_force(entry: Snapshot) -> Config:
    return entry.value if entry.plugin.defaults_in_force else _stored(entry)


def shown(entry: Snapshot, path: ConfigPath) -> str:
    value, marks = in_force(entry), entry.plugin.marks
    for step in path:
        value, marks = value_at(value, (step,)), marks.child(step)
        if marks.hides(value):
            return _("a secret")
    if value is MISSING:
        return _("not set")
    return json.dumps(marks.replace(value, lambda secret: HIDDEN), ensure_ascii=False)


def label(entry: Snapshot, path: ConfigPath) -> str:
    """As the form calls it, such as "Servers › 2 › Base URL"."""
    shape, value, labels = entry.plugin.shape, entry.value, []
    for step in path:
        variant = shape.variant_of(value) or shape.variants[0]
        shape, value = variant.child(step), value_at(value, (step,))
        if isinstance(step, int):
            labels.append(str(step + 1))
        else:
            labels.append(
                localized_text(shape.parts, "title") or field_names.readable(step) if step in variant.fields else step
            )
    return " › ".join(labels)


def _stored(entry: Snapshot) -> Config:
    return merging.merge(entry.base, entry.user)


def _lost(marks: FieldMarks, before: Any, after: Any, path: ConfigPath) -> list[ConfigPath]:
    """The secrets that went with a value which is shown as changing whole, such as a list that got shorter."""
    was, now, marks = value_at(before, path), value_at(after, path), marks.at(path)
    left = [value_at(now, place) for place in marks.paths(now)]
    return [(*path, *place) for place in marks.paths(was) if value_at(was, place) not in left]


def _changed(marks: FieldMarks, before: Any, after: Any, path: ConfigPath) -> Iterator[tuple[ConfigPath, bool]]:
    if json_equal(before, after):
        return
    if marks.hides(before) or marks.hides(after):
        yield path, True
        return
    objects = all(one is MISSING or isinstance(one, dict) for one in (before, after))
    lists = isinstance(before, list) and isinstance(after, list) and len(before) == len(after)
    steps = dict(documents.children(before)) | dict(documents.children(after))
    if steps and (objects or lists):
        for step in steps:
            yield from _changed(marks.child(step), value_at(before, (step,)), value_at(after, (step,)), (*path, step))
    else:
        yield path, False
