"""The real DSH on exported rows: each one runs, and changes only what its entry sets."""

import json

import pytest

from dshweb.dsh import bundles
from dshweb.dsh.client import config_paths, patch_rows, yaml_dialect
from tests.dsh.client.laptop import PATCH
from tests.dsh.team import import_rows
from tests.support.dsh import CLOSED, QUIET, Dsh

pytestmark = pytest.mark.slow

BUILT_IN = "web", "web-search-deepseek"
ONE_PLUGIN = [{"id": "tool-web", "name": "@deepseek-ai/dsh-tool-web"}]

# Windows, the desktop app and telemetry switch these on, so their rows are checked but not seen to run.
NEVER_ON_HERE = {
    "pwsh-sandbox",
    "tool-pwsh",
    "desktop-product-telemetry",
    "product-analytics",
    "session-telemetry-otel",
}


@pytest.fixture
def dsh(tmp_path):
    made = Dsh(tmp_path / "home")
    made.home.mkdir()
    return made


def rows_of(dsh, option, profile="web"):
    return {row["id"]: row for row in yaml_dialect.YamlDocument("dump", dsh.dump(option, profile).decode()).data}


def schemas_in(dump):
    """The object schema of each plugin that can be imported."""
    dump, found = json.loads(dump), {}
    for row in dump["x-cordis"]["entries"]:
        if row["status"] in ("schema", "partial") and row["id"] not in BUILT_IN:
            schema = dump["$defs"][row["configRef"].rpartition("/")[2]]
            found[row["id"]] = schema.get("anyOf", [schema])[0]
    return found


def export(site, row_id, config=None, enabled=True):
    site.api("POST", "entries", {"id": row_id, "plugin": row_id, "base": config or {}, "enabled": enabled})
    return site.get(f"/api/v1/entries/{row_id}/export")


def chosen_changes(folder):
    """For plugins that `small_change` does not suit, and for each field that a bundle sets with an expression."""
    changes = {
        "agent-default-model": {"model": "deepseek-v4-flash"},
        "agent-preset-registry": {"selectedDefault": "minimal"},
        "approval": {"policy": "ask"},
        "compaction-basic": {"compactionRetries": 3},
        "connection": {"trustedHosts": []},
        "desktop-product-telemetry": {"serviceVersion": "1", "endpoint": CLOSED},
        "llm-pi-ai": {"providers": {}},
        "locale": {"preference": "zh"},
        "permission": {"defaultPreset": "read-only"},
        "product-analytics": {"appVersion": "1"},
        "sandbox-policy": {"mode": "read-only"},
        "session-persistence-jsonl": {"root": str(folder / "sessions")},
        "session-telemetry-otel": {"mode": "DISABLED", "exporter": {"url": CLOSED}},
        "shell-env": {"dshHome": str(folder / "home")},
        "storage-domain": {"routes": {}},
        "storage-json": {"root": str(folder / "storages")},
        "subagent-fork-in-process": {"providerName": "fork"},
        "subagent-spawn-in-process": {"providerName": "spawn"},
        "tool-subagent": {"toolName": "delegate"},
        "tool-subagent-fork": {"toolName": "delegate_fork"},
        "tools": {"mode": "native"},
        "typert-loader": {"packages": []},
        "ui-chat": {"linkOpening": "sidebar"},
        "ui-conversation": {"busyEnter": "steer"},
        "ui-settings-general": {"welcomeNoticeVersion": "1"},
        "ui-sidebar-documentpreview": {"office": {}},
        "web-runtime": {"openBrowser": False, "publicUrl": None},
        "webserver": {"host": "127.0.0.1", "port": 0, "tls": None},
        "working-directory": {"defaultDirectory": str(folder)},
        **{f"preset-{name}": {"plugins": ONE_PLUGIN} for name in ("standard", "ptc", "minimal", "cordis")},
        **{row["id"]: dict(row["config"]) for row in QUIET},
    }
    changes["deepseek-account"]["desktopPlatform"] = None
    return changes


def small_change(schema, bundled):
    """One less for the first whole number above 1, or else the first switch turned over."""
    values = {name: field.get("default") for name, field in schema["properties"].items()} | bundled
    numbers = ({name: value - 1} for name, value in values.items() if type(value) is int and value > 1)
    switches = ({name: not value} for name, value in values.items() if type(value) is bool)
    return next(numbers, None) or next(switches, {})


def changed(config, change):
    inner = {name: changed(config[name], value) for name, value in change.items() if isinstance(config.get(name), dict)}
    return config | change | inner


def test_dsh_runs_the_exported_row_of_every_plugin_with_only_the_change(site, dsh, schema_dump, tmp_path):
    schemas, chosen = schemas_in(schema_dump), chosen_changes(tmp_path)
    bundled = {profile: rows_of(dsh, "--dump-default-config", profile) for profile in ("web", "headless")}
    import_rows(site, schema_dump, *schemas)
    changes, patch = {}, site.get("/api/v1/entries/web/export").text
    for row_id, schema in schemas.items():
        config = bundled["web"][row_id].get("config", {})
        changes[row_id] = chosen.get(row_id) or small_change(schema, config)
        assert changes[row_id] or not schema["properties"], f"{row_id} needs a change chosen for it"
        required = {name: config[name] for name in schema.get("required", ()) if name not in changes[row_id]}
        exported = export(site, row_id, required | changes[row_id])
        assert exported.is_success, (row_id, exported.text)
        patch += exported.text
    changes["web-search-deepseek"] = {"maxUses": 2}
    patch += export(site, "web-search-deepseek", {"maxUses": 2}).text
    (dsh.home / PATCH).write_text(patch)
    dsh.overlay.write_text("[]")  # it would hide some of the rows, which set the same values themselves

    assert "!!js" not in patch
    for profile, rows in bundled.items():
        # The plugin's own default for this is the bundle's expression: the folder that DSH is started in.
        del rows["sandbox-policy"]["config"]["workspaceRoot"]
        for row_id in rows.keys() & changes.keys():
            if changes[row_id]:
                rows[row_id]["config"] = changed(rows[row_id].get("config", {}), changes[row_id])
        assert rows_of(dsh, "--dump-config", profile) == rows
    with dsh.web() as host:
        phases = host.phases()
    assert {name for name, phase in phases.items() if phase != "active"} == {"workspace-controller", "office-to-pdf"}
    assert "read-only" in dsh.use_tool("write", {"file_path": "note.txt", "content": "otter"})
    assert "did not activate" not in dsh.stderr
    on_in_headless = {row_id for row_id, row in bundled["headless"].items() if row.get("disabled") is not True}
    assert {*changes, "web"} - phases.keys() - on_in_headless <= NEVER_ON_HERE


def test_a_permission_preset_that_only_the_bundle_defines_stops_a_write(site, dsh, schema_dump):
    import_rows(site, schema_dump, "permission")
    (dsh.home / PATCH).write_text(export(site, "permission", {"defaultPreset": "read-only"}).text)

    given = dsh.use_tool("write", {"file_path": "note.txt", "content": "otter"})

    assert "did not activate" not in dsh.stderr
    assert "read-only" in given
    assert not (dsh.workspace / "note.txt").exists()


def test_an_entry_that_is_off_switches_its_row_off_unless_dsh_needs_it(site, dsh, schema_dump):
    row_ids, bundled = list(schemas_in(schema_dump)), rows_of(dsh, "--dump-default-config")
    import_rows(site, schema_dump, *row_ids)
    answers = {row_id: export(site, row_id, enabled=False) for row_id in row_ids}
    off = [row_id for row_id, answer in answers.items() if answer.is_success]
    (dsh.home / PATCH).write_text("".join(answers[row_id].text for row_id in off))

    assert rows_of(dsh, "--dump-config") == bundled | {row_id: bundled[row_id] | {"disabled": True} for row_id in off}
    assert {"tool-web", "spill-policy"} <= set(off)
    assert "Switch it on" in answers["agent-loop"].json()["error"]["message"]
    with dsh.web() as host:
        phases = host.phases()
    assert {name for name, phase in phases.items() if phase != "active"} == {"workspace-controller", "office-to-pdf"}


def test_what_an_export_knows_of_the_bundles_is_what_this_dsh_has(dsh):
    rows = {}
    for profile in "acp", "sdk", "headless", "web":
        rows |= rows_of(dsh, "--dump-default-config", profile)
    del rows["sandbox-policy"]["config"]["workspaceRoot"]
    preset_plugins = [row["config"]["plugins"] for row in rows.values() if patch_rows.is_preset(row)]

    assert dsh.dump("--version").decode().strip() == bundles.VERSION
    for row_id, row in rows.items():
        known, config = bundles.get_row(row_id), row.get("config", {})
        uncopied = [tuple(name.split(".")) for name in known.uncopied]
        copies = [copy for plugins in preset_plugins for copy in patch_rows.find_copies(plugins, row_id)]
        assert all(config_paths.value_at(config, path) is not config_paths.ABSENT for path in uncopied), row_id
        assert config_paths.reverted(config, {}, uncopied) == known.config, row_id
        assert known.in_presets == bool(copies), row_id
