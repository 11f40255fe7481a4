"""An entry as a patch row."""

from dshweb.dsh.client.patches import Patch
from tests.dsh.team import add_plugin, imported, share


def exported(site, row_id):
    text = site.get(f"/api/v1/entries/{row_id}/export").text
    assert "planted" not in text
    return text, Patch("export", text).rows


def test_a_row_holds_what_was_set_and_comes_back_as_the_same_entry(site):
    site.api("POST", "entries", {"id": "fish", "plugin": "dsh-tinyfish-search", "base": {"location": "NO"}})
    site.configure("fish", language="no", apiKey="sk-tinyfish-planted")
    config = {"location": "NO", "language": "no"}

    text, rows = exported(site, "fish")

    assert rows == [{"id": "fish", "name": "dsh-tinyfish-search", "config": config, "disabled": True}]
    assert "# Secrets are left out: apiKey." in text
    site.api("DELETE", "entries/fish", {"expectedRevision": 2})
    imported(site, {"fish.patch.yml": text})
    assert (site.entry("fish")["base"], site.entry("fish")["enabled"]) == (config, False)


def test_web_names_dshs_providers_and_keeps_a_fetch_provider(site, tavily):
    assert exported(site, "web")[1][0]["config"] == {"searchProvider": "deepseek-official", "fetchProvider": "http"}

    site.add_entry(tavily, id="ours")
    site.configure("web", searchProvider="ours", maxActive=5)

    assert exported(site, "web")[1][0]["config"] == {"searchProvider": "tavily", "fetchProvider": "http"}


def test_secrets_stay_out_at_any_depth(site):
    share(site, folder="a", limits={"password": "planted"}, hooks=[{"token": "planted"}])

    assert exported(site, "notes")[1] == [{"id": "notes", "config": {"folder": "a"}}]


def test_an_object_that_is_set_in_part_comes_with_the_rest_of_its_default(site):
    share(site, weights={"a": 9})

    assert exported(site, "notes")[1][0]["config"] == {"weights": {"a": 9, "b": 2, "c": 3}}


def test_the_default_of_another_branch_stays_out(site):
    branches = [{"type": "object", "properties": {"kind": {"const": kind}}} for kind in ("disk", "memory")]
    schema = {"type": "object", "properties": {"store": {"anyOf": branches, "default": {"kind": "disk", "path": "a"}}}}
    config = {"store": {"kind": "memory"}}
    site.api("POST", "plugins", {"name": "cache", "schema": schema})
    site.api("POST", "entries", {"id": "cache", "plugin": "cache", "base": config})

    assert exported(site, "cache")[1][0]["config"] == config


def test_a_default_cannot_bring_an_expression(site):
    schema = {"type": "object", "properties": {"map": {"type": "object", "default": {"a": {"__jsExpr": "planted"}}}}}
    site.api("POST", "plugins", {"name": "cache", "schema": schema})
    site.api("POST", "entries", {"id": "cache", "plugin": "cache", "base": {"map": {"b": 1}}})

    assert exported(site, "cache")[1][0]["config"] == {"map": {"b": 1}}


def test_a_row_that_came_in_switched_off_goes_out_switched_off(site):
    add_plugin(site)
    imported(site, {"cordis.patch.yml": "- {id: notes, disabled: true, config: {folder: a}}"})

    assert exported(site, "notes")[1] == [{"id": "notes", "disabled": True, "config": {"folder": "a"}}]


def test_no_row_is_given_that_would_lose_an_expression_or_that_the_schema_refuses(site):
    share(site, "tools", folder="a")
    share(site, "tool-web", folder="a")

    assert "has no effect in `dsh web`" in exported(site, "tool-web")[0]
    assert "works out for itself here: mode." in site.get("/api/v1/entries/tools/export").json()["error"]["message"]

    site.api("POST", "plugins", {"name": "notes", "schema": {"properties": {"folder": {"type": "integer"}}}})
    assert site.get("/api/v1/entries/tool-web/export").status_code == 422
