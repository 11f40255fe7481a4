"""A schema in normal form, with its references tied so that any part of it can be used without the whole."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any

from dshweb.schemaforms.documents import Schema
from dshweb.schemaforms.limits import covers

ONE = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "items", "unevaluatedItems", "contains"),
    *("not", "if", "then", "else"),
)
LISTED = ("allOf", "anyOf", "oneOf", "prefixItems")
NAMED = ("properties", "patternProperties", "dependentSchemas")

ALWAYS = ("$ref", "allOf")
POSSIBLY = (*ALWAYS, "anyOf", "oneOf", "if", "then", "else", "dependentSchemas")
EVERYWHERE = ("$ref", *ONE, *LISTED, *NAMED)

DIALECT = "https://json-schema.org/draft/2020-12/schema"


class Ref:
    """Not a plain dict, so that printing or comparing a schema never follows a cycle."""

    def __init__(self, pointer: str, target: Schema) -> None:
        self.pointer, self.target = pointer, target


def link(schema: Schema) -> Schema:
    """A copy whose `$ref`s are `Ref`s."""
    targets: dict[str, Schema] = {f"#/$defs/{name}": {} for name in schema.get("$defs", {})}
    for name, definition in schema.get("$defs", {}).items():
        targets[f"#/$defs/{name}"].update(_copy(definition, lambda pointer: Ref(pointer, targets[pointer])))
    linked: Schema = _copy(schema, lambda pointer: Ref(pointer, targets[pointer]))
    return linked


def unlink(root: Schema) -> Schema:
    """Plain JSON again."""
    references = [part["$ref"] for part in closure([root], EVERYWHERE) if "$ref" in part]
    targets = {reference.pointer.removeprefix("#/$defs/"): reference.target for reference in references}
    definitions = {name: _copy(target, attrgetter("pointer")) for name, target in targets.items()}
    plain: Schema = _copy(root, attrgetter("pointer"))
    return {"$schema": DIALECT} | plain | ({"$defs": definitions} if definitions else {})


def _copy(part: Any, reference: Callable[[Any], Any]) -> Any:
    if isinstance(part, bool):
        return part
    made = {keyword: rule for keyword, rule in part.items() if keyword not in ("$defs", "$schema")}
    made |= {k: _copy(part[k], reference) for k in ONE if k in part}
    made |= {k: [_copy(item, reference) for item in part[k]] for k in LISTED if k in part}
    made |= {k: {name: _copy(item, reference) for name, item in part[k].items()} for k in NAMED if k in part}
    return made | ({"$ref": reference(part["$ref"])} if "$ref" in part else {})


def below(schema: Schema, keywords: Iterable[str]) -> Iterator[Schema]:
    """The subschemas directly under these keywords."""
    for keyword in keywords:
        if (rule := schema.get(keyword)) is None:
            continue
        if keyword == "$ref":
            yield rule.target
        else:
            found = rule.values() if keyword in NAMED else rule if keyword in LISTED else [rule]
            yield from (part for part in found if isinstance(part, dict))


def closure(schemas: Iterable[Any], keywords: Iterable[str]) -> tuple[Schema, ...]:
    """These schemas and all that they reach through these keywords, each once, the outer ones first."""
    found = list({id(schema): schema for schema in schemas if isinstance(schema, dict)}.values())
    seen = set(map(id, found))
    for schema in found:
        for part in below(schema, keywords):
            if id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    return tuple(found)


def at_step(schema: Schema, step: str | int) -> list[Any]:
    """What one schema says about a key or a position of its value."""
    if isinstance(step, int):
        fixed = schema.get("prefixItems", ())
        return [fixed[step]] if step < len(fixed) else [schema["items"]] if "items" in schema else []
    found = [schema["properties"][step]] if step in schema.get("properties", ()) else []
    found += [rules for pattern, rules in schema.get("patternProperties", {}).items() if covers(pattern, step)]
    return found or ([schema["additionalProperties"]] if "additionalProperties" in schema else [])


def types_of(value: Any) -> set[str]:
    names = {bool: "boolean", str: "string", list: "array", dict: "object", float: "number", type(None): "null"}
    return {"integer", "number"} if type(value) is int else {names[type(value)]}


def declared_types(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def role(schema: Schema) -> str:
    return str(schema.get("x-cordis", {}).get("role", ""))
