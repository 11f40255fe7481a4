"""Which parts of a config are secret, and keeping them out of everything that is shown.

A place is secret if any branch or condition of the schema could make it so, whichever one the value is on.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dshweb.schemaforms import field_names, limits, references
from dshweb.schemaforms.documents import MISSING, ConfigPath, Schema, children, value_at
from dshweb.schemaforms.shapes import Shape, Variant

HIDDEN = "…"  # stands in for a secret in a list, where leaving it out would move its neighbours


@dataclass(frozen=True, eq=False)
class _View:
    """What one version of a plugin's schema says about one place."""

    parts: tuple[Schema, ...]
    name: str = ""  # the secret-sounding name that it goes by, if any
    several: bool = False  # whether that name is its own, and plural

    def declares(self, step: str | int) -> bool:
        return any(step in part.get("properties", ()) for part in self.parts)

    def child(self, step: str | int) -> "_View":
        found = [rules for part in self.parts for rules in references.at_step(part, step)]
        declared = self.declares(step)
        if not declared:
            found += self.under("unevaluatedProperties") if isinstance(step, str) else []
            found += self.under("unevaluatedItems", "contains") if isinstance(step, int) else []
        parts = references.closure(found, references.POSSIBLY)
        if isinstance(step, str) and field_names.sounds_secret(step):
            return _View(parts, step, field_names.holds_several(step))
        inherits = self.name and (not declared or field_names.inherits(str(step), among_several=self.several))
        return _View(parts, self.name if inherits else "")

    def under(self, *keywords: str) -> list[Schema]:
        return [rules for part in self.parts for rules in references.below(part, keywords)]

    @cached_property
    def marked(self) -> list[Schema]:
        return [p for p in self.parts if p.get("writeOnly") or "password" in p.get("format", "") or _role_is_secret(p)]

    @cached_property
    def suspected(self) -> bool:
        cleared = (p.get("writeOnly") is False or references.role(p) == "credential-ref" for p in self.parts)
        return bool(self.name) and not any(cleared)

    @cached_property
    def options(self) -> list[Any]:
        return [option for p in self.parts for option in ([p["const"]] if "const" in p else p.get("enum", ()))]

    def hides(self, value: Any) -> bool:
        if value is None:
            return False
        if self.marked:
            # A mark on one branch spares a value only if it is plainly on another.
            kinds = references.types_of(value)
            elsewhere = any(kinds & set(references.declared_types(part)) for part in self.parts)
            if not elsewhere or any("type" not in p or kinds & set(references.declared_types(p)) for p in self.marked):
                return True
        if not self.suspected or isinstance(value, bool | dict):
            return False
        if isinstance(value, list):
            return bool(value) and all(self.child(index).hides(item) for index, item in enumerate(value))
        return value not in self.options if isinstance(value, str) else not field_names.is_count(self.name)


def _role_is_secret(schema: Schema) -> bool:
    return references.role(schema) in ("secret", "password")


class FieldMarks:
    """The secrets at and below one place, by every version of the schema: once secret, a field stays so."""

    def __init__(self, views: Sequence[_View]) -> None:
        self._views = views

    @classmethod
    def of(cls, *roots: Schema) -> "FieldMarks":
        return cls([_View(references.closure([root], references.POSSIBLY)) for root in roots])

    def child(self, step: str | int) -> "FieldMarks":
        return FieldMarks([view.child(step) for view in self._views])

    def at(self, path: ConfigPath) -> "FieldMarks":
        return self.child(path[0]).at(path[1:]) if path else self

    def declares(self, name: str) -> bool:
        return any(view.declares(name) for view in self._views)

    @property
    def is_token(self) -> bool:
        return field_names.is_token(self._views[0].name)

    def hides(self, value: Any) -> bool:
        """Whether this value, if it were here, would be a secret as a whole."""
        return value is not MISSING and any(view.hides(value) for view in self._views)

    def conceals(self, value: Any, path: ConfigPath) -> bool:
        """Whether that part of the value is a secret, or lies inside one."""
        return self.hides(value) or (bool(path) and self.child(path[0]).conceals(value_at(value, path[:1]), path[1:]))

    def exposes(self, value: Any, there: "FieldMarks") -> bool:
        """Whether moving the value from here to there would show one of its secrets."""
        secrets = [()] if self.hides(value) else self.paths(value)
        return not all(there.conceals(value, path) for path in secrets)

    @property
    def read_only(self) -> bool:
        return any(part.get("readOnly") for part in references.closure(self._views[0].parts[:1], references.ALWAYS))

    def paths(self, value: Any, path: ConfigPath = ()) -> Iterator[ConfigPath]:
        """Where this value holds secrets."""
        for step, item in children(value):
            marks = self.child(step)
            if marks.hides(item):
                yield (*path, step)
            else:
                yield from marks.paths(item, (*path, step))

    def replace(self, value: Any, stand_in: Callable[[Any], Any]) -> Any:
        """A copy with `stand_in(secret)` in place of each secret. MISSING leaves it out."""
        made = {}
        for step, item in children(value):
            marks = self.child(step)
            made[step] = stand_in(item) if marks.hides(item) else marks.replace(item, stand_in)
        if isinstance(value, list):
            return [HIDDEN if item is MISSING else item for item in made.values()]
        return {name: item for name, item in made.items() if item is not MISSING} if isinstance(value, dict) else value

    def withhold(self, value: Any) -> Any:
        return self.replace(value, lambda secret: MISSING)

    def scrub(self) -> None:
        """Take secrets out of the first schema's own `default`s and `examples`, in place."""
        with limits.timed():
            places = list(self._places())
            defaults = [(own, _default(own)) for own in (marks._views[0].parts[0] for marks in places)]
            for marks in places:
                marks._scrub_here()
            # A definition that a secret shares has lost its default, so the other fields get a copy of their own.
            lost = [(own, was) for own, was in defaults if "default" not in own and _default(own) != was]
            for own, was in lost:
                own["default"] = was
            for marks in places if lost else ():
                marks._scrub_here()

    def _places(self) -> Iterator["FieldMarks"]:
        waiting, seen = [self], set()
        for marks in waiting:
            limits.keep_time()
            key = tuple((view.name, view.several, *map(id, view.parts)) for view in marks._views)
            if marks._views[0].parts and key not in seen:
                seen.add(key)
                yield marks
                waiting += marks._next_places()

    def _scrub_here(self) -> None:
        limits.keep_time()
        parts = self._views[0].parts
        for part in parts:
            if "examples" in part:
                part["examples"] = [self.withhold(one) for one in part["examples"] if not self.hides(one)]
            if "default" in part and part["default"] not in ("", [], {}):
                if self.hides(part["default"]):
                    del part["default"]
                else:
                    part["default"] = self.withhold(part["default"])
        if self.hides({}) or self.hides([]):
            for part in references.closure(self._views[0].under(*_INSIDE), (*references.POSSIBLY, *_INSIDE)):
                part.pop("default", None)
                part.pop("examples", None)

    def _next_places(self) -> Iterable["FieldMarks"]:
        first = self._views[0]
        steps: dict[str | int, None] = {name: None for part in first.parts for name in part.get("properties", ())}
        steps |= dict.fromkeys(range(max(len(part.get("prefixItems", ())) for part in first.parts) + 1))
        yield from map(self.child, [*steps, "\x00any other key"])
        for part in first.parts:
            for pattern, rules in part.get("patternProperties", {}).items():
                own = field_names.secret_in(pattern)
                yield FieldMarks(
                    [
                        _View(
                            references.closure([rules], references.POSSIBLY),
                            own or first.name,
                            field_names.holds_several(own),
                        )
                    ]
                )


def _default(schema: Schema) -> Any:
    return next(
        (part["default"] for part in references.closure([schema], references.ALWAYS) if "default" in part), MISSING
    )


_INSIDE = ("properties", "patternProperties", "additionalProperties", "items", "prefixItems")

_SAMPLES = {"string": "text", "any": "text", "integer": 1, "number": 1, "boolean": True, "object": {}, "array": []}


def would_hide(marks: FieldMarks, variant: Variant) -> bool:
    """Whether a value of this kind would be a secret here."""
    return marks.hides(variant.const if variant.kind == "const" else _SAMPLES[variant.kind])


def unset_secret_paths(shape: Shape, marks: FieldMarks, value: Any, path: ConfigPath = ()) -> Iterator[ConfigPath]:
    """The secret fields that are not set, in the objects that exist and in those that they name."""
    if value is MISSING or value is None:
        if any(would_hide(marks, variant) for variant in shape.variants):
            yield path
        elif len(shape.variants) == 1:
            only = shape.variants[0]
            for name in only.fields:
                if any(would_hide(marks.child(name), variant) for variant in only.child(name).variants):
                    yield (*path, name)
    elif isinstance(value, dict | list) and not marks.hides(value) and (variant := shape.variant_of(value)):
        named = variant.fields if isinstance(value, dict) else ()
        for step in dict.fromkeys([*named, *dict(children(value))]):
            yield from unset_secret_paths(
                variant.child(step), marks.child(step), value_at(value, (step,)), (*path, step)
            )
