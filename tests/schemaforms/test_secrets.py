"""Which fields are taken for secrets."""

import json

import pytest

from dshweb.core.errors import InvalidInputError
from dshweb.entries import drafts
from dshweb.entries.loading import get_snapshot
from dshweb.schemaforms import references
from dshweb.schemaforms.documents import ConfigOp
from dshweb.schemaforms.secret_fields import FieldMarks
from tests.schemaforms import bench

TEXT = {"type": "string"}


def fields(*names):
    return {"properties": dict.fromkeys(names, TEXT)}


@pytest.mark.parametrize(
    "name",
    ["apiKey", "tavilyApiKey", "api_token", "X-Api-Key", "OPENAI_KEY", "secretAccessKey", "apiKey2", "Authorization"],
)
def test_these_names_are_secret(name):
    assert FieldMarks.of({}).withhold({name: "hush", "deep": [{name: ["hush"]}]}) == {"deep": [{}]}


@pytest.mark.parametrize(
    "document",
    [{"apiKeyEnv": "A"}, {"maxTokens": 5}, {"maxTokensField": "f"}, {"keyFile": "f"}, {"key": "k"}, {"author": "a"}],
)
def test_these_are_not(document):
    assert FieldMarks.of({}).withhold(document) == document


@pytest.mark.parametrize("name", ["tavilyKey", "openaiKey", "pwd", "apiKeyValue", "secretValue", "SECRET_KEY_BASE"])
def test_a_vendors_key_and_a_wrapped_name_are_secret(name):
    assert FieldMarks.of(fields(name)).withhold({name: "hush"}) == {}


@pytest.mark.parametrize("name", ["sortKey", "cacheKey", "publicKey", "primaryKey", "allowedKeys", "authBase", "value"])
def test_an_ordinary_key_is_not(name):
    assert FieldMarks.of(fields(name)).withhold({name: "shown"}) == {name: "shown"}


@pytest.mark.parametrize(
    ("name", "hidden", "shown"),
    [
        ("apiKeys", ["tavily", "openai"], ["tavilyEnv", "baseURL"]),
        ("secrets", ["github"], ["name"]),
        ("credentials", ["key", "value"], ["region", "tenant"]),
        ("keybindings", [], ["key", "value"]),
    ],
)
def test_declared_fields_inherit_from_a_secret_name(name, hidden, shown):
    marks = FieldMarks.of({"properties": {name: fields(*hidden, *shown)}})

    assert marks.withhold({name: dict.fromkeys(hidden + shown, "x")}) == {name: dict.fromkeys(shown, "x")}


def test_only_the_value_of_a_listed_token_is_secret():
    marks = FieldMarks.of({"properties": {"tokens": {"items": fields("name", "team", "value")}}})

    assert list(marks.find_secrets({"tokens": [{"name": "n", "team": "t", "value": "hush"}]})) == [
        ("tokens", 0, "value")
    ]


@pytest.mark.parametrize(
    ("name", "stored"), [("password", " a b "), ("pin", " a b "), ("apiKey", "a b"), ("token", "a b")]
)
def test_only_keys_and_tokens_are_trimmed(name, stored):
    entry = bench.entry_of(bench.plugin_of({"properties": {name: TEXT | {"writeOnly": True}}}))

    assert bench.after(entry, {f"f.{name}": [" a b "]}).user == {name: stored}


@pytest.mark.parametrize("pattern", ["^API_KEY$", "^.*_TOKEN$", "^[A-Z]+_KEY$", "^(API_KEY|HOST)$", "^api[-_]?key$"])
def test_a_default_is_scrubbed_under_a_pattern_that_spells_a_secret(pattern):
    root = bench.plugin_of(
        {"patternProperties": {pattern: {"default": "hush"}, "^REGION$": {"default": "eu"}}}
    ).linked_schema

    FieldMarks.of(root).scrub()

    assert [rules.get("default") for rules in root["patternProperties"].values()] == [None, "eu"]


def test_a_field_keeps_the_default_of_a_definition_that_a_secret_shares(site):
    shared = {"$ref": "#/$defs/text"}
    schema = {"properties": {"apiKey": shared, "region": shared}, "$defs": {"text": TEXT | {"default": "eu"}}}
    site.api("POST", "plugins", {"name": "shares", "schema": schema})
    site.api("POST", "entries", {"id": "shares", "plugin": "shares"})

    assert get_snapshot("shares").value == {"region": "eu"}


def test_a_mark_on_one_branch_hides_what_could_be_on_it():
    union = {"anyOf": [TEXT | {"format": "password"}, {"type": "object", "properties": {"env": TEXT}}]}
    marks = bench.plugin_of({"additionalProperties": union}).marks

    assert marks.withhold({"a": "hush", "b": {"env": "E"}, "c": 5}) == {"b": {"env": "E"}}


def test_defaults_and_examples_are_scrubbed_wherever_they_hold_a_secret():
    noted = TEXT | {"default": "hush", "examples": ["hush"]}
    schema = {
        "examples": [{"token": "hush", "size": "shown"}],
        "properties": {
            "apiKey": {"$ref": "#/$defs/noted"},
            "apiKeys": {"items": noted},
            "split": {"allOf": [noted, {"writeOnly": True}]},
            "whole": {"writeOnly": True, "properties": {"inner": noted}},
            "list": {"default": [{"pin": "hush"}], "items": {"properties": {"pin": {"writeOnly": True}}}},
        },
        "patternProperties": {"^x": noted | {"writeOnly": True}},
        "$defs": {"noted": noted},
    }
    root = bench.plugin_of(schema).linked_schema

    FieldMarks.of(root).scrub()

    assert "hush" not in json.dumps(references.unlink(root))
    assert root["examples"] == [{"size": "shown"}]


def test_removing_an_item_cannot_slide_a_secret_into_view():
    plugin = bench.plugin_of({"properties": {"login": {"prefixItems": [TEXT, TEXT | {"writeOnly": True}]}}})
    entry = bench.entry_of(plugin, user={"login": ["name", "hush"]})

    with pytest.raises(InvalidInputError, match="would be shown"):
        drafts.apply_ops(entry, [ConfigOp("unset", ("login", 0))])
    assert drafts.apply_ops(entry, [ConfigOp("unset", ("login", 1))]).user == {"login": ["name"]}
