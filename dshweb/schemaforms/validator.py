"""jsonschema's validator, with linked references and with a time limit on every keyword that could run away."""

import json
from collections.abc import Iterator
from datetime import datetime, time
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from dshweb.core.environment import origin_of
from dshweb.schemaforms import limits, references
from dshweb.schemaforms.documents import Schema, dict_or_empty
from providers.secret import Secret

_Errors = Iterator[ValidationError]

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
    """Whether the value is valid. It never fails, so that a form can be drawn: a check that is too slow says no."""
    try:
        with limits.timed():
            return bool(_Validator(schema).is_valid(value))
    except limits.SchemaTooComplexError:
        return False


def _ref(validator: Any, reference: references.Ref, value: Any, schema: Schema) -> _Errors:
    limits.check_deadline()
    yield from validator.descend(value, reference.target)


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> _Errors:
    limits.check_deadline()
    if isinstance(value, str) and not limits.matches(pattern, value):
        yield ValidationError("")


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> _Errors:
    """Compare as decimals and not as floats, so that 0.07 is a multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("")


def _unique_items(validator: Any, unique: bool, value: Any, schema: Schema) -> _Errors:
    """Use a set, because the library's own check compares every pair of objects."""
    if unique and isinstance(value, list) and len({json.dumps(item, sort_keys=True) for item in value}) < len(value):
        yield ValidationError("")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> _Errors:
    for name in dict_or_empty(value):
        limits.check_deadline()
        for pattern, rules in patterns.items():
            if limits.matches(pattern, name):
                yield from _child_errors(validator, rules, value, name)


def _properties(validator: Any, properties: Schema, value: Any, schema: Schema) -> _Errors:
    limits.check_deadline()
    for name in dict_or_empty(value):
        if name in properties:
            yield from _child_errors(validator, properties[name], value, name)


def _property_names(validator: Any, rules: Any, value: Any, schema: Schema) -> _Errors:
    for name in dict_or_empty(value):
        if causes := list(validator.descend(name, rules)):
            yield ValidationError("", path=[name], context=causes)


def _additional_properties(validator: Any, rules: Any, value: Any, schema: Schema) -> _Errors:
    for name in dict_or_empty(value):
        if not _declares(schema, name):
            yield from _child_errors(validator, rules, value, name)


def _unevaluated_properties(validator: Any, rules: Any, value: Any, schema: Schema) -> _Errors:
    if isinstance(value, dict):
        parts = list(_applicable_parts(validator, schema, value))
        if not any("additionalProperties" in p or (p is not schema and "unevaluatedProperties" in p) for p in parts):
            for name in value:
                if not any(_declares(part, name) for part in parts):
                    yield from _child_errors(validator, rules, value, name)


def _unevaluated_items(validator: Any, rules: Any, value: Any, schema: Schema) -> _Errors:
    if isinstance(value, list):
        parts = list(_applicable_parts(validator, schema, value))
        if not any("items" in part or (part is not schema and "unevaluatedItems" in part) for part in parts):
            contains = [validator.evolve(schema=part["contains"]) for part in parts if "contains" in part]
            for index in range(references.tuple_length(parts), len(value)):
                if not any(test.is_valid(value[index]) for test in contains):
                    yield from _child_errors(validator, rules, value, index)


def _child_errors(validator: Any, rules: Any, container: Any, step: str | int) -> _Errors:
    if rules is False:
        yield ValidationError("", validator="unwanted", path=[step])
    else:
        yield from validator.descend(container[step], rules, path=step)


def _declares(schema: Schema, name: str) -> bool:
    limits.check_deadline()
    patterns = schema.get("patternProperties", ())
    return name in schema.get("properties", ()) or any(limits.matches(pattern, name) for pattern in patterns)


def _applicable_parts(validator: Any, schema: Schema, value: Any) -> Iterator[Schema]:
    """The schema, and those of its subschemas that apply to this same value."""
    yield schema
    parts = list(references.subschemas(schema, references.ALWAYS))
    branches = references.subschemas(schema, references.UNIONS)
    parts += [branch for branch in branches if validator.evolve(schema=branch).is_valid(value)]
    if "if" in schema:
        passes = validator.evolve(schema=schema["if"]).is_valid(value)
        parts += references.subschemas(schema, ["if", "then"] if passes else ["else"])
    parts += [rules for name, rules in schema.get("dependentSchemas", {}).items() if name in dict_or_empty(value)]
    for part in parts:
        if isinstance(part, dict):
            yield from _applicable_parts(validator, part, value)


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
