"""Bringing in someone's DSH files."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dshweb.dsh import setup_import
from dshweb.dsh.client import yaml_dialect
from dshweb.dsh.client.patches import ManagedRow, Patch
from dshweb.dsh.client.setup_files import SetupFile
from dshweb.entries.models import Revision
from dshweb.pools.models import Key, Pool
from dshweb.team.models import AuditEvent
from tests.dsh.team import add_plugin, bring, imported, left_out

ONE, TWO, THREE = (f"tvly-dev-planted{n}0123456789abcde{n}" for n in (1, 2, 3))
YOU, FISH, MODEL = "ydc-sk-planted-0123456789", "sk-tinyfish-planted-0123456789", "sk-planted0123456789model"
PATCH = f"""\
# My searches.
- id: web
  config: {{searchProvider: youcom, fetchProvider: http}}
- id: web-search-tavily
  config:
    searchDepth: advanced
    maxRetries: 0
    apiKey: {THREE}
- insert:
    - id: you
      name: '@youdotcom-oss/dsh-plugin-youcom'
      config:
        apiKey: !!js process.env.MY_YOU_KEY
        includeNews: false
        numResults: !!js 2 + 3
- id: dsh-tinyfish-search
  disabled: true
  apiKeyEnv: MISPLACED
  config: {{location: NO, language: no, colour: blue, baseURL: null}}
- id: ui-theme
  config: {{preference: dark}}
"""
FILES = {
    "cordis.patch.yml": PATCH,
    "settings.yaml": "web-search-tavily:\n  maxResults: 9\n  searchDepth: fast\n",
    ".credentials.yaml": f"version: 1\nrefs:\n  TAVILY_API_KEY: {ONE}\n  TAVILY_API_KEYS: {ONE},{TWO}\n"
    f"  DEEPSEEK_API_KEY: {MODEL}\nrecords:\n  browser/session: {{payload: {{secret: planted}}}}\n",
    ".env": f"TAVILY_SEARCH_ENABLED=false\nexport MY_YOU_KEY='{YOU}'\nTINYFISH_API_KEY={FISH} # work\n"
    "GITHUB_TOKEN=planted\nDSHWEB_TOKEN=dshw_planted\n",
    "tavily-manager.json": '{"strategy": "low-usage-first", "keys": []}',
    "tavily-tool.json": '{"enabled": true}',
}


def pooled():
    found = {}
    for key in Key.objects.order_by("position"):
        found.setdefault(key.pool.name, []).append(key.secret.reveal())
    return found


def stored():
    return [model.objects.count() for model in (Revision, Pool, Key, AuditEvent)]


def test_rows_become_entries_and_search_keys_go_into_pools(site):
    outcome = imported(site, FILES)

    entries = {entry["id"]: (entry["plugin"], entry["enabled"], entry["base"]) for entry in site.api("GET", "entries")}
    assert entries == {
        "web": ("web", True, {}),
        "web-search-tavily": ("web-search-tavily", True, {"searchDepth": "fast", "maxRetries": 0, "maxResults": 9}),
        "you": ("youcom", True, {"apiKeyEnv": "MY_YOU_KEY", "includeNews": False}),
        "dsh-tinyfish-search": ("dsh-tinyfish-search", False, {"location": "NO", "language": "no"}),
        "dsh-tavily": ("dsh-tavily", True, {}),
    }
    assert pooled() == {"TAVILY_API_KEY": [THREE, ONE, TWO], "MY_YOU_KEY": [YOU], "TINYFISH_API_KEY": [FISH]}
    assert site.entry()["keySource"] == "pool"
    assert site.pool()["strategy"] == "lowest-usage"
    assert site.entry("web")["user"]["searchProvider"] == "you"
    assert set(left_out(outcome)) == {
        *(
            "you.numResults",
            "dsh-tinyfish-search.colour",
            "dsh-tinyfish-search.apiKeyEnv",
            "ui-theme",
            "web.fetchProvider",
        ),
        *("DEEPSEEK_API_KEY", "DSHWEB_TOKEN", "GITHUB_TOKEN", "browser/session"),
    }
    assert "planted" not in str(outcome) + str(list(AuditEvent.objects.values()))


def test_a_preview_tells_the_same_and_stores_nothing_and_a_second_import_changes_nothing(site):
    before = stored()
    preview = imported(site, FILES, dryRun=True)
    assert stored() == before

    assert imported(site, FILES) == preview
    after = stored()
    assert "already has an entry" in left_out(imported(site, FILES))["you"]
    assert stored() == after


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "\n\n" + text.replace("\n", "  \n\n"),
    ],
    ids=["Notepad", "no last line break", "stray spaces and lines"],
)
def test_files_as_people_save_them_give_the_same_result(site, save):
    renamed = {
        ".env": "env.txt",
        ".credentials.yaml": "credentials (1).yaml",
        "settings.yaml": "settings.yaml.imported",
    }
    saved = {renamed.get(name, name): save(text) for name, text in FILES.items()}

    assert imported(site, saved, dryRun=True) == imported(site, FILES, dryRun=True)


def test_one_invalid_value_stops_everything_until_its_row_is_left_out(site):
    files = FILES | {"settings.yaml": "web-search-tavily: {maxResults: 99}"}
    before = stored()

    refusal = bring(site, files)

    assert refusal.status_code == 422
    assert "web-search-tavily: maxResults: Must be at most 20" in refusal.json()["error"]["message"]
    assert stored() == before
    imported(site, files, leaveOut=["web-search-tavily"])
    assert site.get("/api/v1/entries/web-search-tavily").status_code == 404
    assert pooled()["TAVILY_API_KEY"] == [ONE, TWO]


@pytest.mark.parametrize(("env", "on"), [("=1", True), ("=false", True), ("=", True), ("_NOT=1", False)])
def test_the_mere_presence_of_the_variable_switches_tavily_on(site, env, on):
    patch = "- {id: web, config: {searchProvider: tavily}}\n"

    imported(site, {"cordis.patch.yml": patch, ".env": f"TAVILY_SEARCH_ENABLED{env}\n"})

    assert site.entry()["enabled"] is on
    assert site.entry("web")["user"] == ({"searchProvider": "web-search-tavily"} if on else {})


def test_a_provider_id_that_two_plugins_share_maps_to_the_row_that_is_there(site):
    patch = "- {id: web, config: {searchProvider: tinyfish}}\n- {id: web-search-tinyfish, config: {location: DE}}\n"

    imported(site, {"cordis.patch.yml": patch})

    assert site.entry("web")["user"] == {"searchProvider": "web-search-tinyfish"}


def test_the_home_patch_replaces_a_profiles_row_and_credentials_outrank_the_env(site):
    files = {
        "cordis.patch.yml": "- {id: youcom, config: {numResults: 2}}",
        "profiles/web/cordis.patch.yml": "- {id: youcom, config: {numResults: 1, includeNews: false}}",
        ".credentials.yaml": f"TAVILY_API_KEY: {ONE}",
        ".env": f"TAVILY_API_KEY={TWO}",
    }

    assert "other value" in left_out(imported(site, files))["TAVILY_API_KEY"]
    assert site.entry("youcom")["base"] == {"numResults": 2}
    assert pooled()["TAVILY_API_KEY"] == [ONE]


def test_an_import_does_not_move_the_teams_search_or_change_its_strategy(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    strategy = site.pool()["strategy"]

    outcome = imported(site, FILES)

    assert "already uses web-search-tavily" in left_out(outcome)["web.searchProvider"]
    assert site.entry("web")["user"]["searchProvider"] == "web-search-tavily"
    assert site.pool()["strategy"] == strategy


def test_a_connected_homes_way_to_the_gateway_does_not_become_the_teams(site):
    by_hand = [
        {"id": "web", "config": {"searchProvider": "youcom"}},
        {"id": "youcom", "config": {"baseURL": "https://old.example/dsh/gateway/youcom"}},
        {"id": "web-search-tinyfish", "config": {"apiKey": yaml_dialect.Expression("process.env.DSHWEB_TOKEN")}},
        {"id": "dsh-tinyfish-search", "config": {"apiKey": "dshw_planted"}},
    ]
    patch = Patch("", yaml_dialect.dump(by_hand)).rewritten([ManagedRow({"id": "web-search-tavily", "config": {}})])
    before = stored()

    outcome = imported(site, {"cordis.patch.yml": patch, ".env": "TAVILY_API_KEY=dshw_planted0123456789\n"})

    assert stored() == before
    assert len(left_out(outcome)) == 6


def test_the_model_key_is_pooled_only_when_asked(site):
    files = {
        "cordis.patch.yml": f"- {{id: web-search-deepseek, config: {{maxUses: 2, apiKey: {MODEL}}}}}\n"
        f"- {{id: youcom, config: {{apiKey: {MODEL}}}}}\n",
        ".env": f"DEEPSEEK_API_KEY={MODEL}\n",
    }

    default = imported(site, files, dryRun=True)
    assert default["keys"] == []
    assert not default["entries"][0]["enabled"]

    imported(site, files, modelKey=True)
    assert pooled() == {"DEEPSEEK_API_KEY": [MODEL]}
    assert site.entry("web-search-deepseek")["ready"]


def test_an_imported_plugins_row_comes_without_its_secrets_or_expressions(site):
    add_plugin(site)
    config = "{folder: a, apiKey: planted, limits: {daily: {__jsExpr: planted}}, hooks: [{url: b, token: planted}]}"

    outcome = imported(site, {"cordis.patch.yml": f"- {{id: notes, config: {config}}}"})

    assert Revision.objects.latest("pk").layers() == ({"folder": "a", "limits": {}}, {})
    assert set(left_out(outcome)) == {"notes.apiKey", "notes.limits.daily", "notes.hooks"}


@pytest.mark.parametrize(
    ("name", "value"), [("apiKey", "planted"), ("limits", {"password": "planted"}), ("hooks", [{"token": "planted"}])]
)
def test_a_secret_that_an_imported_plugin_requires_stays_in_its_entry(site, name, value):
    add_plugin(site, required=[name])
    config = {"folder": "a", "apiKey": "planted", name: value}

    outcome = imported(site, {"cordis.patch.yml": yaml_dialect.dump([{"id": "notes", "config": config}])})

    assert Revision.objects.latest("pk").layers() == ({"folder": "a", name: value}, {})
    assert "planted" not in str(outcome) + str(site.entry("notes"))


@pytest.mark.parametrize("key", ["!!js process.env.NOTES_KEY", MODEL])
def test_an_entry_whose_required_value_cannot_come_arrives_empty_and_off(site, key):
    add_plugin(site, required=["apiKey"])
    patch = f"- id: notes\n  config:\n    folder: a\n    apiKey: {key}\n"

    outcome = imported(site, {"cordis.patch.yml": patch, ".env": f"DEEPSEEK_API_KEY={MODEL}"})

    assert Revision.objects.latest("pk").layers() == ({}, {})
    assert not site.entry("notes")["enabled"]
    assert {"notes.apiKey", "notes.folder"} <= set(left_out(outcome))


def test_an_env_that_dsh_reads_gives_its_keys_and_names_the_rest(site):
    env = f'DIR="C:\\tools\\"\nOPTS="{{"a":1}}"\nexport FOO\nTAVILY_API_KEY={ONE}#work\n'

    outcome = left_out(imported(site, {".env": env}))

    assert pooled() == {"TAVILY_API_KEY": [ONE]}
    assert set(outcome) == {"DIR", "OPTS", ".env"}
    assert outcome[".env"].startswith(".env, line 3: ")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_an_env_gives_the_same_keys_whatever_its_line_breaks(site, newline):
    env = f"# Search keys\nTAVILY_API_KEY={ONE}\nYDC_API_KEY={YOU}\nFOO\n".replace("\n", newline)

    outcome = left_out(imported(site, {".env": env}))

    assert pooled() == {"TAVILY_API_KEY": [ONE], "YDC_API_KEY": [YOU]}
    assert outcome[".env"].startswith(".env, line 4: ")


def test_in_the_demo_an_imported_entry_calls_the_simulator(site, youcom, settings):
    settings.DEMO_BASES = {"youcom": youcom.url}

    imported(site, {"cordis.patch.yml": "- {id: youcom, config: {numResults: 2}}"})

    assert site.entry("youcom")["base"] == {"numResults": 2, "baseURL": youcom.url}


def test_an_editor_brings_entries_but_no_keys_and_a_member_nothing(site):
    outcome = imported(site.as_new("editor"), FILES)

    assert left_out(outcome)["web-search-tavily.apiKey"] == "Only admins can add keys."
    assert pooled() == {}
    assert site.entry()["keySource"] == "keyless"
    assert bring(site.as_new("member"), FILES).status_code == 403


@pytest.mark.parametrize(
    "files",
    [
        {"cordis.patch.yml": f"- id: youcom\n  config: {{apiKey:{YOU}}}"},
        {"cordis.patch.yml": f"- id: {ONE}"},
        {"cordis.patch.yml": f"- id: youcom\n  config: {{numResults: {YOU}, baseURL: 'https://a/?key={YOU}'}}"},
        {"cordis.patch.yml": f"- id: youcom\n  config: {{apiKeyEnv: {YOU}}}"},
        {"cordis.patch.yml": f"- id: youcom\n  config: {{apiKey: [{YOU}]}}"},
        {"cordis.patch.yml": f"- id: youcom\n  config: {{apiKey: !!js process.env.X || '{YOU}'}}"},
        {"cordis.patch.yml": f"- id: web\n  config: {{searchProvider: [{ONE}]}}"},
        {"cordis.patch.yml": f"- id: youcom\n  config: {{apiKey: '{YOU}}}"},
        {".env": f"{ONE}\n"},
        {".env": ".tvly-planted=1\n"},
        {".env": f"{ONE}=\nplanted0123456789abcdefgh==\n"},
        {".credentials.yaml": f"refs:\n  {ONE}:\n"},
        {"tavily-manager.json": f'{{"strategy": "{ONE}"}}', "tavily-tool.json": f'{{"enabled": "{ONE}"}}'},
    ],
)
def test_a_key_in_the_wrong_place_is_not_echoed(site, files):
    for answer in bring(site, files, dryRun=True), bring(site, files):
        assert answer.status_code in (200, 422)
        assert "planted" not in answer.text


words = st.sampled_from([ONE, MODEL, "", "tavily", "TAVILY_API_KEYS", "\0", yaml_dialect.Expression(f"'{ONE}'")])
fields = st.sampled_from(["apiKey", "apiKeyEnv", "baseURL", "enabled", "searchProvider", "maxResults", "limits", ONE])
anything = st.recursive(
    words | st.none() | st.booleans() | st.floats() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(fields, inner, max_size=2),
    max_leaves=3,
)
ids = st.sampled_from(["web", "youcom", "web-search-tavily", "web-search-deepseek", "dsh-tavily", "notes"])
configs = st.dictionaries(fields, anything, max_size=4)
rows = st.fixed_dictionaries({"id": ids, "config": configs}, optional={"disabled": anything}) | st.dictionaries(
    st.sampled_from(["id", "name", "config", "insert"]), ids | anything
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])  # a preview stores nothing
@given(st.lists(rows, max_size=4), st.dictionaries(ids, configs | anything, max_size=2), st.booleans())
def test_whatever_the_rows_hold_there_is_a_preview_and_no_key_in_it(site, admin, patch, sections, model_key):
    add_plugin(site)
    files = [
        SetupFile("patch.yml", yaml_dialect.dump(patch).encode()),
        SetupFile("settings.yaml", yaml_dialect.dump(sections).encode()),
    ]

    choices = setup_import.ImportChoices(model_key=model_key)
    assert "planted" not in repr(setup_import.import_files(files, choices, by=admin, dry_run=True))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"settings.yaml": "a:\n  b: 1\n c: 2\n"}, "settings.yaml, line 3: This is not valid YAML."),
        ({"settings.yaml": "- id: web\n"}, "must hold names"),
        ({"tavily-tool.json": '{\n"enabled": yes}'}, "tavily-tool.json, line 2: This is not valid JSON."),
        ({".credentials.yaml": "a:\n  b: 1\n c: 2\n"}, ".credentials.yaml, line 3"),
        ({".env": "A\n" * 501}, "500 rows and credentials"),
        ({".env": "#" * 300_000}, "256 KiB"),
        ({".env": "".join(f"A{n}=1\n" for n in range(501))}, "500 rows and credentials"),
    ],
)
def test_a_bad_file_is_named_and_the_good_ones_wait(site, files, message):
    before = stored()

    assert message in bring(site, FILES | files).json()["error"]["message"]
    assert stored() == before
