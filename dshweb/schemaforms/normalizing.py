"""Any draft of JSON Schema, from 4 to 2020-12, rewritten in the one form that the rest of dshweb reads.

That form is 2020-12 with every reference pointing into its own `$defs`, and without DSH's expression marker.
"""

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


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda rule: type(rule) in kinds


def _names(rule: Any) -> bool:
    return isinstance(rule, list) and all(isinstance(name, str) for name in rule)


_RULES: dict[str, Callable[[Any], bool]] = {
    "type": lambda rule: all(name in _TYPES for name in (rule if isinstance(rule, list) and rule else [rule])),
    "enum": _is(list),
    "const": lambda rule: True,
    "required": _names,
    "dependentRequired": lambda rule: isinstance(rule, dict) and all(map(_names, rule.values())),
    "multipleOf": lambda rule: type(rule) in (int, float) and rule > 0,
    "uniqueItems": _is(bool),
    "pattern": _is(str),
    "format": _is(str),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], _is(int, float)),
    **{
        f"{end}{what}": lambda rule: type(rule) in (int, float) and rule >= 0 and rule == int(rule)
        for end in ("min", "max")
        for what in ("Length", "Items", "Properties", "Contains")
    },
}
# One that is malformed changes no verdict, so it is left out rather than refused.
_NOTES: dict[str, Callable[[Any], bool]] = {
    "default": lambda rule: True,
    "examples": _is(list),
    **dict.fromkeys(["title", "description"], _is(str)),
    **dict.fromkeys(["readOnly", "writeOnly", "x-null-is-unset"], _is(bool)),
    "deprecated": _is(bool, str),
    "x-zh": _is(dict),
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

    def normal(self, pointer: str = "#") -> Schema:
        with limits.timed():
            schema = _Rewriting(self).whole(pointer)
            _check_references(references.link(schema))
        return schema


class _Rewriting:
    def __init__(self, source: SchemaDocument) -> None:
        self.draft, self.resolver = source.draft, source.resolver
        self.names: dict[int, str] = {}
        self.waiting: list[tuple[str, Any, str]] = []
        self.count = 0

    def whole(self, pointer: str) -> Schema:
        found = _lookup(self.resolver, pointer)
        root = _as_object(self.part(found.contents, found.resolver, pointer, 0))
        definitions = {}
        for name, target, where in self.waiting:
            definitions[name] = _as_object(self.part(target.contents, target.resolver, where, 0))
        return root | ({"$defs": definitions} if definitions else {})

    def part(self, schema: Any, resolver: Any, where: str, depth: int) -> Any:
        self.count += 1
        limits.keep_time()
        if self.count > limits.MAX_SUBSCHEMAS:
            raise SchemaTooComplexError(_("A schema may have %(most)d subschemas.") % {"most": limits.MAX_SUBSCHEMAS})
        if depth > limits.MAX_NESTING:
            raise SchemaTooComplexError(
                _("A schema may be nested %(most)d levels deep.") % {"most": limits.MAX_NESTING}
            )
        if isinstance(schema, bool):
            return schema
        if not isinstance(schema, dict):
            raise InvalidInputError(_("%(where)s must be a schema: an object, true or false.") % {"where": where})
        if depth and isinstance(schema.get("id" if self.draft is DRAFT4 else "$id"), str):
            try:
                resolver = resolver.in_subresource(self.draft.create_resource(schema))
            except ValueError:
                raise _malformed(where, "$id") from None
        made = _notes(schema)
        for keyword in _REFS:
            if keyword in schema:
                made["$ref"] = self.reference(schema[keyword], resolver, where)
        if "$ref" in made and self.draft in (DRAFT4, DRAFT6, DRAFT7):  # there, a reference silences its neighbours
            return made | ({"format": "password"} if schema.get("format") == "password" else {})
        schema, wrapped = _without_marker(_modern(schema))
        made |= _rules(schema, where)
        made |= self.subschemas(schema, lambda part, step: self.part(part, resolver, f"{where}/{step}", depth + 1))
        return _unwrapped(made) if wrapped else made

    def subschemas(self, schema: Schema, rewrite: Callable[[Any, str], Any]) -> Schema:
        made = {keyword: rewrite(schema[keyword], keyword) for keyword in references.ONE if keyword in schema}
        for keyword in filter(schema.__contains__, references.LISTED):
            made[keyword] = [rewrite(item, f"{keyword}/{index}") for index, item in enumerate(schema[keyword])]
        for keyword in filter(schema.__contains__, references.NAMED):
            made[keyword] = {name: rewrite(item, f"{keyword}/{name}") for name, item in schema[keyword].items()}
        return made

    def reference(self, reference: Any, resolver: Any, where: str) -> str:
        if not isinstance(reference, str):
            raise _malformed(where, "$ref")
        target = _lookup(resolver, reference)
        if id(target.contents) not in self.names:
            stem = "".join(filter(str.isalnum, reference.rpartition("/")[2].encode("ascii", "ignore").decode()))
            self.names[id(target.contents)] = name = f"{stem or 'root'}-{len(self.names)}"
            self.waiting.append((name, target, reference))
        return f"#/$defs/{self.names[id(target.contents)]}"


def _draft(document: Schema) -> Specification[Any]:
    dialect = str(document.get("$schema", ""))
    if "draft-03" in dialect:
        raise InvalidInputError(_("Draft 3 is too old. Drafts 4 to 2020-12 can be imported."))
    return next((draft for name, draft in _DRAFTS.items() if name in dialect), DRAFT202012)


def _lookup(resolver: Any, reference: str) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError, ValueError):  # the last three: it crawled something malformed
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


def _modern(schema: Schema) -> Schema:
    """The older drafts' spellings, which real files also use under newer `$schema`s."""
    made = dict(schema)
    if isinstance(made.get("items"), list):
        made["prefixItems"] = made.pop("items")
        if "additionalItems" in made:
            made["items"] = made["additionalItems"]
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if isinstance(made.get(exclusive), bool) and made.pop(exclusive) and bound in made:
            made[exclusive] = made.pop(bound)
    if isinstance(dependencies := made.get("dependencies"), dict):
        for keyword, listed in ("dependentRequired", True), ("dependentSchemas", False):
            if found := {name: rule for name, rule in dependencies.items() if isinstance(rule, list) == listed}:
                made[keyword] = found
    return made


def _rules(schema: Schema, where: str) -> Schema:
    containers = dict.fromkeys(references.LISTED, _is(list)) | dict.fromkeys(references.NAMED, _is(dict))
    for keyword, rule in schema.items():
        if (allowed := _RULES.get(keyword) or containers.get(keyword)) and not allowed(rule):
            raise _malformed(where, keyword)
    for pattern in [*schema.get("patternProperties", ()), *([schema["pattern"]] if "pattern" in schema else [])]:
        limits.check_pattern(pattern)
    return {keyword: safe_copy(rule) for keyword, rule in schema.items() if keyword in _RULES}


def _notes(schema: Schema) -> Schema:
    made: Schema = {}
    for keyword, rule in schema.items():
        if keyword in _NOTES and _NOTES[keyword](rule):
            with suppress(InvalidInputError):  # a default that is an expression
                made[keyword] = safe_copy(rule)
    if isinstance(cordis := schema.get("x-cordis"), dict):
        kinds = {"role": str, "descriptions": dict}
        if kept := {name: cordis[name] for name, kind in kinds.items() if isinstance(cordis.get(name), kind)}:
            made["x-cordis"] = kept
        badges = cordis.get("badges")
        if isinstance(badges, list) and any(isinstance(b, dict) and b.get("text") == "deprecated" for b in badges):
            made["deprecated"] = True
    return made


def _without_marker(schema: Schema) -> tuple[Schema, bool]:
    branches = schema.get("anyOf")
    if not isinstance(branches, list):
        return schema, False
    kept = [branch for branch in branches if branch != {"$ref": "#/$defs/loaderExpression"}]
    return schema | {"anyOf": kept}, len(kept) < len(branches)


def _unwrapped(schema: Schema) -> Schema:
    """DSH takes null to mean "not set", so a form need not offer it."""
    outer = {keyword: rule for keyword, rule in schema.items() if keyword != "anyOf"}
    match schema["anyOf"]:
        case [dict() as inner] if not inner.keys() & outer.keys():
            schema = inner | outer
    return schema | {"x-null-is-unset": True}


def _check_references(root: Schema) -> None:
    """Recursion must go down into the value, and no one value may answer to a vast number of rules."""
    sizes: dict[int, int | None] = {}

    def size(schema: Schema) -> int:
        if id(schema) not in sizes:
            sizes[id(schema)] = None
            sizes[id(schema)] = 1 + sum(map(size, references.below(schema, (*references.POSSIBLY, "not"))))
        found = sizes[id(schema)]
        if found is None:
            raise SchemaTooComplexError(_("The schema's references form a cycle that never reaches a field."))
        if found > limits.MAX_RULES_AT_ONE_PLACE:
            problem = _("More than %(most)d subschemas apply to one value.")
            raise SchemaTooComplexError(problem % {"most": limits.MAX_RULES_AT_ONE_PLACE})
        return found

    for part in references.closure([root], references.EVERYWHERE):
        size(part)
