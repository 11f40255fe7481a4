"""The defaults that differ between two versions of a schema."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dshweb.schema.documents import MISSING, Path, Schema, same
from dshweb.schema.secrets import Marks
from dshweb.schema.shapes import MAX_DEFAULTS, Shape

ANY = "*"  # in a path, every item of a list or every entry of a map


@dataclass(frozen=True)
class ChangedDefault:
    """Each side lists the place's defaults: none, one, or one for each branch of a union that has its own."""

    path: Path
    before: list[Any]
    after: list[Any]

    @property
    def texts(self) -> list[str]:
        return [", ".join(json.dumps(one, ensure_ascii=False) for one in side) for side in (self.before, self.after)]


def changed_defaults(old: Shape, new: Shape, marks: Marks) -> list[ChangedDefault]:
    """`marks` are those of the new version, which may call secret what the old one gave a default."""
    before, after = _declared(old, marks), _declared(new, marks)
    found = (ChangedDefault(path, before.get(path, []), after.get(path, [])) for path in before | after)
    return [change for change in found if not same(change.before, change.after)]


def _declared(root: Shape, root_marks: Marks) -> dict[Path, list[Any]]:
    found: dict[Path, list[Any]] = {}
    waiting: list[tuple[Path, Shape, Marks, tuple[Schema, ...]]] = [((), root, root_marks, ())]
    for path, shape, marks, above in islice(waiting, MAX_DEFAULTS):
        if shape.default is not MISSING and shape.default != {} and not marks.hides(shape.default):
            default = marks.withhold(shape.default)
            if not any(same(default, known) for known in found.setdefault(path, [])):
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
