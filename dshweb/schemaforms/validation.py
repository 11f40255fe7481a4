"""What is wrong with a config, field by field, in plain words that never quote a value."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from jsonschema import ValidationError

from dshweb.schemaforms import references, validator
from dshweb.schemaforms.documents import Config, ConfigPath, Schema, prefixes
from dshweb.schemaforms.limits import SchemaTooComplexError
from dshweb.schemaforms.secret_fields import FieldMarks

_Causes = list[tuple[ConfigPath, ValidationError]]

_RULE_MESSAGES = {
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
_FORMAT_MESSAGES = {
    "base-url": gettext_lazy("Must be an http:// or https:// address, without a user name, a query or spaces."),
    "api-key": gettext_lazy("A key is one word of up to 512 ASCII characters."),
    "uri": gettext_lazy("Must be a full address, such as https://example.org/."),
    "email": gettext_lazy("Must be an email address."),
    "date": gettext_lazy("Must be a date, such as 2026-12-31."),
    "time": gettext_lazy("Must be a time, such as 18:30:00Z."),
    "date-time": gettext_lazy("Must be a date and time, such as 2026-12-31T18:30:00Z."),
    "ipv4": gettext_lazy("Must be an IPv4 address."),
    "ipv6": gettext_lazy("Must be an IPv6 address."),
    "uuid": gettext_lazy("Must be a UUID."),
}
_KIND_NAMES = {
    "string": gettext_lazy("text"),
    "integer": gettext_lazy("a whole number"),
    "number": gettext_lazy("a number"),
    "boolean": gettext_lazy("true or false"),
    "array": gettext_lazy("a list"),
    "object": gettext_lazy("a group of fields"),
}


def find_problems(root: Schema, marks: FieldMarks, value: Config) -> dict[ConfigPath, str]:
    try:
        errors = validator.errors(root, value)
    except SchemaTooComplexError as refusal:
        return {(): refusal.message}
    secrets = set(marks.find_secrets(value)) if errors else set()
    messages: dict[ConfigPath, str] = {}
    for path, error in _causes(errors):
        # A problem inside a secret is reported at the secret, naming neither its keys nor its allowed values.
        secret_path = next((place for place in prefixes(path) if place in secrets), None)
        for place, message in _explain(path, error, is_secret=secret_path is not None):
            messages.setdefault(place if secret_path is None else secret_path, message)
    return messages


def _causes(errors: Iterable[ValidationError]) -> _Causes:
    """The errors, with each "no branch of the union fits" replaced by the errors of the nearest branch."""
    causes: _Causes = []
    for error in errors:
        path = tuple(error.absolute_path)
        branches = [branch for branch in map(_causes, _errors_by_branch(error)) if not _is_wrong_kind(branch, path)]
        if not branches or _missing_alternatives(error):
            causes.append((path, error))
        else:
            causes += min(branches, key=lambda branch: _distance(branch, path))
    return causes


def _is_wrong_kind(branch: _Causes, path: ConfigPath) -> bool:
    return any(place == path and _expected_kinds(error) for place, error in branch)


def _distance(branch: _Causes, path: ConfigPath) -> tuple[bool, int, int]:
    has_wrong_tag = any(len(place) == len(path) + 1 and _is_tag(error) for place, error in branch)
    shallow_errors = sum(len(place) <= len(path) or error.validator == "unwanted" for place, error in branch)
    return has_wrong_tag, shallow_errors, len(branch)


def _is_tag(error: ValidationError) -> bool:
    return error.validator != "type" and len([kind for kind in _expected_kinds(error) if kind != "null"]) == 1


def _expected_kinds(error: ValidationError) -> list[str]:
    """If the value is altogether of the wrong kind, the kinds that would do."""
    rule: Any = error.validator_value
    match error.validator:
        case "type":
            return [str(_KIND_NAMES.get(name, name)) for name in references.declared_types({"type": rule})]
        case "const" | "enum":
            return [json.dumps(item, ensure_ascii=False) for item in ([rule] if error.validator == "const" else rule)]
    kinds: list[str] = []
    for branch in _errors_by_branch(error):
        expected = list(filter(None, (_expected_kinds(inner) for inner in branch if not inner.relative_path)))
        if not expected:
            return []
        kinds += next((names for names in expected if names[0].startswith('"')), expected[0])  # constants say more
    return list(dict.fromkeys(kinds))


def _errors_by_branch(error: ValidationError) -> list[list[ValidationError]]:
    grouped: dict[Any, list[ValidationError]] = {}
    for inner in error.context or ():
        if error.validator in references.UNIONS and inner.validator is not None:
            grouped.setdefault(inner.relative_schema_path[0], []).append(inner)
    return list(grouped.values())


def _missing_alternatives(error: ValidationError) -> list[str]:
    """For a union that only asks for one field or another, their names."""
    causes = error.context or ()
    if len(_errors_by_branch(error)) < 2 or any(cause.validator != "required" or cause.path for cause in causes):
        return []
    return list(dict.fromkeys(" + ".join(_missing_names(cause)) for cause in causes))


def _missing_names(error: Any) -> list[str]:
    return [name for name in error.validator_value if name not in error.instance]


def _explain(path: ConfigPath, error: Any, *, is_secret: bool) -> Iterator[tuple[ConfigPath, str]]:
    if error.validator == "required":
        yield from (((*path, name), _("This is required.")) for name in _missing_names(error))
    elif error.validator == "dependentRequired":
        for given, needed in error.validator_value.items():
            message = _("This is required when %(name)s is set.") % {"name": given}
            yield from (((*path, n), message) for n in needed if given in error.instance and n not in error.instance)
    elif error.validator == "propertyNames":
        reason = next(_explain(path, _causes(error.context)[0][1], is_secret=is_secret))[1]
        yield path, _("This name is not allowed. %(reason)s") % {"reason": reason}
    elif names := _missing_alternatives(error):
        yield path, _("Set one of these: %(names)s.") % {"names": ", ".join(names)}
    elif (kinds := _expected_kinds(error)) and (error.validator == "type" or not is_secret):
        kinds = [kind for kind in kinds if kind != "null"] or kinds
        if len(kinds) == 1:
            yield path, _("Must be %(kind)s.") % {"kind": kinds[0]}
        else:
            options = ", ".join(kinds[:20]) + ("…" if len(kinds) > 20 else "")
            yield path, _("Must be one of %(options)s.") % {"options": options}
    else:
        yield path, rule_in_words(error.validator, error.validator_value) or _("This value is not allowed here.")


def rule_in_words(keyword: str, rule: Any) -> str:
    if keyword == "format":
        return str(_FORMAT_MESSAGES.get(rule, ""))
    if keyword == "not" and isinstance(rule, dict) and list(rule) == ["required"]:
        return _("These cannot be set together here: %(names)s.") % {"names": ", ".join(rule["required"])}
    if rule == 1 and keyword in ("minLength", "minItems", "minProperties"):
        return _("Must not be empty.")
    return str(_RULE_MESSAGES.get(keyword, "")) % {"limit": rule}
