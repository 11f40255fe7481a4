"""jsonschema's validator, with linked references and with a time limit on every keyword that could run away."""

import json
from collections.abc import Iterator
from datetime import datetime, time
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from dshweb.core.environment import origin_of
from dshweb.schemaforms import limits, references
from dshweb.schemaforms.documents import Schema
from providers.secret import Secret

Errors = Iterator[ValidationError]

_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
_TEXT_FORMATS: dict[str, Any] = {
    "base-url": lambda text: origin_of(text) is not None and not set("?#") & set(text),
    "api-key": lambda text: not text or Secret(text).fits_header,
    "uri": lambda text: limits.matches(r"^[A-Za-z][A-Za-z0-9+.-]*:\S*$", text),
    "date-time": lambda text: len(text) > 10 and datetime.fromisoformat(text.upper()),
    "time": lambda text: ":" in text and time.fromisoformat(text.upper()),
}
for _name, _test in _TEXT_FORMATS.items():
    _FORMATS.checks(_name, ValueError)(lambda value, test=_test: not isinstance(value, str) or bool(test(value)))


def errors(schema: Any, value: Any) -> list[ValidationError]:
    with limits.timed():
        return list(_Validator(schema, format_checker=_FORMATS).iter_errors(value))


def accepts(schema: Any, value: Any) -> bool:
    """For choosing what to show, which must not fail: what cannot be checked in time does not fit."""
    try:
        with limits.timed():
            return bool(_Validator(schema).is_valid(value))
    except limits.SchemaTooComplexError:
        return False


def _ref(validator: Any, reference: references.Ref, value: Any, schema: Schema) -> Errors:
    limits.keep_time()
    yield from validator.descend(value, reference.target)


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    limits.keep_time()
    if isinstance(value, str) and not limits.matches(pattern, value):
        yield ValidationError("")


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Errors:
    """In decimal, as it was written: 0.07 is a multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("")


def _unique_items(validator: Any, unique: bool, value: Any, schema: Schema) -> Errors:
    """The library's own compares every pair of objects."""
    if unique and isinstance(value, list) and len({json.dumps(item, sort_keys=True) for item in value}) < len(value):
        yield ValidationError("")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name in value if isinstance(value, dict) else ():
        limits.keep_time()
        for pattern, rules in patterns.items():
            if limits.matches(pattern, name):
                yield from _field(validator, rules, value, name)


def _properties(validator: Any, properties: Schema, value: Any, schema: Schema) -> Errors:
    limits.keep_time()
    for name in value if isinstance(value, dict) else ():
        if name in properties:
            yield from _field(validator, properties[name], value, name)


def _property_names(validator: Any, rules: Any, value: Any, schema: Schema) -> Errors:
    for name in value if isinstance(value, dict) else ():
        if found := list(validator.descend(name, rules)):
            yield ValidationError("", path=[name], context=found)


def _additional_properties(validator: Any, rules: Any, value: Any, schema: Schema) -> Errors:
    for name in value if isinstance(value, dict) else ():
        if not _declares(schema, name):
            yield from _field(validator, rules, value, name)


def _unevaluated_properties(validator: Any, rules: Any, value: Any, schema: Schema) -> Errors:
    if isinstance(value, dict):
        parts = list(_applying(validator, schema, value))
        if not any("additionalProperties" in p or (p is not schema and "unevaluatedProperties" in p) for p in parts):
            for name in value:
                if not any(_declares(part, name) for part in parts):
                    yield from _field(validator, rules, value, name)


def _unevaluated_items(validator: Any, rules: Any, value: Any, schema: Schema) -> Errors:
    if isinstance(value, list):
        parts = list(_applying(validator, schema, value))
        if not any("items" in part or (part is not schema and "unevaluatedItems" in part) for part in parts):
            wanted = [validator.evolve(schema=part["contains"]) for part in parts if "contains" in part]
            for index in range(max(len(part.get("prefixItems", ())) for part in parts), len(value)):
                if not any(one.is_valid(value[index]) for one in wanted):
                    yield from _field(validator, rules, value, index)


def _field(validator: Any, rules: Any, container: Any, step: str | int) -> Errors:
    if rules is False:
        yield ValidationError("", validator="unwanted", path=[step])
    else:
        yield from validator.descend(container[step], rules, path=step)


def _declares(schema: Schema, name: str) -> bool:
    limits.keep_time()
    patterns = schema.get("patternProperties", ())
    return name in schema.get("properties", ()) or any(limits.matches(pattern, name) for pattern in patterns)


def _applying(validator: Any, schema: Schema, value: Any) -> Iterator[Schema]:
    """The schema, and those of its subschemas that this same value answers to."""
    yield schema
    parts = list(references.below(schema, references.ALWAYS))
    parts += [p for p in references.below(schema, ("anyOf", "oneOf")) if validator.evolve(schema=p).is_valid(value)]
    if "if" in schema:
        parts += references.below(
            schema, ("if", "then") if validator.evolve(schema=schema["if"]).is_valid(value) else ["else"]
        )
    if isinstance(value, dict):
        parts += [rules for name, rules in schema.get("dependentSchemas", {}).items() if name in value]
    for part in parts:
        if isinstance(part, dict):
            yield from _applying(validator, part, value)


_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "$ref": _ref,
        "pattern": _pattern,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
        "properties": _properties,
        "patternProperties": _pattern_properties,
        "propertyNames": _property_names,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "unevaluatedItems": _unevaluated_items,
    },
)
