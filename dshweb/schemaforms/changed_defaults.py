"""The defaults that differ between two versions of a schema."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dshweb.schemaforms.documents import MISSING, ConfigPath, Schema, json_equal
from dshweb.schemaforms.secret_fields import FieldMarks
from dshweb.schemaforms.shapes import MAX_DEFAULTS, Shape

ANY = "*"  # in a path, every item of a list or every entry of a map


@dataclass(frozen=True)
class ChangedDefault:
    """Each side lists the place's defaults: none, one, or one for each branch of a union that has its own."""

    path: ConfigPath
    before: list[Any]
    after: list[Any]

    @property
    def texts(self) -> list[str]:
        return [", ".join(json.dumps(one, ensure_ascii=False) for one in side) for side in (self.before, self.after)]


def changed_defaults(old: Shape, new: Shape, marks: FieldMarks) -> list[ChangedDefault]:
    """`marks` are those of the new version, which may call secret what the old one gave a default."""
    before, after = _declared(old, marks), _declared(new, marks)
    found = (ChangedDefault(path, before.get(path, []), after.get(path, [])) for path in before | after)
    return [change for change in found if not json_equal(change.before, change.after)]


def _declared(root: Shape, root_marks: FieldMarks) -> dict[ConfigPath, list[Any]]:
    found: dict[ConfigPath, list[Any]] = {}
    waiting: list[tuple[ConfigPath, Shape, FieldMarks, tuple[Schema, ...]]] = [((), root, root_marks, ())]
    for path, shape, marks, above in islice(waiting, MAX_DEFAULTS):
        if shape.default is not MISSING and shape.default != {} and not marks.hides(shape.default):
            default = marks.withhold(shape.default)
            if not any(json_equal(default, known) for known in found.setdefault(path, [])):
                found[path].append(default)
        recurs = any(part is other for part in shape.parts for other in above)
        if recurs or not shape.parts or marks.hides({}) or len(waiting) >= MAX_DEFAULTS:
            continue
        for variant in shape.variants:
            steps: list[str | int] = [*variant.fields, ANY] if variant.kind == "object" else []
            steps += range(variant.fixed + 1) if variant.kind == "array" else ()
            for step in steps:
                place = (*path, ANY if step == variant.fixed else step)
                waiting.append((place, variant.child(step), marks.child(step), above + shape.parts))
    return found
