"""The defaults that differ between two versions of a schema."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dshweb.schemaforms.documents import MISSING, ConfigPath, Schema, json_equal
from dshweb.schemaforms.secret_fields import FieldMarks
from dshweb.schemaforms.shapes import MAX_DEFAULTS, Shape

ANY = "*"  # in a path, every item of a list or every value in a map


@dataclass(frozen=True)
class ChangedDefault:
    """The defaults of one place. A union can have several, one for each branch, so both sides are lists."""

    path: ConfigPath
    before: list[Any]
    after: list[Any]

    @property
    def texts(self) -> list[str]:
        return [", ".join(json.dumps(item, ensure_ascii=False) for item in side) for side in (self.before, self.after)]


def find_changed_defaults(old: Shape, new: Shape, marks: FieldMarks) -> list[ChangedDefault]:
    """`marks` must be the new version's, so that an old default is not shown for a field that is now secret."""
    before, after = _defaults_by_path(old, marks), _defaults_by_path(new, marks)
    changes = (ChangedDefault(path, before.get(path, []), after.get(path, [])) for path in before | after)
    return [change for change in changes if not json_equal(change.before, change.after)]


def _defaults_by_path(root: Shape, root_marks: FieldMarks) -> dict[ConfigPath, list[Any]]:
    defaults: dict[ConfigPath, list[Any]] = {}
    queue: list[tuple[ConfigPath, Shape, FieldMarks, tuple[Schema, ...]]] = [((), root, root_marks, ())]
    for path, shape, marks, outer_parts in islice(queue, MAX_DEFAULTS):
        if shape.default is not MISSING and shape.default != {} and not marks.hides(shape.default):
            default = marks.withhold(shape.default)
            if not any(json_equal(default, known) for known in defaults.setdefault(path, [])):
                defaults[path].append(default)
        if shape.recurs_in(outer_parts) or not shape.parts or marks.hides({}) or len(queue) >= MAX_DEFAULTS:
            continue
        for variant in shape.variants:
            steps: list[str | int] = [*variant.fields, ANY] if variant.kind == "object" else []
            steps += range(variant.tuple_length + 1) if variant.kind == "array" else ()
            for step in steps:
                place = (*path, ANY if step == variant.tuple_length else step)
                queue.append((place, variant.child(step), marks.child(step), outer_parts + shape.parts))
    return defaults
