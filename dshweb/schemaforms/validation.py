"""What is wrong with a config, field by field, in plain words that never quote a value."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from jsonschema import ValidationError

from dshweb.schemaforms import references, validator
from dshweb.schemaforms.documents import Config, ConfigPath, Schema
from dshweb.schemaforms.limits import SchemaTooComplexError
from dshweb.schemaforms.secret_fields import FieldMarks

Found = list[tuple[ConfigPath, ValidationError]]

_RULES = {
    "minimum": gettext_lazy("Must be at least %(limit)s."),
    "maximum": gettext_lazy("Must be at most %(limit)s."),
    "exclusiveMinimum": gettext_lazy("Must be more than %(limit)s."),
    "exclusiveMaximum": gettext_lazy("Must be less than %(limit)s."),
    "multipleOf": gettext_lazy("Must be a multiple of %(limit)s."),
    "minLength": gettext_lazy("Must have at least %(limit)s characters."),
    "maxLength": gettext_lazy("Can have at most %(limit)s characters."),
    "minItems": gettext_lazy("Must have at least %(limit)s items."),
    "maxItems": gettext_lazy("Can have at most %(limit)s items."),
    "minProperties": gettext_lazy("Must have at least %(limit)s fields."),
    "maxProperties": gettext_lazy("Can have at most %(limit)s fields."),
    "pattern": gettext_lazy("Must match the pattern %(limit)s."),
    "uniqueItems": gettext_lazy("Has the same item twice."),
    "items": gettext_lazy("Has more items than are allowed."),
    "contains": gettext_lazy("Lacks an item of the kind that it must have."),
    "minContains": gettext_lazy("Needs at least %(limit)s items of the kind that it must have."),
    "maxContains": gettext_lazy("Can have at most %(limit)s items of that kind."),
    "oneOf": gettext_lazy("Fits more than one of the alternatives, and must fit exactly one."),
    "unwanted": gettext_lazy("This plugin has no such field."),
}


def problems(root: Schema, marks: FieldMarks, value: Config) -> dict[ConfigPath, str]:
    try:
        errors = validator.errors(root, value)
    except SchemaTooComplexError as refusal:
        return {(): refusal.message}
    secret = set(marks.paths(value)) if errors else set()
    found: dict[ConfigPath, str] = {}
    for path, error in _causes(errors):
        # Neither the keys inside a secret nor the values that it may have are named.
        hidden = next((path[:n] for n in range(len(path) + 1) if path[:n] in secret), None)
        for place, message in _explain(path, error, discreet=hidden is not None):
            found.setdefault(place if hidden is None else hidden, message)
    return found


def _causes(errors: Iterable[ValidationError]) -> Found:
    """In place of "no branch fits", what is wrong on the branch that the value is meant to be on."""
    found: Found = []
    for error in errors:
        path = tuple(error.absolute_path)
        near = [branch for branch in map(_causes, _grouped(error)) if not _wrong_kind(branch, path)]
        if not near or _missing_alternatives(error):
            found.append((path, error))
        else:
            found += min(near, key=lambda branch: _distance(branch, path))
    return found


def _wrong_kind(branch: Found, path: ConfigPath) -> bool:
    return any(place == path and _kinds(error) for place, error in branch)


def _distance(branch: Found, path: ConfigPath) -> tuple[bool, int, int]:
    wrong_tag = any(len(place) == len(path) + 1 and _is_tag(error) for place, error in branch)
    return (
        wrong_tag,
        sum(len(place) <= len(path) or error.validator == "unwanted" for place, error in branch),
        len(branch),
    )


def _is_tag(error: ValidationError) -> bool:
    return error.validator != "type" and len([kind for kind in _kinds(error) if kind != "null"]) == 1


def _kinds(error: ValidationError) -> list[str]:
    """If the value is altogether of the wrong kind, the kinds that would do."""
    rule: Any = error.validator_value
    match error.validator:
        case "type":
            return [_kind_name(name) for name in references.declared_types({"type": rule})]
        case "const" | "enum":
            return [json.dumps(one, ensure_ascii=False) for one in ([rule] if error.validator == "const" else rule)]
    kinds: list[str] = []
    for branch in _grouped(error):
        here = [found for inner in branch if not inner.relative_path and (found := _kinds(inner))]
        if not here:
            return []
        kinds += min(here, key=lambda found: not found[0].startswith('"'))
    return list(dict.fromkeys(kinds))


def _grouped(error: ValidationError) -> Iterable[list[ValidationError]]:
    grouped: dict[Any, list[ValidationError]] = {}
    for inner in error.context or () if error.validator in ("anyOf", "oneOf") else ():
        if inner.validator is not None:
            grouped.setdefault(inner.relative_schema_path[0], []).append(inner)
    return grouped.values()


def _missing_alternatives(error: ValidationError) -> list[str]:
    """For a union that only asks for one field or another, their names."""
    inner = error.context or ()
    if len(list(_grouped(error))) < 2 or any(one.validator != "required" or one.relative_path for one in inner):
        return []
    return list(dict.fromkeys(" + ".join(_absent(one)) for one in inner))


def _absent(error: Any) -> list[str]:
    return [name for name in error.validator_value if name not in error.instance]


def _explain(path: ConfigPath, error: Any, *, discreet: bool) -> Iterator[tuple[ConfigPath, str]]:
    if error.validator == "required":
        yield from (((*path, name), _("This is required.")) for name in _absent(error))
    elif error.validator == "dependentRequired":
        for given, needed in error.validator_value.items():
            message = _("This is required when %(name)s is set.") % {"name": given}
            yield from (((*path, n), message) for n in needed if given in error.instance and n not in error.instance)
    elif error.validator == "propertyNames":
        reason = next(_explain(path, _causes(error.context)[0][1], discreet=discreet))[1]
        yield path, _("This name is not allowed. %(reason)s") % {"reason": reason}
    elif names := _missing_alternatives(error):
        yield path, _("Set one of these: %(names)s.") % {"names": ", ".join(names)}
    elif (kinds := _kinds(error)) and (error.validator == "type" or not discreet):
        kinds = [kind for kind in kinds if kind != "null"] or kinds
        if len(kinds) == 1:
            yield path, _("Must be %(kind)s.") % {"kind": kinds[0]}
        else:
            yield path, _("Must be one of %(options)s.") % {"options": ", ".join(kinds[:20]) + "…" * (len(kinds) > 20)}
    else:
        yield path, rule_in_words(error.validator, error.validator_value) or _("This value is not allowed here.")


def _kind_name(name: str) -> str:
    return {
        "string": _("text"),
        "integer": _("a whole number"),
        "number": _("a number"),
        "boolean": _("true or false"),
        "array": _("a list"),
        "object": _("a group of fields"),
    }.get(name, name)


def rule_in_words(keyword: str, rule: Any) -> str:
    if keyword == "format":
        return _format_in_words(rule)
    if keyword == "not" and isinstance(rule, dict) and list(rule) == ["required"]:
        return _("These cannot be set together here: %(names)s.") % {"names": ", ".join(rule["required"])}
    if rule == 1 and keyword in ("minLength", "minItems", "minProperties"):
        return _("Must not be empty.")
    return str(_RULES.get(keyword, "")) % {"limit": rule}


def _format_in_words(name: str) -> str:
    return {
        "base-url": _("Must be an http:// or https:// address, without a user name, a query or spaces."),
        "api-key": _("A key is one word of up to 512 ASCII characters."),
        "uri": _("Must be a full address, such as https://example.org/."),
        "email": _("Must be an email address."),
        "date": _("Must be a date, such as 2026-12-31."),
        "time": _("Must be a time, such as 18:30:00Z."),
        "date-time": _("Must be a date and time, such as 2026-12-31T18:30:00Z."),
        "ipv4": _("Must be an IPv4 address."),
        "ipv6": _("Must be an IPv6 address."),
        "uuid": _("Must be a UUID."),
    }.get(name, "")
