"""Walking a schema in normal form, and linking its references so that any subschema can be used on its own."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any

from dshweb.schemaforms.documents import Schema
from dshweb.schemaforms.limits import may_match

# The keywords that hold subschemas, by whether they hold one, a list of them, or a map of them.
HOLD_ONE = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "items", "unevaluatedItems", "contains"),
    *("not", "if", "then", "else"),
)
HOLD_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
HOLD_MAP = ("properties", "patternProperties", "dependentSchemas")

UNIONS = ("anyOf", "oneOf")
ALWAYS = ("$ref", "allOf")  # their subschemas always apply to the same value as the schema that holds them
POSSIBLY = (*ALWAYS, *UNIONS, "if", "then", "else", "dependentSchemas")  # theirs may apply to that value
EVERYWHERE = ("$ref", *HOLD_ONE, *HOLD_LIST, *HOLD_MAP)

DIALECT = "https://json-schema.org/draft/2020-12/schema"


class Ref:
    """A linked `$ref`. It is not a dict, so that printing or comparing a schema never follows a cycle."""

    def __init__(self, pointer: str, target: Schema) -> None:
        self.pointer, self.target = pointer, target


def link(schema: Schema) -> Schema:
    """A copy in which each `$ref` is a `Ref` to its definition."""
    targets: dict[str, Schema] = {f"#/$defs/{name}": {} for name in schema.get("$defs", {})}
    for name, definition in schema.get("$defs", {}).items():
        targets[f"#/$defs/{name}"].update(_copy(definition, lambda pointer: Ref(pointer, targets[pointer])))
    return _copy(schema, lambda pointer: Ref(pointer, targets[pointer]))


def unlink(root: Schema) -> Schema:
    """The reverse of `link`: plain JSON, with only the definitions that are used."""
    references = [part["$ref"] for part in reachable([root], EVERYWHERE) if "$ref" in part]
    targets = {reference.pointer.removeprefix("#/$defs/"): reference.target for reference in references}
    definitions = {name: _copy(target, attrgetter("pointer")) for name, target in targets.items()}
    return {"$schema": DIALECT} | _copy(root, attrgetter("pointer")) | ({"$defs": definitions} if definitions else {})


def _copy(schema: Schema, convert_ref: Callable[[Any], Any]) -> Schema:
    copy = {keyword: rule for keyword, rule in schema.items() if keyword not in ("$defs", "$schema")}
    copy |= map_subschemas(schema, lambda part, _location: part if isinstance(part, bool) else _copy(part, convert_ref))
    return copy | ({"$ref": convert_ref(schema["$ref"])} if "$ref" in schema else {})


def map_subschemas(schema: Schema, rewrite: Callable[[Any, str], Any]) -> Schema:
    """The keywords that hold subschemas, with `rewrite(subschema, location)` in place of each subschema."""
    result = {keyword: rewrite(schema[keyword], keyword) for keyword in HOLD_ONE if keyword in schema}
    for keyword in filter(schema.__contains__, HOLD_LIST):
        result[keyword] = [rewrite(item, f"{keyword}/{index}") for index, item in enumerate(schema[keyword])]
    for keyword in filter(schema.__contains__, HOLD_MAP):
        result[keyword] = {name: rewrite(item, f"{keyword}/{name}") for name, item in schema[keyword].items()}
    return result


def subschemas(schema: Schema, keywords: Iterable[str]) -> Iterator[Schema]:
    """The subschemas directly under these keywords, except `true` and `false`."""
    for keyword in keywords:
        if (rule := schema.get(keyword)) is None:
            continue
        if keyword == "$ref":
            yield rule.target
        else:
            parts = rule.values() if keyword in HOLD_MAP else rule if keyword in HOLD_LIST else [rule]
            yield from (part for part in parts if isinstance(part, dict))


def reachable(schemas: Iterable[Any], keywords: Iterable[str]) -> tuple[Schema, ...]:
    """These schemas and all that they reach through these keywords, each once, the outer ones first."""
    parts = list({id(schema): schema for schema in schemas if isinstance(schema, dict)}.values())
    seen = set(map(id, parts))
    for schema in parts:
        for part in subschemas(schema, keywords):
            if id(part) not in seen:
                seen.add(id(part))
                parts.append(part)
    return tuple(parts)


def at_step(schema: Schema, step: str | int) -> list[Any]:
    """The subschemas that one schema gives to a key or an index of its value."""
    if isinstance(step, int):
        positions = schema.get("prefixItems", ())
        return [positions[step]] if step < len(positions) else [schema["items"]] if "items" in schema else []
    parts = [schema["properties"][step]] if step in schema.get("properties", ()) else []
    parts += [rules for pattern, rules in schema.get("patternProperties", {}).items() if may_match(pattern, step)]
    return parts or ([schema["additionalProperties"]] if "additionalProperties" in schema else [])


def property_names(parts: Iterable[Schema]) -> list[str]:
    return [name for part in parts for name in part.get("properties", ())]


def tuple_length(parts: Iterable[Schema]) -> int:
    """How many positions at the start of a list have a schema of their own."""
    return max((len(part.get("prefixItems", ())) for part in parts), default=0)


def enums(parts: Iterable[Schema]) -> list[list[Any]]:
    return [[part["const"]] if "const" in part else part["enum"] for part in parts if "const" in part or "enum" in part]


def types_of(value: Any) -> set[str]:
    names = {bool: "boolean", str: "string", list: "array", dict: "object", float: "number", type(None): "null"}
    return {"integer", "number"} if type(value) is int else {names[type(value)]}


def declared_types(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def schema_role(schema: Schema) -> str:
    """What a field is for, such as "secret" or "credential-ref". Cordis, DSH's plugin system, writes this keyword."""
    return str(schema.get("x-cordis", {}).get("role", ""))
