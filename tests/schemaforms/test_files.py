"""Reading a schema: each draft's own meaning, and a clear refusal of what is over a limit."""

import json
from functools import reduce

import pytest

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import limits, schema_files
from tests.schemaforms import bench

DRAFT4, DRAFT7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 7))
DRAFT2019 = "https://json-schema.org/draft/2019-09/schema"


def field(rules, **root):
    return {"properties": {"a": rules}, **root}


def doubling(levels, keyword):
    definitions = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)}
    return field({"$ref": "#/$defs/0"}, **{"$defs": definitions | {str(levels): {}}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"type": "object", // why\n}', "line 2"),
        ('{"type": "object", "type": "string"}', '"type" appears twice'),
        ('{"maximum": NaN}', "NaN"),
        ('{"title": "\\ud800"}', "Unicode"),
        (" " * (limits.MAX_FILE_BYTES + 1), "4 MiB"),
        ({"name": "a package", "version": "1"}, "neither a JSON Schema"),
        ({"type": "array"}, "is an object"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "Draft 3"),
        (field({"type": "text"}), "At #/properties/a, type"),
        (field({"required": True}), "required"),
        (field([]), "must be a schema"),
        (field({"$ref": "#/nowhere"}), "points to nothing"),
        (field({"$ref": "other.json"}), "none is ever fetched"),
        ({"allOf": [{"$ref": "#"}]}, "cycle"),
        (doubling(40, "anyOf"), "apply to one value"),
        (reduce(lambda inner, _: field(inner), range(70), {}), "64 levels"),
        ({"properties": {str(n): {} for n in range(20_001)}}, "20000 subschemas"),
        (field({"pattern": "("}), "not a regular expression"),
        (field({"pattern": "^(a|aa)+$"}), "too slow"),
        (field({"pattern": "((a{999}){999}){999}"}), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_refusal_names_its_cause(content, message):
    with pytest.raises(InvalidInputError, match=message):
        schema_files.read_schema(schema_files.parse_json(content if isinstance(content, str) else json.dumps(content)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_unicode_encoding_reads_alike(encoding):
    assert schema_files.parse_json('{"title": "搜索"}\r\n'.encode(encoding)) == {"title": "搜索"}


@pytest.mark.parametrize(
    ("schema", "good", "bad", "message"),
    [
        (field({"minimum": 1, "exclusiveMinimum": True}, **{"$schema": DRAFT4}), 2, 1, "Must be more than 1."),
        (field({"items": [{}], "additionalItems": False}), [1], [1, 2], "Has more items than are allowed."),
        (field({"dependencies": {"x": ["y"]}}), {"x": 1, "y": 1}, {"x": 1}, "This is required when x is set."),
        (field({"dependencies": {"x": {"required": ["y"]}}}), {"y": 1}, {"x": 1}, "This is required."),
        (
            field({"$ref": "#/definitions/n", "maximum": 1}, definitions={"n": {"maximum": 5}}, **{"$schema": DRAFT7}),
            *(5, 6, "Must be at most 5."),
        ),
        (field({"$ref": "#n", "maximum": 1}, **{"$defs": {"n": {"$anchor": "n"}}}), 1, 2, "Must be at most 1."),
        (field({"$recursiveRef": "#"}, type="object", **{"$schema": DRAFT2019}), {}, 1, "Must be a group of fields."),
        (
            field({"allOf": [{"patternProperties": {r"^\p{Lu}": {}}}], "unevaluatedProperties": False}),
            *({"É": 1}, {"é": 1}, "This plugin has no such field."),
        ),
        (field({"prefixItems": [{}], "unevaluatedItems": {"type": "string"}}), [1, "s"], [1, 2], "Must be text."),
        (field({"propertyNames": {"maxLength": 1}}), {"x": 1}, {"xy": 1}, "This name is not allowed. Can have"),
        (field({"multipleOf": 0.01}), 0.07, 0.075, "Must be a multiple of 0.01."),
        (field({"pattern": r"^\d+$"}), "12", "12\n", "Must match the pattern"),
        (field({"format": "date-time"}), "2026-01-02T03:04:05Z", "soon", "Must be a date and time"),
        (field({"anyOf": [{"type": "array"}, {"const": "off"}]}), [], 1, 'Must be one of a list, "off".'),
        (field({"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 3}]}), 3, 2, "Must be at least 3."),
        (field({"oneOf": [{"required": ["x"]}, {"required": ["y"]}]}), {"x": 1}, {}, "Set one of these: x, y."),
        (field({"anyOf": [False, {"type": "string"}]}), "s", 1, "Must be text."),
        (field({"enum": ["hush"], "writeOnly": True}), "hush", "x", "This value is not allowed here."),
    ],
)
def test_each_draft_keeps_its_meaning_and_is_explained_in_plain_words(schema, good, bad, message):
    plugin = bench.plugin_of(schema)

    assert bench.entry_of(plugin, {"a": good}).problems == {}
    (problem,) = bench.entry_of(plugin, {"a": bad}).problems.values()
    assert problem.startswith(message)


def test_a_pattern_that_is_slow_only_on_some_text_is_stopped():
    plugin = bench.plugin_of(field({"pattern": "^x-(a|aa)+$"}))

    assert "too slow" in bench.entry_of(plugin, {"a": "x-" + "a" * 90 + "!"}).problems[()]


def test_rules_that_multiply_with_depth_are_stopped(monkeypatch):
    twice = {"allOf": [field({"$ref": "#"}), field({"$ref": "#"})]}
    entry = bench.entry_of(bench.plugin_of(twice), reduce(lambda inner, _: {"a": inner}, range(30), {}))
    monkeypatch.setattr(limits, "CHECK_SECONDS", 0.1)

    assert "seconds to check" in entry.problems[()]
