"""Showing a default never stores it, choosing it does, and whatever is stored can be removed."""

import re
import subprocess

import pytest

from dshweb.entries.loading import get_snapshot
from tests.schemaforms.screen import Screen, problems
from tests.support.dsh import Dsh

DEFAULTS = {
    "text": {"type": "string", "default": "plain"},
    "lines": {"type": "string", "format": "textarea", "default": "one\ntwo"},
    "count": {"type": "integer", "default": 120000},
    "flag": {"type": "boolean", "default": False},
    "mode": {"enum": ["read-only", "write"], "default": "read-only"},
    "hosts": {"type": "array", "items": {"type": "string"}, "default": ["a", "b"]},
    "either": {"oneOf": [{"type": "integer"}, {"const": "auto"}], "default": "auto"},
    "anything": {"default": 3},
}
BRANCHES = [
    {"properties": {"via": {"const": via}, "name": {}, own: {"type": "string"}}, "additionalProperties": False}
    for via, own in (("stdio", "command"), ("http", "url"))
]


@pytest.fixture
def form(site):
    browser = site.signed_in()

    def open_form(schema, base=None, newer=None):
        site.api("POST", "plugins", {"name": "mine", "schema": schema})
        site.api("POST", "entries", {"id": "mine", "plugin": "mine", "base": base})
        if newer:
            site.api("POST", "plugins", {"name": "mine", "schema": newer})
        return Screen(browser, "mine")

    return open_form


def layers(row_id="mine"):
    entry = get_snapshot(row_id)
    return entry.base, entry.user


def unset(*path):
    return {"op": "unset", "path": list(path)}


def test_the_defaults_of_dshs_own_plugins_are_stored_when_chosen(site, tmp_path):
    dsh = Dsh(tmp_path / "home")
    command = dsh.command("web", "--dump-config-schema")
    dump = subprocess.run(command, env=dsh.env(), cwd=dsh.workspace, capture_output=True, timeout=120, check=False)
    headers = {"Content-Type": "application/json"}
    site.post("/api/v1/plugins/import?rows=sandbox-policy,bash-sandbox", content=dump.stdout, headers=headers)
    browser = site.signed_in()

    for name, field, text, value in [
        ("sandbox-policy", "mode", "read-only", "read-only"),
        ("bash-sandbox", "timeoutMs", "120000", 120000),
    ]:
        site.api("POST", "entries", {"id": name, "plugin": name})
        Screen(browser, name).type(field, text).save()
        assert layers(name) == ({}, {field: value})


def test_an_imported_plugins_unset_fields_are_empty_and_store_nothing(form):
    screen = form({"properties": DEFAULTS})

    assert {text for name, texts in screen.data.items() if name[:2] in ("f.", "b.", "i.") for text in texts} == {""}
    assert screen.html.count("Not set (default:") == len(DEFAULTS)
    assert "Nothing to save." in screen.save()


def test_a_default_that_is_typed_or_picked_is_stored(form):
    screen = form({"properties": DEFAULTS})
    typed = {"text": "plain", "lines": "one\r\ntwo", "count": "120000", "flag": "=false", "mode": "read-only"}
    for name, text in (typed | {"anything": "3"}).items():
        screen.type(name, text)
    screen.choose("either", 1)
    for host in "ab":
        screen.type(screen.add("hosts"), host)

    screen.save()

    assert layers() == ({}, {name: rules["default"] for name, rules in DEFAULTS.items()})


def test_each_default_can_be_taken_with_its_button(form):
    screen = form({"properties": DEFAULTS})
    for name in DEFAULTS:
        assert "Set here (once saved)" in screen.act("choose", name)

    screen.save()

    assert layers() == ({}, {name: rules["default"] for name, rules in DEFAULTS.items()})


def test_a_default_inside_a_list_item_or_a_default_object_is_stored_alone(form):
    item = {"properties": {"port": {"type": "integer", "default": 80}, "tls": {"type": "boolean", "default": True}}}
    presets = {"additionalProperties": item, "default": {"web": {"port": 443, "tls": True}}}
    screen = form({"properties": {"servers": {"items": item}, "presets": presets}})

    screen.type(f"{screen.add('servers')}.port", "80").type("presets.web.port", "443").save()

    assert layers() == ({}, {"servers": [{"port": 80}], "presets": {"web": {"port": 443}}})


def test_history_does_not_take_an_imported_default_for_the_value_in_force(site, form, tavily):
    form({"properties": DEFAULTS})
    site.configure("mine", mode="write")
    site.mutate("mine", [unset("mode")])
    site.add_entry(tavily)
    site.configure(maxResults=5)

    assert site.api("GET", "entries/mine/history")[0]["changes"][0]["after"] == "not set"
    assert site.api("GET", "entries/web-search-tavily/history")[0]["changes"][0]["before"] == "5 (inherited)"


@pytest.fixture
def outgrown(form):
    """An entry whose base has a field that the newer schema refuses."""
    newer = {"properties": {"size": {"type": "integer"}}, "additionalProperties": False}
    return form({"properties": {"size": {}, "old": {}}}, {"size": 1, "old": "gone"}, newer)


def test_the_form_removes_a_base_value_that_the_schema_has_lost(outgrown):
    assert "data-remove" in outgrown.html
    outgrown.data["i."].remove("old")

    outgrown.type("size", "2").save()

    assert layers() == ({"size": 1}, {"size": 2})


def test_unset_takes_out_a_refused_base_value_and_inherits_any_other(site, outgrown):
    site.mutate("mine", [unset("old"), unset("size")])

    assert layers() == ({"size": 1}, {})


def test_remove_takes_a_value_out_of_both_layers(site, form):
    form({"properties": DEFAULTS}, {"count": 1, "text": "t", "hosts": ["a", "b"]})
    site.configure("mine", count=2)

    site.mutate("mine", [{"op": "remove", "path": path} for path in (["count"], ["hosts", 0], ["absent"])])

    assert layers() == ({"text": "t", "hosts": ["a", "b"]}, {"hosts": ["b"]})


def test_switching_a_branch_leaves_the_old_ones_base_values_behind(form):
    screen = form({"oneOf": BRANCHES}, {"via": "stdio", "name": "n", "command": "run"})

    screen.choose("", 1)
    screen.type("url", "u").save()

    assert get_snapshot("mine").value == {"via": "http", "name": "n", "url": "u"}


def test_unset_on_a_section_keeps_its_base_though_one_value_in_it_is_refused(site, form):
    base = {"limits": {"size": "big", "time": 1}}
    form({}, base, {"properties": {"limits": {"properties": {"size": {"type": "integer"}}}}})

    site.mutate("mine", [unset("limits")])

    assert layers() == (base, {})


def test_the_api_switches_a_branch_too(site, form):
    form({"properties": {"link": {"oneOf": BRANCHES}}}, {"link": {"via": "stdio", "command": "run"}})
    ops = [{"op": "set", "path": ["link"], "value": {"via": "http", "url": "u"}}, unset("link", "command")]

    assert site.mutate("mine", ops).json().get("value") == {"link": {"via": "http", "url": "u"}}


@pytest.mark.parametrize("name", ["count", "hosts", "section", "section.inner", "serial"])
def test_any_base_value_has_a_remove_button_and_a_restore_brings_it_back(site, form, name):
    fields = {"section": {"properties": {"inner": {}, "other": {}}}, "serial": {"readOnly": True}, "apiKey": {}}
    base = {"count": 120000, "hosts": ["c"], "section": {"inner": 1, "other": 2}, "serial": "s", "apiKey": "hush"}
    screen = form({"properties": DEFAULTS | fields}, base)
    assert re.search(rf'data-act="remove" aria-describedby="label-{name}"', screen.html)

    screen.act("remove", name)
    screen.save()

    rest = {key: value for key, value in base.items() if key != name}
    assert layers() == (rest | ({"section": {"other": 2}} if "." in name else {}), {})
    assert site.api("GET", "entries/mine/history")[0]["changes"][0]["after"] == "not set"
    site.api("POST", "entries/mine/restore", {"revision": 1, "expectedRevision": 2})
    assert layers() == (base, {})


def test_a_restore_brings_back_no_secret_that_left_the_base(site, form):
    screen = form(
        {"properties": {"login": {"properties": {"user": {}, "password": {}}}}},
        {"login": {"user": "u", "password": "hush"}},
    )
    screen.act("remove", "login")
    screen.save()

    site.api("POST", "entries/mine/restore", {"revision": 1, "expectedRevision": 2})

    assert layers() == ({"login": {"user": "u"}}, {})


def test_a_json_editor_removes_a_key_of_the_base(form):
    screen = form({"properties": {"extra": {}}}, {"extra": {"a": 1, "b": 2}})
    screen.act("json", "extra")

    screen.type("extra", '{"b": 2, "c": 3}').save()

    assert layers() == ({"extra": {"b": 2}}, {"extra": {"c": 3}})


def test_a_required_base_value_is_not_removed(form):
    screen = form({"properties": {"size": {}}, "required": ["size"]}, {"size": 1})
    screen.act("remove", "size")

    assert problems(screen.save(422)) == {"size": "This is required."}
    assert layers() == ({"size": 1}, {})
