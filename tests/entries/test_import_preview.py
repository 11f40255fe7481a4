"""What an import says beforehand, and the names that it gives."""

import json
import re

import pytest

from tests.schemaforms.screen import Controls


@pytest.fixture
def browser(site):
    return site.signed_in()


def preview(browser, schema, **fields):
    return browser.submit("/plugins/import/", text=json.dumps(schema), **fields).text


def confirm(browser, schema, page):
    row = re.search(r'name="row"\s+value="([^"]*)"', page)[1]
    return browser.submit("/plugins/import/", Controls(page).data, text=json.dumps(schema), confirm="yes", row=row)


def imported(site):
    return [plugin["name"] for plugin in site.api("GET", "plugins") if not plugin["builtIn"]]


@pytest.mark.parametrize(
    ("titles", "names"),
    [
        ([None, None, "天气"], ["plugin", "plugin-2", "plugin-3"]),
        (["天气 API", "地图 API"], ["api", "api-2"]),
        (["Web"], ["web-2"]),
    ],
)
def test_schemas_without_a_name_of_their_own_get_distinct_ones(site, browser, titles, names):
    for index, title in enumerate(titles):
        schema = {"properties": {f"field{index}": {}}} | ({"title": title} if title else {})
        page = preview(browser, schema)
        assert "Replaces its schema" not in page
        confirm(browser, schema, page)
        assert "Already imported" in preview(browser, schema)

    assert imported(site) == names


@pytest.mark.parametrize("given", [{}, {"name": "notes"}])
def test_replacing_is_offered_and_never_preselected(site, browser, given):
    schema = {"title": "Notes", "properties": {"a": {}}}
    assert Controls(preview(browser, schema, **given)).data["row"] == ["notes"]
    site.api("POST", "plugins", {"name": "notes", "schema": schema})

    page = preview(browser, schema | {"properties": {"b": {}}}, **given)

    assert "Replaces its schema" in page
    assert "row" not in Controls(page).data


def test_what_was_previewed_as_new_replaces_nothing(site, browser):
    mine, theirs = ({"title": "Notes", "properties": {name: {}}} for name in "ab")
    page = preview(browser, mine)
    site.api("POST", "plugins", {"name": "notes", "schema": theirs})

    assert confirm(browser, mine, page).status_code == 409
    assert list(site.api("GET", "plugins")[-1]["schema"]["properties"]) == ["b"]


def test_the_preview_names_the_shared_entries_that_members_would_lose(site, browser):
    site.api("POST", "plugins", {"name": "mine", "schema": {"properties": {"size": {}}}})
    for name, size, enabled in ("lost", "big", True), ("valid", 1, True), ("off", "big", False), ("own", "big", True):
        site.api("POST", "entries", {"id": name, "plugin": "mine", "base": {"size": size}, "enabled": enabled})
        site.api("POST", f"entries/{name}/share", {"expectedRevision": 1, "shared": name != "own"})
    newer = {"properties": {"size": {"type": "integer"}}}

    assert re.findall(r"<b>(\w+)</b> is shared. Members lose it", preview(browser, newer, name="mine")) == ["lost"]
    assert site.api("POST", "plugins?dryRun=true", {"name": "mine", "schema": newer})["withdrawnEntries"] == ["lost"]


def test_the_preview_names_each_changed_default_but_no_secret(site, browser):
    def schema(number, **code):
        item = {"properties": {"port": {"default": number}}}
        fields = {"same": {"default": 0}, "timeout": {"default": number}, f"only{number}": {"default": True}}
        more = {"servers": {"items": item}, "hosts": {"additionalProperties": item}, "rule": {"$ref": "#/$defs/r"}}
        rule = {"properties": {"weight": {"default": number}, "next": {"$ref": "#/$defs/r"}}}
        return {"properties": fields | more | {"code": {"default": f"hush-{number}", **code}}, "$defs": {"r": rule}}

    site.api("POST", "plugins", {"name": "mine", "schema": schema(1)})
    newer = schema(2, writeOnly=True)

    page = preview(browser, newer, name="mine")
    assert re.search(r"<code>timeout</code> changes:\s*<code>1</code>\s+→\s+<code>2</code>", page)
    assert "hush" not in page
    answer = site.api("POST", "plugins?dryRun=true", {"name": "mine", "schema": newer})
    assert {".".join(one["path"]): (one["before"], one["after"]) for one in answer["changedDefaults"]} == {
        "timeout": ([1], [2]),
        "only1": ([True], []),
        "only2": ([], [True]),
        "servers.*.port": ([1], [2]),
        "hosts.*.port": ([1], [2]),
        "rule.weight": ([1], [2]),
    }


def test_a_preview_holds_only_while_its_entries_stay_as_they_were(site, browser):
    site.api("POST", "plugins", {"name": "mine", "schema": {"properties": {"size": {"type": "integer"}}}})
    site.api("POST", "entries", {"id": "mine", "plugin": "mine", "base": {"size": 3}})
    stricter = {"properties": {"size": {"type": "integer", "maximum": 5}}}

    def confirm_from(page):
        fields = {"text": json.dumps(stricter), "name": "mine", "confirm": "yes", "row": "mine"}
        return browser.submit("/plugins/import/", Controls(page).data, **fields).status_code

    page = preview(browser, stricter, name="mine")
    site.configure("mine", size=9)

    assert confirm_from(page) == 409
    assert confirm_from(preview(browser, stricter, name="mine")) == 200
