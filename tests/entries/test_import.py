"""Importing schemas and dumps, and replacing a schema with a newer one."""

import json

import pytest

from dshweb.entries.loading import get_snapshot
from tests.schemaforms.samples import ROUTER, SERVERS
from tests.schemaforms.screen import Screen, problems
from tests.settings import DATA_DIR


def wrapped(schema, **outer):
    return {"anyOf": [schema, {"$ref": "#/$defs/loaderExpression"}], **outer}


def dump(**fields):
    rows = [
        {"id": name, "name": f"@acme/{name}", "status": "schema", "configRef": "#/$defs/c"} for name in ("a", "web")
    ]
    return {
        "$defs": {"c": wrapped({"type": ["object", "null"], "properties": fields}), "loaderExpression": {}},
        "x-cordis": {"entries": [*rows, {"id": "bare", "name": "bare", "status": "absent"}]},
    }


def import_schema(site, **properties):
    return site.api("POST", "plugins", {"name": "mine", "schema": {"type": "object", "properties": properties}})


def test_an_imported_plugin_has_entries_whose_secrets_are_withheld(site):
    site.api("POST", "plugins", {"name": "mine", "schema": ROUTER})

    entry = site.api("POST", "entries", {"id": "mine", "plugin": "mine", "base": {"servers": SERVERS}})

    assert entry["base"] == {"servers": [{"name": "alpha", "port": 80}, {"name": "beta"}]}
    assert {"path": ["servers", 1, "apiKey"], "set": True} in entry["secrets"]
    assert {"path": ["password"], "set": False} in entry["secrets"]


def test_dshs_wrappers_come_out_as_plain_inputs_and_selects(site):
    depth = {"anyOf": [{"anyOf": [{"const": name, "not": {"type": "null"}} for name in "xy"]}, {"type": "null"}]}
    fields = {
        "depth": wrapped(depth),
        "count": wrapped({"type": ["integer", "null"]}, default={"__jsExpr": "1+1"}),
        "hidden": wrapped({"type": ["string", "null"]}, **{"x-cordis": {"role": "secret"}}),
    }
    answer = site.api("POST", "plugins/import", dump(**fields))
    assert (answer["imported"], [row["id"] for row in answer["skipped"]]) == (["a"], ["web", "bare"])
    assert site.api("POST", "entries", {"id": "a", "plugin": "a"})["value"] == {}

    screen = Screen(site.signed_in(), "a")

    shown = {name: widget for name, widget in screen.controls.widgets.items() if widget != "hidden"}
    assert shown == {"f.depth": "select", "f.count": "input", "f.hidden": "password"}
    assert screen.controls.options["f.depth"] == ["", "x", "y"]


def test_the_page_imports_only_the_chosen_rows_and_a_preview_nothing(site):
    browser, text = site.signed_in(), json.dumps(dump())
    before = site.api("GET", "plugins")

    assert "A built-in plugin cannot be replaced" in browser.submit("/plugins/import/", text=text).text
    assert browser.submit("/plugins/import/", text=text, confirm="yes", row="web").status_code == 422
    assert site.api("POST", "plugins/import?dryRun=true", dump())["imported"] == ["a"]
    assert site.api("GET", "plugins") == before
    browser.submit("/plugins/import/", text=text, confirm="yes", row="a")

    assert site.api("GET", "plugins")[-1]["package"] == "@acme/a"


def test_only_admins_import_and_no_one_replaces_a_built_in(site):
    body = {"name": "mine", "schema": {}}
    assert site.as_new("editor").post("/api/v1/plugins", json=body).status_code == 403
    assert site.signed_in("editor").submit("/plugins/import/", text="{}").status_code == 403
    assert site.post("/api/v1/plugins", json=body | {"name": "youcom"}).status_code == 409
    assert site.delete("/api/v1/plugins/youcom").status_code == 409


def test_a_newer_schema_names_the_entries_it_breaks_and_loses_no_value(site):
    import_schema(site, size={"type": "string"}, old={"type": "string"})
    site.api("POST", "entries", {"id": "one", "plugin": "mine"})
    site.configure("one", size="big", old="kept")
    newer = {"properties": {"size": {"type": "integer"}}, "additionalProperties": False}
    browser = site.signed_in()
    assert "<b>one</b> would be invalid" in browser.submit("/plugins/import/", text=json.dumps(newer), name="mine").text

    answer = site.api("POST", "plugins", {"name": "mine", "schema": newer})

    fields = {"size": "Must be a whole number.", "old": "This plugin has no such field."}
    assert answer["invalidEntries"] == [{"id": "one", "fields": fields}]
    screen = Screen(browser, "one")
    assert problems(screen.html) == fields
    assert (screen.text("size"), screen.text("old")) == ('"big"', "kept")
    screen.data["i."].remove("old")
    screen.type("size", "3").save()
    assert site.entry("one")["user"] == {"size": 3}


def test_a_field_that_was_ever_secret_stays_so_in_history_too(site):
    plain = {"type": "string", "default": "hush-default", "examples": ["hush-example"]}
    import_schema(site, code=plain)
    site.api("POST", "entries", {"id": "one", "plugin": "mine"})
    site.configure("one", code="hush-1"), site.configure("one", code="hush-2")
    browser = site.signed_in()
    assert "hush-1" in browser.get("/entries/one/history/").text

    for code in plain | {"writeOnly": True}, plain | {"writeOnly": False}, True:
        import_schema(site, code=code)
        pages = [browser.get(f"/entries/one/{page}") for page in ("", "history/", "live/?revision=1")]
        calls = [site.get(f"/api/v1/{path}") for path in ("plugins", "entries", "entries/one/history")]
        assert [answer.url for answer in pages + calls if "hush" in answer.text or not answer.is_success] == []

    assert get_snapshot("one").user == {"code": "hush-2"}
    assert not any(b"hush" in file.read_bytes() for file in DATA_DIR.glob("test.sqlite3*"))


def test_a_plugin_is_removed_only_once_its_entries_are(site):
    site.api("POST", "plugins", {"name": "@acme/mine", "schema": {"required": ["name"]}})
    site.api("POST", "entries", {"id": "one", "plugin": "@acme/mine"})
    assert site.delete("/api/v1/plugins/@acme/mine").status_code == 409

    site.api("DELETE", "entries/one", {"expectedRevision": 1})
    site.signed_in().submit("/plugins/remove/", name="@acme/mine")

    assert "@acme/mine" not in [plugin["name"] for plugin in site.api("GET", "plugins")]


def test_a_remote_reference_is_never_fetched(site, tavily):
    schema = {"properties": {"a": {"$ref": f"{tavily.url}/usage"}}}

    answer = site.post("/api/v1/plugins", json={"name": "mine", "schema": schema})

    assert "none is ever fetched" in answer.json()["error"]["message"]
    assert tavily.calls("/usage") == []


@pytest.mark.parametrize("path", ["plugins/import", "plugins"])
def test_a_body_that_is_not_what_it_should_be_is_refused(site, path):
    for body in b"", b"[]", b"{}", b"\xff\xfe\xfd", b"[" * 100_000:
        assert site.post(f"/api/v1/{path}", content=body).status_code in (400, 422)
