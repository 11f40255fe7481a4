"""What a schema allows at one place in a config."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.utils.translation import get_language

from dshweb.core.merging import merge
from dshweb.schemaforms import limits, references, validator
from dshweb.schemaforms.documents import MISSING, Config, Schema, dict_or_empty, json_equal

MAX_ALTERNATIVES = 200
MAX_DEFAULTS = 5000  # places visited; shared definitions can multiply them without end

_IMPLIED_KIND = {
    **dict.fromkeys(["properties", "patternProperties", "additionalProperties", "propertyNames"], "object"),
    **dict.fromkeys(["items", "prefixItems", "minItems", "maxItems"], "array"),
    **dict.fromkeys(["pattern", "minLength", "maxLength", "format"], "string"),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], "number"),
}
# A subschema with one of these keywords changes how a value is drawn. The other keywords only restrict the value.
_SHAPING = {"type", "enum", "const", "properties", "patternProperties", "additionalProperties", "items", "prefixItems"}
_CONTAINERS = ("object", "array")
_ON_ANY_BRANCH = (*references.ALWAYS, *references.UNIONS)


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
    """Rules that apply to an object only while it passes or fails some tests, as with `if`, `then` and `else`."""

    tests: tuple[tuple[Any, bool], ...]  # each is a schema, and whether the object must pass it
    rules: Schema

    def holds(self, value: Any) -> bool:
        return all(validator.accepts(test, value) == outcome for test, outcome in self.tests)


@dataclass(frozen=True, eq=False)
class Variant:
    """One of a shape's alternatives: a single kind of value, on a single branch of each union."""

    kind: str  # a JSON type, "const", or "any"
    parts: tuple[Schema, ...]
    branch_parts: tuple[Schema, ...] = ()  # the parts that come from its branches, and so set it apart
    const: Any = MISSING
    _children: dict[tuple[int, ...], "Shape"] = field(default_factory=dict, init=False)

    @cached_property
    def conditions(self) -> list[FieldCondition]:
        return list(_conditions(self.parts, ()))

    @cached_property
    def fields(self) -> dict[str, list[FieldCondition]]:
        """The fields that it names, each with the conditions that bring it in; none if it is always there."""
        always: dict[str, list[FieldCondition]] = {name: [] for name in references.property_names(self.parts)}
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
        allowed = {name: self.child(name).variants for name in references.property_names(self.branch_parts)}
        return {name: only.const for name, (only, *others) in allowed.items() if only.kind == "const" and not others}

    @cached_property
    def tuple_length(self) -> int:
        return references.tuple_length(self.parts)

    @cached_property
    def allows_more(self) -> bool:
        """Whether it may have keys or items beyond those that it names."""
        if self.kind == "array":
            closed = any(part.get("items") is False or part.get("unevaluatedItems") is False for part in self.parts)
            return not closed and first_keyword(self.parts, "maxItems", math.inf) > self.tuple_length
        closed = any(False in (p.get("additionalProperties"), p.get("unevaluatedProperties")) for p in self.parts)
        return not closed or any(part.get("patternProperties") for part in self.parts)

    def child(self, step: str | int) -> "Shape":
        """The shape of one of its keys or items. Conditional rules count only where the others say too little."""
        schemas = [rules for part in self.parts for rules in references.at_step(part, step)]
        if not schemas and step not in self.fields:
            fallback = "unevaluatedItems" if isinstance(step, int) else "unevaluatedProperties"
            schemas = [part[fallback] for part in self.parts if fallback in part]
        conditional = [c.rules["properties"][step] for c in self.conditions if step in c.rules.get("properties", ())]
        key = (*map(id, schemas), 0, *map(id, conditional))
        if key not in self._children:
            shape = Shape(schemas)
            if conditional and all(variant.is_vague for variant in shape.variants):
                shape = Shape([*schemas, conditional[0] if len(conditional) == 1 else {"anyOf": conditional}])
            self._children[key] = shape
        return self._children[key]

    @property
    def is_vague(self) -> bool:
        contents = _SHAPING - {"type"}
        return self.kind in ("any", *_CONTAINERS) and not any(contents & part.keys() for part in self.parts)

    def has_kind_of(self, value: Any) -> bool:
        if self.kind == "const":
            return json_equal(self.const, value)
        return self.kind == "any" or self.kind in references.types_of(value)

    def distance(self, value: Any) -> tuple[float, bool, int]:
        """How badly a value of its kind fits it. A constant always fits best, and "any" worst."""
        if self.kind in ("const", "any"):
            return (-1 if self.kind == "const" else math.inf), False, 0
        keys = dict_or_empty(value)
        wrong_tags = sum(name in keys and not json_equal(keys[name], tag) for name, tag in self.tags.items())
        is_invalid = not all(validator.accepts(part, value) for part in self.branch_parts)
        return wrong_tags, is_invalid, sum(name not in self.fields for name in keys)


class Shape:
    """All that may stand at one place. Its "parts" are the subschemas that apply there together."""

    def __init__(self, schemas: Sequence[Any]) -> None:
        self.parts = references.reachable(schemas, references.ALWAYS)
        self.default = first_keyword(self.parts, "default", MISSING)

    @cached_property
    def _all_variants(self) -> list[Variant]:
        distinct: dict[Any, Variant] = {}
        for parts in _branch_combinations(self.parts):
            for variant in _split_by_kind(parts, parts[len(self.parts) :]):
                key: tuple[Any, ...] = variant.kind, repr(variant.const)
                if variant.kind in _CONTAINERS:
                    key += tuple(id(part) for part in variant.branch_parts if _SHAPING & part.keys())
                if key not in distinct:
                    distinct[key] = variant
                elif variant.kind not in (*_CONTAINERS, "const"):
                    # Branches of one scalar kind share one control. Validation says which of them a value fits.
                    distinct[key] = Variant(variant.kind, self.parts)
        return list(distinct.values()) or [Variant("any", self.parts)]

    @cached_property
    def variants(self) -> list[Variant]:
        """Those that a form offers. Null has a button of its own, and a text or number box covers narrower kinds."""
        variants = [variant for variant in self._all_variants if variant.kind != "null"]
        if any(variant.kind == "string" for variant in variants):
            variants = [variant for variant in variants if not isinstance(variant.const, str)]
        if any(variant.kind == "number" for variant in variants):
            variants = [variant for variant in variants if variant.kind != "integer"]
        return variants or [Variant("const", self.parts, const=None)]

    @cached_property
    def suggestions(self) -> list[str]:
        given = [variant.const for variant in self._all_variants] + first_keyword(self.parts, "examples", [])
        return list(dict.fromkeys(text for text in given if isinstance(text, str)))

    @cached_property
    def offers_null(self) -> bool:
        return any(v.kind == "null" for v in self._all_variants) and not first_keyword(self.parts, "x-null-is-unset")

    def recurs_in(self, outer_parts: tuple[Schema, ...]) -> bool:
        return any(part is outer for part in self.parts for outer in outer_parts)

    def variant_of(self, value: Any) -> Variant | None:
        fitting = [variant for variant in self.variants if value is not MISSING and variant.has_kind_of(value)]
        if len(fitting) < 2:
            return fitting[0] if fitting else None
        with limits.timed():
            return min(fitting, key=lambda variant: variant.distance(value))

    @cached_property
    def defaults(self) -> Config:
        """The lowest layer of a config: the defaults of the fields that are always there, at any depth."""
        return _defaults(self, (), iter(range(MAX_DEFAULTS)))


def _defaults(shape: Shape, outer_parts: tuple[Schema, ...], budget: Iterator[int]) -> Config:
    """Each field that is visited takes one item from `budget`, which the whole walk shares."""
    defaults: Config = {}
    objects = [variant for variant in shape.variants if variant.kind == "object"]
    is_one_object = len(objects) == 1 and (len(shape.variants) == 1 or not outer_parts)
    if is_one_object and not shape.recurs_in(outer_parts) and len(outer_parts) < 64:
        for (name, conditions), _spent in zip(objects[0].fields.items(), budget, strict=False):
            if conditions:
                continue
            child = objects[0].child(name)
            if child.default is not MISSING and not isinstance(child.default, dict):
                defaults[name] = child.default
            elif (inner := _defaults(child, outer_parts + shape.parts, budget)) or child.default is not MISSING:
                defaults[name] = inner
    return merge(defaults, shape.default) if isinstance(shape.default, dict) else defaults


def _branch_combinations(parts: tuple[Schema, ...]) -> list[tuple[Schema, ...]]:
    """Every way of choosing one branch from each union. A union that only restricts the value is left to validation."""
    done: list[tuple[Schema, ...]] = []
    stack = [(parts, 0)]  # the parts so far, and how many of their unions have been decided
    while stack:
        chosen, decided = stack.pop()
        unions = [(part, keyword) for part in chosen for keyword in references.UNIONS if keyword in part]
        if decided == len(unions):
            done.append(chosen)
            continue
        holder, keyword = unions[decided]
        branches = list(references.subschemas(holder, [keyword]))
        is_shaping = any(_SHAPING & part.keys() for part in references.reachable(branches, _ON_ANY_BRANCH))
        is_enum = all("const" in branch for branch in branches) and not stack and not done
        if is_shaping and (is_enum or len(done) + len(stack) + len(branches) <= MAX_ALTERNATIVES):
            for branch in reversed(branches):
                stack.append((references.reachable([*chosen, branch], references.ALWAYS), decided + 1))
        else:
            stack.append((chosen, decided + 1))
    return done


def _split_by_kind(parts: tuple[Schema, ...], branch_parts: tuple[Schema, ...]) -> Iterator[Variant]:
    """A variant for each constant, or else for each type, that all of these parts allow."""
    declared = [references.declared_types(part) for part in parts if "type" in part]
    widened = [{*types, "integer"} if "number" in types else set(types) for types in declared]
    kinds = [kind for types in declared for kind in types if all(kind in other for other in widened)]
    if enums := references.enums(parts):
        for option in enums[0]:
            in_every_enum = all(any(json_equal(option, other) for other in enum) for enum in enums[1:])
            if in_every_enum and (not declared or references.types_of(option) & set(kinds)):
                yield Variant("null" if option is None else "const", parts, branch_parts, option)
    elif declared:
        yield from (Variant(kind, parts, branch_parts) for kind in dict.fromkeys(kinds))
    else:
        implied = (_IMPLIED_KIND[keyword] for part in parts for keyword in part if keyword in _IMPLIED_KIND)
        yield Variant(next(implied, "any"), parts, branch_parts)


def _conditions(parts: Iterable[Schema], tests: tuple[tuple[Any, bool], ...]) -> Iterator[FieldCondition]:
    for part in parts:
        outcomes = (("then", True), ("else", False)) if "if" in part else ()
        cases = [((part["if"], outcome), part[keyword]) for keyword, outcome in outcomes if keyword in part]
        cases += [(({"required": [name]}, True), rules) for name, rules in part.get("dependentSchemas", {}).items()]
        for test, rules in cases:
            inner = references.reachable([rules], _ON_ANY_BRANCH)
            yield from (FieldCondition((*tests, test), inner_part) for inner_part in inner)
            yield from _conditions(inner, (*tests, test))
