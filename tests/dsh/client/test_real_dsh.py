"""The real DSH boots from whatever the commands leave."""

import pytest

from dshweb.usage.models import Attempt
from tests.dsh.client.laptop import PATCH
from tests.dsh.team import import_rows
from tests.support.dsh import CLOSED

EXPRESSIONS = """\
# Sessions go somewhere else.
- id: session-persistence-jsonl
  config:
    root: !!js dshHomePath('elsewhere')
- id: web-search-deepseek
  config:
    apiKey: !!js process.env.DEEPSEEK_API_KEY
    maxUses: !!js 1 + 1
"""
OWN_WEB = "- id: web\n  config:\n    searchProvider: deepseek-search-api\n    fetchProvider: http\n"
HOMES = {
    "no home": {},
    "an empty patch": {PATCH: ""},
    "a comment with []": {PATCH: "# My patch.\n[]\n"},
    "rows with !!js": {PATCH: EXPRESSIONS},
    "an existing web row": {PATCH: OWN_WEB + "- {id: web-search-deepseek, disabled: true}\n"},
    "CRLF with a BOM": {PATCH: "\ufeff" + OWN_WEB.replace("\n", "\r\n"), ".env": "\ufeffA=1\r\n"},
    "an odd .env": {".env": 'DIR="C:\\tools\\"\nOPTS="{"a":1}"\nA="open\nB=`open\nexport FOO\n'},
    "JSON": {PATCH: '[\n\t{"id": "web", "config": {"fetchProvider": "http"}}\n]\n', ".env": "\ufeff"},
}


@pytest.mark.parametrize("start", HOMES)
def test_it_searches_after_connect_and_boots_after_disconnect(laptop, start):
    laptop.has_dsh = True
    for name, text in HOMES[start].items():
        laptop.write(name, text)

    laptop.connect()
    assert "https://example.org/otter-diet/1" in laptop.dsh.search("otter diet")

    laptop.run("disconnect")
    dsh = laptop.dsh
    dsh.use_tool("none", {})
    assert "web_search" in dsh.offered
    for name in PATCH, ".env", "dshweb.json":
        expected = "[]\n" if start == "an empty patch" and name == PATCH else HOMES[start].get(name)
        assert (laptop.read(name) if (laptop.home / name).exists() else None) == expected


def test_the_tools_row_takes_its_token_from_the_env_and_does_not_hold_up_a_boot(laptop, site, tavily):
    site.add_entry(tavily, plugin="dsh-tavily")
    laptop.connect()

    given = laptop.dsh.use_tool("mcp__dshweb__tavily_extract", {"urls": ["https://example.org/otters"]})

    assert "https://example.org/otters" in given
    assert Attempt.objects.latest("pk").call.member == laptop.member

    laptop.write(".env", "")
    laptop.write(PATCH, laptop.read().replace(site.url, CLOSED))
    dsh = laptop.dsh
    dsh.use_tool("none", {})
    assert "web_search" in dsh.offered


def test_a_row_starts_when_the_team_sets_one_field_of_an_object_with_a_default(laptop, site, schema_dump):
    import_rows(site, schema_dump, "permission")
    site.api("POST", "entries", {"id": "permission", "plugin": "permission", "enabled": True})
    entry = site.configure("permission", presets={"workspace-write": {"description": "Ours"}})
    site.api("POST", "entries/permission/share", {"expectedRevision": entry["revision"], "shared": True})

    laptop.connect()
    laptop.sync()

    assert laptop.config("permission")["presets"] == entry["value"]["presets"]
    with laptop.dsh.web() as host:
        assert host.phases()["permission"] == "active"
