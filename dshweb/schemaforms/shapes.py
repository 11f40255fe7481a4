"""What may stand at one place in a config: its alternatives, each of one kind, and their fields."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from django.utils.translation import get_language

from dshweb.core.merging import merge
from dshweb.schemaforms import limits, references, validator
from dshweb.schemaforms.documents import MISSING, Config, Schema, json_equal

MAX_ALTERNATIVES = 200
MAX_DEFAULTS = 5000  # places visited; shared definitions can multiply them without end

_TELLS_KIND = {
    **dict.fromkeys(["properties", "patternProperties", "additionalProperties", "propertyNames"], "object"),
    **dict.fromkeys(["items", "prefixItems", "minItems", "maxItems"], "array"),
    **dict.fromkeys(["pattern", "minLength", "maxLength", "format"], "string"),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], "number"),
}
_SHAPING = {"type", "enum", "const", "properties", "patternProperties", "additionalProperties", "items", "prefixItems"}


def localized_text(schemas: Iterable[Schema], keyword: str) -> str:
    """The first `title` or `description`, in the viewer's language if it has been translated."""
    language = (get_language() or "").partition("-")[0]
    for schema in schemas:
        cordis = schema.get("x-cordis", {}).get("descriptions", {}) if keyword == "description" else {}
        translated = (text for locale, text in cordis.items() if locale.lower().partition("-")[0] == language)
        if text := schema.get(f"x-{language}", {}).get(keyword) or next(translated, "") or schema.get(keyword):
            return str(text)
    return ""


def first_keyword(schemas: Iterable[Schema], keyword: str, otherwise: Any = None) -> Any:
    return next((schema[keyword] for schema in schemas if keyword in schema), otherwise)


@dataclass(frozen=True)
class FieldCondition:
    """Rules that apply to an object only while it passes, or fails, each of some tests."""

    tests: tuple[tuple[Any, bool], ...]
    rules: Schema

    def holds(self, value: Any) -> bool:
        return all(validator.accepts(test, value) == outcome for test, outcome in self.tests)


@dataclass(frozen=True, eq=False)
class Variant:
    kind: str  # a JSON type, "const", or "any"
    parts: tuple[Schema, ...]
    own: tuple[Schema, ...] = ()  # the parts that set it apart from the others
    const: Any = MISSING
    _children: dict[tuple[int, ...], "Shape"] = field(default_factory=dict, init=False)

    @cached_property
    def conditions(self) -> list[FieldCondition]:
        return list(_conditions(self.parts, ()))

    @cached_property
    def fields(self) -> dict[str, list[FieldCondition]]:
        """The fields that it names, each with the conditions that bring it in; none if it is always there."""
        always: dict[str, list[FieldCondition]] = {n: [] for part in self.parts for n in part.get("properties", ())}
        sometimes: dict[str, list[FieldCondition]] = {}
        for condition in self.conditions:
            for name, rules in condition.rules.get("properties", {}).items():
                if name not in always and rules is not False:
                    sometimes.setdefault(name, []).append(condition)
        banned = {name for part in self.parts for name, rules in part.get("properties", {}).items() if rules is False}
        always |= {name: [] for name in self.required if name not in sometimes}
        return {name: conditions for name, conditions in (always | sometimes).items() if name not in banned}

    @cached_property
    def required(self) -> list[str]:
        return [name for part in self.parts for name in part.get("required", ())]

    @cached_property
    def tags(self) -> Config:
        """The fields that can have only one value, which tell one branch of a union from another."""
        named = [name for part in self.own for name in part.get("properties", ())]
        only = {name: self.child(name).variants for name in named}
        return {name: found[0].const for name, found in only.items() if len(found) == 1 and found[0].kind == "const"}

    @cached_property
    def fixed(self) -> int:
        """How many positions of a list have their own schema."""
        return max((len(part.get("prefixItems", ())) for part in self.parts), default=0)

    @cached_property
    def open(self) -> bool:
        """Whether it may have keys or items beyond those that it names."""
        if self.kind == "array":
            closed = any(part.get("items") is False or part.get("unevaluatedItems") is False for part in self.parts)
            return not closed and first_keyword(self.parts, "maxItems", self.fixed + 1) > self.fixed
        closed = any(False in (p.get("additionalProperties"), p.get("unevaluatedProperties")) for p in self.parts)
        return not closed or any(part.get("patternProperties") for part in self.parts)

    def child(self, step: str | int) -> "Shape":
        found = [rules for part in self.parts for rules in references.at_step(part, step)]
        if not found and step not in self.fields:
            rest = "unevaluatedItems" if isinstance(step, int) else "unevaluatedProperties"
            found = [part[rest] for part in self.parts if rest in part]
        maybe = [c.rules["properties"][step] for c in self.conditions if step in c.rules.get("properties", ())]
        key = (*map(id, found), 0, *map(id, maybe))
        if key not in self._children:
            shape = Shape(found)
            if maybe and all(variant.vague for variant in shape.variants):
                shape = Shape([*found, maybe[0] if len(maybe) == 1 else {"anyOf": maybe}])
            self._children[key] = shape
        return self._children[key]

    @property
    def vague(self) -> bool:
        inside = _SHAPING - {"type"}
        return self.kind in ("any", "object", "array") and not any(inside & part.keys() for part in self.parts)

    def takes(self, value: Any) -> bool:
        """Whether the value is of this kind, valid or not."""
        if self.kind == "const":
            return json_equal(self.const, value)
        return self.kind == "any" or self.kind in references.types_of(value)

    def misfit(self, value: Any) -> tuple[int, bool, int]:
        """For choosing among the variants that take a value: the lower, the better."""
        if self.kind in ("const", "any"):
            return (-1 if self.kind == "const" else 2**31), False, 0
        keys = value if isinstance(value, dict) else {}
        wrong_tags = sum(name in keys and not json_equal(keys[name], tag) for name, tag in self.tags.items())
        refused = not all(validator.accepts(part, value) for part in self.own)
        return wrong_tags, refused, sum(name not in self.fields for name in keys)


class Shape:
    def __init__(self, schemas: Sequence[Any]) -> None:
        self.parts = references.closure(schemas, references.ALWAYS)

    @cached_property
    def _all_variants(self) -> list[Variant]:
        found = [v for parts in _alternatives(self.parts) for v in _by_kind(parts, parts[len(self.parts) :])]
        distinct: dict[Any, Variant] = {}
        for variant in found:
            # One text box serves every kind of text: which of them a value fits is for validation to say.
            apart = tuple(id(p) for p in variant.own if _SHAPING & p.keys()) if variant.kind in _CONTAINERS else ()
            key = variant.kind, repr(variant.const), apart
            merged = key in distinct and variant.kind not in (*_CONTAINERS, "const")
            distinct[key] = Variant(variant.kind, self.parts) if merged else distinct.get(key, variant)
        return list(distinct.values()) or [Variant("any", self.parts)]

    @cached_property
    def variants(self) -> list[Variant]:
        """Without null, which a form offers apart, and without the constants that free text already covers."""
        found = [variant for variant in self._all_variants if variant.kind != "null"]
        if any(variant.kind == "string" for variant in found):
            found = [variant for variant in found if not isinstance(variant.const, str)]
        if any(variant.kind == "number" for variant in found):
            found = [variant for variant in found if variant.kind != "integer"]
        return found or [Variant("const", self.parts, const=None)]

    @cached_property
    def suggestions(self) -> list[str]:
        given = [variant.const for variant in self._all_variants] + first_keyword(self.parts, "examples", [])
        return list(dict.fromkeys(text for text in given if isinstance(text, str)))

    @cached_property
    def offers_null(self) -> bool:
        return any(v.kind == "null" for v in self._all_variants) and not first_keyword(self.parts, "x-null-is-unset")

    @cached_property
    def default(self) -> Any:
        return first_keyword(self.parts, "default", MISSING)

    def variant_of(self, value: Any) -> Variant | None:
        fitting = [variant for variant in self.variants if value is not MISSING and variant.takes(value)]
        if len(fitting) < 2:
            return fitting[0] if fitting else None
        with limits.timed():
            return min(fitting, key=lambda variant: variant.misfit(value))

    @cached_property
    def defaults(self) -> Config:
        """The lowest layer of a config: the defaults of the fields that are always there, at any depth."""
        return _defaults(self, (), iter(range(MAX_DEFAULTS)))


_CONTAINERS = ("object", "array")


def _defaults(shape: Shape, above: tuple[Schema, ...], allowance: Iterator[int]) -> Config:
    found: Config = {}
    objects = [variant for variant in shape.variants if variant.kind == "object"]
    recursive = any(part is other for part in shape.parts for other in above)
    if len(objects) == 1 and (len(shape.variants) == 1 or not above) and not recursive and len(above) < 64:
        for (name, conditions), _spent in zip(objects[0].fields.items(), allowance, strict=False):
            child = objects[0].child(name)
            if conditions:
                continue
            if child.default is not MISSING and not isinstance(child.default, dict):
                found[name] = child.default
            elif (inner := _defaults(child, above + shape.parts, allowance)) or child.default is not MISSING:
                found[name] = inner
    return merge(found, shape.default) if isinstance(shape.default, dict) else found


def _alternatives(parts: tuple[Schema, ...]) -> list[tuple[Schema, ...]]:
    """Every way of choosing one branch from each union. A union that only constrains is left to validation."""
    done, waiting = [], [(parts, 0)]
    while waiting:
        chosen, settled = waiting.pop()
        unions = [
            list(references.below(p, [keyword])) for p in chosen for keyword in ("anyOf", "oneOf") if keyword in p
        ]
        if settled == len(unions):
            done.append(chosen)
            continue
        branches = unions[settled]
        shaping = any(
            _SHAPING & part.keys() for part in references.closure(branches, (*references.ALWAYS, "anyOf", "oneOf"))
        )
        only_constants = all("const" in branch for branch in branches) and not waiting and not done
        if not shaping or (len(done) + len(waiting) + len(branches) > MAX_ALTERNATIVES and not only_constants):
            waiting.append((chosen, settled + 1))
        else:
            waiting += [
                (references.closure([*chosen, branch], references.ALWAYS), settled + 1) for branch in branches[::-1]
            ]
    return done


def _by_kind(parts: tuple[Schema, ...], own: tuple[Schema, ...]) -> Iterator[Variant]:
    typed = [references.declared_types(part) for part in parts if "type" in part]
    widened = [{*types, "integer"} if "number" in types else set(types) for types in typed]
    kinds = [kind for types in typed for kind in types if all(kind in other for other in widened)]
    listed = [[part["const"]] if "const" in part else part["enum"] for part in parts if {"const", "enum"} & part.keys()]
    variant = Variant("any", parts, own)
    if listed:
        for option in listed[0]:
            everywhere = all(any(json_equal(option, other) for other in options) for options in listed[1:])
            if everywhere and (not typed or references.types_of(option) & set(kinds)):
                yield replace(variant, kind="null") if option is None else replace(variant, kind="const", const=option)
    elif typed:
        yield from (replace(variant, kind=kind) for kind in dict.fromkeys(kinds))
    else:
        told = (_TELLS_KIND[keyword] for part in parts for keyword in part if keyword in _TELLS_KIND)
        yield replace(variant, kind=next(told, "any"))


def _conditions(parts: Iterable[Schema], tests: tuple[tuple[Any, bool], ...]) -> Iterator[FieldCondition]:
    for part in parts:
        outcomes = (("then", True), ("else", False)) if "if" in part else ()
        cases = [((part["if"], outcome), part[keyword]) for keyword, outcome in outcomes if keyword in part]
        cases += [(({"required": [name]}, True), rules) for name, rules in part.get("dependentSchemas", {}).items()]
        for test, rules in cases:
            inner = references.closure([rules], (*references.ALWAYS, "anyOf", "oneOf"))
            yield from (FieldCondition((*tests, test), one) for one in inner)
            yield from _conditions(inner, (*tests, test))
