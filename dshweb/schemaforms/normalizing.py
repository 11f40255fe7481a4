"""Rewriting any draft of JSON Schema, from 4 to 2020-12, in the normal form that the rest of dshweb reads.

That is draft 2020-12, with each reference pointing into its own `$defs`, and without DSH's branches for expressions.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import limits, references
from dshweb.schemaforms.documents import Schema, safe_copy
from dshweb.schemaforms.limits import SchemaTooComplexError

_DRAFTS = {"draft-04": DRAFT4, "draft-06": DRAFT6, "draft-07": DRAFT7, "2019-09": DRAFT201909, "2020-12": DRAFT202012}
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_REFS = ("$ref", "$recursiveRef", "$dynamicRef")
_EXPRESSION_BRANCH = {"$ref": "#/$defs/loaderExpression"}


def _of_type(*kinds: type) -> Callable[[Any], bool]:
    return lambda rule: type(rule) in kinds


def _is_names(rule: Any) -> bool:
    return isinstance(rule, list) and all(isinstance(name, str) for name in rule)


_CONSTRAINTS: dict[str, Callable[[Any], bool]] = {  # the keywords that are kept, and what value each may have
    "type": lambda rule: all(name in _TYPES for name in (rule if isinstance(rule, list) and rule else [rule])),
    "enum": _of_type(list),
    "const": lambda rule: True,
    "required": _is_names,
    "dependentRequired": lambda rule: isinstance(rule, dict) and all(map(_is_names, rule.values())),
    "multipleOf": lambda rule: type(rule) in (int, float) and rule > 0,
    "uniqueItems": _of_type(bool),
    "pattern": _of_type(str),
    "format": _of_type(str),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], _of_type(int, float)),
    **{
        f"{end}{what}": lambda rule: type(rule) in (int, float) and rule >= 0 and rule == int(rule)
        for end in ("min", "max")
        for what in ("Length", "Items", "Properties", "Contains")
    },
}
_IS_WELL_FORMED = _CONSTRAINTS | dict.fromkeys(references.HOLD_LIST, _of_type(list))
_IS_WELL_FORMED |= dict.fromkeys(references.HOLD_MAP, _of_type(dict))
# These have no effect on what is valid, so a malformed one is dropped and not refused.
_ANNOTATIONS: dict[str, Callable[[Any], bool]] = {
    "default": lambda rule: True,
    "examples": _of_type(list),
    **dict.fromkeys(["title", "description"], _of_type(str)),
    **dict.fromkeys(["readOnly", "writeOnly", "x-null-is-unset"], _of_type(bool)),
    "deprecated": _of_type(bool, str),
    "x-zh": _of_type(dict),
}


class SchemaDocument:
    """A JSON document that holds one schema or, if it is a dump, many."""

    def __init__(self, document: Schema) -> None:
        self.draft = _draft(document)
        resource = self.draft.create_resource(document)
        try:
            # An empty registry has no way to retrieve anything.
            self.resolver = Registry().with_resource(resource.id() or "", resource).resolver(resource.id() or "")
        except (AttributeError, TypeError, ValueError):
            raise _malformed("#", "$id") from None

    def normalize(self, pointer: str = "#") -> Schema:
        with limits.timed():
            schema = _Normalizer(self).rewrite_root(pointer)
            _check_references(references.link(schema))
        return schema


class _Normalizer:
    def __init__(self, source: SchemaDocument) -> None:
        self.source = source
        self.names: dict[int, str] = {}  # the name in `$defs` of each subschema that is referred to, by its id()
        self.queue: list[tuple[str, Any, str]] = []  # those subschemas; it grows while they are rewritten
        self.count = 0

    def rewrite_root(self, pointer: str) -> Schema:
        target = _lookup(self.source.resolver, pointer)
        root = _as_object(self._rewrite(target.contents, target.resolver, pointer, 0))
        definitions = {}
        for name, target, where in self.queue:
            definitions[name] = _as_object(self._rewrite(target.contents, target.resolver, where, 0))
        return root | ({"$defs": definitions} if definitions else {})

    def _rewrite(self, schema: Any, resolver: Any, where: str, depth: int) -> Any:
        self._count_subschema(depth)
        if isinstance(schema, bool):
            return schema
        if not isinstance(schema, dict):
            raise InvalidInputError(_("%(where)s must be a schema: an object, true or false.") % {"where": where})
        draft = self.source.draft
        if depth and isinstance(schema.get("id" if draft is DRAFT4 else "$id"), str):
            try:
                resolver = resolver.in_subresource(draft.create_resource(schema))
            except ValueError:
                raise _malformed(where, "$id") from None
        result = _annotations(schema)
        for keyword in filter(schema.__contains__, _REFS):
            result["$ref"] = self._redirect(schema[keyword], resolver, where)
        if "$ref" in result and draft in (DRAFT4, DRAFT6, DRAFT7):  # these drafts ignore the keywords beside a `$ref`
            return result | ({"format": "password"} if schema.get("format") == "password" else {})
        schema = _modernize(schema)
        took_expressions = isinstance(schema.get("anyOf"), list) and _EXPRESSION_BRANCH in schema["anyOf"]
        if took_expressions:
            schema["anyOf"] = [branch for branch in schema["anyOf"] if branch != _EXPRESSION_BRANCH]
        result |= _constraints(schema, where)
        result |= references.map_subschemas(
            schema, lambda subschema, location: self._rewrite(subschema, resolver, f"{where}/{location}", depth + 1)
        )
        return _unwrap_union(result) if took_expressions else result

    def _count_subschema(self, depth: int) -> None:
        self.count += 1
        limits.check_deadline()
        if self.count > limits.MAX_SUBSCHEMAS:
            raise SchemaTooComplexError(_("A schema may have %(most)d subschemas.") % {"most": limits.MAX_SUBSCHEMAS})
        if depth > limits.MAX_NESTING:
            problem = _("A schema may be nested %(most)d levels deep.")
            raise SchemaTooComplexError(problem % {"most": limits.MAX_NESTING})

    def _redirect(self, reference: Any, resolver: Any, where: str) -> str:
        """The reference's new pointer into `$defs`. A target that is seen for the first time joins the queue."""
        if not isinstance(reference, str):
            raise _malformed(where, "$ref")
        target = _lookup(resolver, reference)
        if id(target.contents) not in self.names:
            stem = re.sub(r"[^A-Za-z0-9]", "", reference.rpartition("/")[2])
            self.names[id(target.contents)] = name = f"{stem or 'root'}-{len(self.names)}"
            self.queue.append((name, target, reference))
        return f"#/$defs/{self.names[id(target.contents)]}"


def _draft(document: Schema) -> Specification[Any]:
    dialect = str(document.get("$schema", ""))
    if "draft-03" in dialect:
        raise InvalidInputError(_("Draft 3 is too old. Drafts 4 to 2020-12 can be imported."))
    return next((draft for name, draft in _DRAFTS.items() if name in dialect), DRAFT202012)


def _lookup(resolver: Any, reference: str) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError, ValueError):  # the last three come from a malformed schema
        if reference.startswith("#"):
            problem = _("The reference %(reference)s points to nothing in this file.")
        else:
            problem = _("%(reference)s is another file, and none is ever fetched. Bundle it into this schema first.")
        raise InvalidInputError(problem % {"reference": reference[:200]}) from None


def _malformed(where: str, keyword: str) -> InvalidInputError:
    problem = _("At %(where)s, %(keyword)s has a value that JSON Schema does not allow.")
    return InvalidInputError(problem % {"where": where[-200:], "keyword": keyword})


def _as_object(schema: Any) -> Schema:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def _modernize(schema: Schema) -> Schema:
    """Replace the older drafts' spellings, which real files also use under a newer `$schema`."""
    result = dict(schema)
    if isinstance(result.get("items"), list):
        result["prefixItems"] = result.pop("items")
        if "additionalItems" in result:
            result["items"] = result["additionalItems"]
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if isinstance(result.get(exclusive), bool):
            is_exclusive = result.pop(exclusive)
            if is_exclusive and bound in result:
                result[exclusive] = result.pop(bound)
    if isinstance(dependencies := result.get("dependencies"), dict):
        for keyword, listed in ("dependentRequired", True), ("dependentSchemas", False):
            if rules := {name: rule for name, rule in dependencies.items() if isinstance(rule, list) == listed}:
                result[keyword] = rules
    return result


def _constraints(schema: Schema, where: str) -> Schema:
    for keyword, rule in schema.items():
        if keyword in _IS_WELL_FORMED and not _IS_WELL_FORMED[keyword](rule):
            raise _malformed(where, keyword)
    for pattern in [*schema.get("patternProperties", ()), *([schema["pattern"]] if "pattern" in schema else [])]:
        limits.check_pattern(pattern)
    return {keyword: safe_copy(rule) for keyword, rule in schema.items() if keyword in _CONSTRAINTS}


def _annotations(schema: Schema) -> Schema:
    result: Schema = {}
    for keyword, rule in schema.items():
        if keyword in _ANNOTATIONS and _ANNOTATIONS[keyword](rule):
            with suppress(InvalidInputError):  # a default that is an expression
                result[keyword] = safe_copy(rule)
    if isinstance(cordis := schema.get("x-cordis"), dict):
        kinds = {"role": str, "descriptions": dict}
        if kept := {name: cordis[name] for name, kind in kinds.items() if isinstance(cordis.get(name), kind)}:
            result["x-cordis"] = kept
        badges = cordis.get("badges")
        if isinstance(badges, list) and any(isinstance(b, dict) and b.get("text") == "deprecated" for b in badges):
            result["deprecated"] = True
    return result


def _unwrap_union(schema: Schema) -> Schema:
    """Replace a union that has one branch left by that branch. DSH reads null there as "not set", so note that too."""
    outer = {keyword: rule for keyword, rule in schema.items() if keyword != "anyOf"}
    match schema["anyOf"]:
        case [dict() as inner] if not inner.keys() & outer.keys():
            schema = inner | outer
    return schema | {"x-null-is-unset": True}


def _check_references(root: Schema) -> None:
    """Refuse a cycle of references that stays at one value, and a vast number of subschemas for one value."""
    sizes: dict[int, int | None] = {}  # None while a schema is being measured

    def size(schema: Schema) -> int:
        if id(schema) not in sizes:
            sizes[id(schema)] = None
            sizes[id(schema)] = 1 + sum(map(size, references.subschemas(schema, (*references.POSSIBLY, "not"))))
        total = sizes[id(schema)]
        if total is None:
            raise SchemaTooComplexError(_("The schema's references form a cycle that never reaches a field."))
        if total > limits.MAX_RULES_AT_ONE_PLACE:
            problem = _("More than %(most)d subschemas apply to one value.")
            raise SchemaTooComplexError(problem % {"most": limits.MAX_RULES_AT_ONE_PLACE})
        return total

    for part in references.reachable([root], references.EVERYWHERE):
        size(part)
