"""Which parts of a config are secret, and keeping them out of everything that is shown.

A place is secret if any branch or condition of the schema could make it so, whichever one the value is on.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dshweb.schemaforms import field_names, limits, references
from dshweb.schemaforms.documents import MISSING, ConfigPath, Schema, children, value_at
from dshweb.schemaforms.shapes import Shape, Variant

HIDDEN = "…"  # stands in for a secret in a list, where leaving it out would move its neighbours

_SECRET_ROLES = ("secret", "password")
_CHILD_KEYWORDS = ("properties", "patternProperties", "additionalProperties", "items", "prefixItems")
_UNDECLARED_KEY = "\x00any other key"
_SAMPLES = {"string": "text", "any": "text", "integer": 1, "number": 1, "boolean": True, "object": {}, "array": []}


class FieldMarks:
    """Whether one place in a config is secret or read-only. `child` gives the marks of the places inside it.

    It asks every version of the schema, the current one first, so that a field that was once secret stays so.
    """

    def __init__(self, versions: Sequence["_VersionMarks"]) -> None:
        self.versions = versions
        self.current = versions[0]

    @classmethod
    def of(cls, *roots: Schema) -> "FieldMarks":
        return cls([_VersionMarks([root]) for root in roots])

    def child(self, step: str | int) -> "FieldMarks":
        return FieldMarks([version.child(step) for version in self.versions])

    def at(self, path: ConfigPath) -> "FieldMarks":
        return self.child(path[0]).at(path[1:]) if path else self

    def declares(self, name: str) -> bool:
        return any(version.declares(name) for version in self.versions)

    @property
    def read_only(self) -> bool:
        return any(part.get("readOnly") for part in references.reachable(self.current.parts[:1], references.ALWAYS))

    def hides(self, value: Any) -> bool:
        """Whether this value, if it were here, would be a secret as a whole."""
        return value is not MISSING and any(version.hides(value) for version in self.versions)

    def would_hide(self, variant: Variant) -> bool:
        """Whether a value of this kind would be a secret here."""
        return self.hides(variant.const if variant.kind == "const" else _SAMPLES[variant.kind])

    def hides_at(self, value: Any, path: ConfigPath) -> bool:
        """Whether that part of the value is a secret, or lies inside one."""
        return self.hides(value) or (bool(path) and self.child(path[0]).hides_at(value_at(value, path[:1]), path[1:]))

    def exposes(self, value: Any, destination: "FieldMarks") -> bool:
        """Whether moving the value from here to `destination` would show one of its secrets."""
        secrets = [()] if self.hides(value) else self.find_secrets(value)
        return not all(destination.hides_at(value, path) for path in secrets)

    def find_secrets(self, value: Any, path: ConfigPath = ()) -> Iterator[ConfigPath]:
        for step, item in children(value):
            marks = self.child(step)
            if marks.hides(item):
                yield (*path, step)
            else:
                yield from marks.find_secrets(item, (*path, step))

    def replace(self, value: Any, substitute: Callable[[Any], Any]) -> Any:
        """A copy with `substitute(secret)` in place of each secret. If that gives MISSING, the secret is left out."""
        copy = {}
        for step, item in children(value):
            marks = self.child(step)
            copy[step] = substitute(item) if marks.hides(item) else marks.replace(item, substitute)
        if isinstance(value, list):
            return [HIDDEN if item is MISSING else item for item in copy.values()]
        return {name: item for name, item in copy.items() if item is not MISSING} if isinstance(value, dict) else value

    def withhold(self, value: Any) -> Any:
        return self.replace(value, lambda secret: MISSING)

    def scrub(self) -> None:
        """Take secrets out of the current schema's own `default`s and `examples`, in place."""
        with limits.timed():
            places = list(_distinct_places(self))
            first_parts = [marks.current.parts[0] for marks in places]
            defaults = [(part, Shape([part]).default) for part in first_parts]
            _scrub_places(places)
            # A definition that a secret shares has now lost its default, so its other users get a copy of their own.
            lost = [(part, old) for part, old in defaults if "default" not in part and Shape([part]).default != old]
            for part, old in lost:
                part["default"] = old
            if lost:
                _scrub_places(places)


class _VersionMarks:
    """What one version of a plugin's schema says about one place."""

    def __init__(self, schemas: list[Any], secret_name: str = "", *, is_plural: bool = False) -> None:
        self.parts = references.reachable(schemas, references.POSSIBLY)
        self._marked_parts = list(filter(_is_marked_secret, self.parts))
        self.secret_name = secret_name  # its own name if that sounds secret, or one that it inherits, or ""
        self.is_plural = is_plural  # whether that name is its own and means several secrets

    def declares(self, step: str) -> bool:
        return any(step in part.get("properties", ()) for part in self.parts)

    def subschemas(self, *keywords: str) -> list[Schema]:
        return [rules for part in self.parts for rules in references.subschemas(part, keywords)]

    def child(self, step: str | int) -> "_VersionMarks":
        schemas = [rules for part in self.parts for rules in references.at_step(part, step)]
        if isinstance(step, int):
            return _VersionMarks(schemas + self.subschemas("unevaluatedItems", "contains"), self.secret_name)
        declared = self.declares(step)
        if not declared:
            schemas += self.subschemas("unevaluatedProperties")
        if field_names.sounds_secret(step):
            return _VersionMarks(schemas, step, is_plural=field_names.is_plural(step))
        inherits = self.secret_name and (not declared or field_names.shares_secret(step, under_plural=self.is_plural))
        return _VersionMarks(schemas, self.secret_name if inherits else "")

    def hides(self, value: Any) -> bool:
        return value is not None and (self._hides_by_mark(value) or self._hides_by_name(value))

    def _hides_by_mark(self, value: Any) -> bool:
        """A mark on one branch of a union hides every value but those whose type is plainly another branch's."""
        if not self._marked_parts:
            return False
        could_be_marked = any("type" not in part or _has_type(value, part) for part in self._marked_parts)
        return could_be_marked or not any(_has_type(value, part) for part in self.parts)

    def _hides_by_name(self, value: Any) -> bool:
        if not self.secret_name or isinstance(value, bool | dict):
            return False
        if any(
            part.get("writeOnly") is False or references.schema_role(part) == "credential-ref" for part in self.parts
        ):
            return False
        if isinstance(value, list):
            return bool(value) and all(self.child(index).hides(item) for index, item in enumerate(value))
        if isinstance(value, str):
            return not any(value in enum for enum in references.enums(self.parts))
        return not field_names.is_count(self.secret_name)


def _is_marked_secret(part: Schema) -> bool:
    return (
        part.get("writeOnly") or "password" in part.get("format", "") or references.schema_role(part) in _SECRET_ROLES
    )


def _has_type(value: Any, schema: Schema) -> bool:
    return not references.types_of(value).isdisjoint(references.declared_types(schema))


def _distinct_places(root: FieldMarks) -> Iterator[FieldMarks]:
    """The marks of every place that the current schema describes. Places that are alike come once."""
    queue, seen = [root], set()
    for marks in queue:
        limits.check_deadline()
        key = tuple((version.secret_name, version.is_plural, *map(id, version.parts)) for version in marks.versions)
        if marks.current.parts and key not in seen:
            seen.add(key)
            yield marks
            queue += _child_places(marks)


def _child_places(marks: FieldMarks) -> Iterator[FieldMarks]:
    parts = marks.current.parts
    yield from map(marks.child, dict.fromkeys(references.property_names(parts)))
    yield from map(marks.child, range(references.tuple_length(parts) + 1))
    yield marks.child(_UNDECLARED_KEY)
    for part in parts:
        for pattern, rules in part.get("patternProperties", {}).items():
            name = field_names.secret_name_in(pattern)
            is_plural = field_names.is_plural(name)
            yield FieldMarks([_VersionMarks([rules], name or marks.current.secret_name, is_plural=is_plural)])


def _scrub_places(places: list[FieldMarks]) -> None:
    for marks in places:
        limits.check_deadline()
        for part in marks.current.parts:
            if "examples" in part:
                part["examples"] = [marks.withhold(example) for example in part["examples"] if not marks.hides(example)]
            if "default" in part and part["default"] not in ("", [], {}):
                if marks.hides(part["default"]):
                    del part["default"]
                else:
                    part["default"] = marks.withhold(part["default"])
        if marks.hides({}) or marks.hides([]):  # then everything inside it is secret too
            inner = marks.current.subschemas(*_CHILD_KEYWORDS)
            for part in references.reachable(inner, (*references.POSSIBLY, *_CHILD_KEYWORDS)):
                part.pop("default", None)
                part.pop("examples", None)


def unset_secret_paths(shape: Shape, marks: FieldMarks, value: Any, path: ConfigPath = ()) -> Iterator[ConfigPath]:
    """The secret fields that have no value. An object that is itself not set is searched only one level deep."""
    if value in (MISSING, None):
        if any(map(marks.would_hide, shape.variants)):
            yield path
        elif len(shape.variants) == 1:
            for name in shape.variants[0].fields:
                if any(map(marks.child(name).would_hide, shape.variants[0].child(name).variants)):
                    yield (*path, name)
    elif isinstance(value, dict | list) and not marks.hides(value) and (variant := shape.variant_of(value)):
        items = dict.fromkeys(variant.fields if isinstance(value, dict) else (), MISSING) | dict(children(value))
        for step, item in items.items():
            yield from unset_secret_paths(variant.child(step), marks.child(step), item, (*path, step))
