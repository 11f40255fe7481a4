"""What the real DSH does after a sync, and whether the command and the Machines page say the same."""

import json

import pytest

from dshweb.dsh.client import yaml_dialect
from tests.dsh.client.laptop import PATCH, PROFILE_PATCH
from tests.dsh.team import share_rows

WRITE = "write", {"file_path": "note.txt", "content": "otter"}
OWN_PRESET = """\
# Mine.
- insert:
    - id: preset-reader
      name: '@deepseek-ai/dsh-agent-preset'
      config:
        id: reader
        plugins:
          - name: '@deepseek-ai/dsh-tool-fs'
          - {id: tool-web, name: '@deepseek-ai/dsh-tool-web', config: CONFIG}
"""


@pytest.fixture
def team_shares(laptop, site, schema_dump):
    laptop.has_dsh = True
    return lambda configs: share_rows(site, schema_dump, configs)


def machine(site):
    (listed,) = site.api("GET", "machines")
    assert ("Up to date" in site.signed_in().get("/machines/").text) == (listed["status"] == "current")
    return listed


def reasons(site):
    return {one["id"]: one["reason"] for one in machine(site)["notApplied"]}


def test_shared_values_act_in_dsh_web_and_headless_and_leave_with_disconnect(laptop, site, team_shares):
    laptop.write(PATCH, own := OWN_PRESET.replace("CONFIG", "{searchMaxResults: 3}"))
    dsh = laptop.dsh
    note = dsh.workspace / "note.txt"
    team_shares({"tool-web": {"fetch": False}, "sandbox-policy": {"mode": "read-only"}})
    laptop.connect()

    output = laptop.sync()

    with dsh.web() as host:
        for preset in "standard", "cordis", "reader":
            assert "read-only" in host.use_tool(*WRITE, preset)
            assert host.offered & {"web_search", "web_fetch"} == {"web_search"}
        assert "read-only" in dsh.use_tool(*WRITE)
        assert dsh.offered & {"web_search", "web_fetch"} == {"web_search"}
        assert not note.exists()
        assert "~ plugins.tool-web.config.fetch: true -> false" in output
        assert "plan mode" not in output
        assert "Warning" not in output
        assert "Restart DSH" in output
        assert machine(site)["status"] == "current"

    laptop.run("disconnect")

    with dsh.web() as host:
        host.use_tool(*WRITE)
        assert "web_fetch" in host.offered
    assert note.read_text() == "otter"
    assert laptop.read() == own
    assert not {".env", "dshweb.json"} & set(laptop.files())


def test_every_plugin_that_presets_copy_gets_the_teams_value_in_each_copy(laptop, site, team_shares):
    configs = {
        "agent-instructions": {"maxBytes": 60000},
        "compaction-basic": {"compactionRetries": 3},
        "skill-filesystem": {"watchMaxProjects": 7},
        "tool-bash": {"enableRunInBackground": False},
        "tool-fs": {"readLimit": 77},
        "tool-fs-search": {"sampleOverCapGlobResults": True},
        "tool-goal": {"blockedAfterConsecutiveRounds": 7},
        "tool-jobs": {"maxConsecutiveWakes": 7},
        "tool-pwsh": {"enableRunInBackground": False},
        "tool-result-pruner": {"tailChars": 777},
        "tool-skill": {"catalogDescriptionMaxLength": 77},
        "tool-subagent": {"provider": "spawn", "toolName": "team_subagent"},
        "tool-subagent-fork": {"provider": "fork", "toolName": "team_fork"},
        "tool-todo": {"allowParallelInProgress": False},
        "tool-web": {"searchMaxResults": 2},
        "tool-workflow": {"toolName": "team_workflow"},
        "workflow-ptc": {"maxTotalAgents": 7},
    }
    team_shares(configs)
    laptop.connect()

    def with_teams_values(rows):
        for row in rows:
            if row.get("group"):
                with_teams_values(row["config"])
            elif row["id"] in configs:
                row["config"] = row.get("config", {}) | configs[row["id"]]
        return rows

    def presets(option):
        rows = yaml_dialect.YamlDocument("dump", laptop.dsh.dump(option).decode()).data
        return {row["id"]: row["config"]["plugins"] for row in rows if row["id"].startswith("preset-")}

    laptop.sync()

    bundled = presets("--dump-default-config")
    assert presets("--dump-config") == {name: with_teams_values(rows) for name, rows in bundled.items()}
    with laptop.dsh.web() as host:
        assert "otter-diet/3" not in (given := host.use_tool("web_search", {"queries": ["otter diet"]}))
        assert "otter-diet/2" in given
        assert {"team_subagent", "team_fork", "team_workflow"} <= host.offered
    assert reasons(site) == {"tool-pwsh": "switched_off"}  # it runs on Windows only


def test_values_that_dsh_refuses_are_left_out_and_the_others_arrive(laptop, site, team_shares):
    """Each fits its schema. The first stops the permission row, and the second every session of three presets."""
    refused = {"sandbox-policy": {"mode": "danger-full-access"}, "tool-result-pruner": {"headChars": 99999}}
    team_shares(refused | {"tool-web": {"fetch": False}})
    laptop.connect()

    output = laptop.sync()

    with laptop.dsh.web() as host:
        assert host.phases()["permission"] == "active"
        host.use_tool("none", {})
        assert host.offered & {"web_search", "web_fetch"} == {"web_search"}
    assert "tool-result-pruner is left out: DSH, or one of its plugins, does not start" in output
    assert "Synced, except for sandbox-policy, tool-result-pruner." in output
    assert reasons(site) == dict.fromkeys(refused, "refused")


def test_what_is_written_but_has_no_effect_is_reported(laptop, site, team_shares):
    laptop.write(PATCH, OWN_PRESET.replace("CONFIG", "!!js '({fetch: true})'"))
    laptop.write(PROFILE_PATCH, "- {id: permission, config: {defaultPreset: workspace-write}}\n")
    team_shares({"tool-web": {"fetch": False}, "sandbox-policy": {"mode": "read-only"}})
    laptop.connect()

    output = laptop.sync()

    with laptop.dsh.web() as host:
        host.use_tool(*WRITE, "reader")
        assert "web_fetch" in host.offered
    assert (laptop.dsh.workspace / "note.txt").exists()
    assert "sandbox-policy is not applied: a default preset that is chosen in this DSH outranks it" in output
    assert "tool-web is not applied: an agent preset runs a copy" in output
    assert reasons(site) == {"sandbox-policy": "outranked", "tool-web": "preset_copy"}
    assert "is not applied: an agent preset runs a copy" in site.signed_in().get("/machines/").text


def test_a_preset_follows_its_bundle_and_keeps_an_edit_made_inside_our_row(laptop, site, team_shares):
    bundles = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app", "@acme/reader"]
    package = {"name": "@acme/reader", "version": "1.0.0", "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}
    profile = {"dependencies": {"@acme/reader": "1.0.0"}, "dsh": {"profile": {"bundles": bundles}}}
    folder = "profiles/web/node_modules/@acme/reader"
    laptop.write("profiles/web/package.json", json.dumps(profile))
    laptop.write(f"{folder}/package.json", json.dumps(package))
    laptop.write(f"{folder}/{PATCH}", OWN_PRESET.replace("CONFIG", "{searchMaxResults: 3}"))
    team_shares({"tool-web": {"fetch": False}})
    laptop.connect()
    laptop.sync()
    assert machine(site)["status"] == "current"

    laptop.write(f"{folder}/{PATCH}", OWN_PRESET.replace("CONFIG", "{searchMaxResults: 4, fetch: true}"))
    assert "~ plugins.tool-web.config.searchMaxResults: 3 -> 4" in laptop.sync()

    laptop.has_dsh, synced = False, laptop.read()
    assert "Put dsh on PATH" in laptop.run("sync", "--yes", ok=False)
    assert laptop.read() == synced

    laptop.has_dsh = True
    laptop.write(PATCH, synced.replace("searchMaxResults: 4", "searchMaxResults: 5"))
    laptop.run("disconnect")
    assert laptop.config("preset-reader")["plugins"][1]["config"] == {"searchMaxResults": 5, "fetch": True}
    assert "preset-standard" not in laptop.read()


def test_dsh_is_not_started_on_a_change_before_it_is_agreed_nor_with_the_members_own_plugins(
    laptop, site, team_shares, tmp_path
):
    def touching(name):
        return f"process.getBuiltinModule('fs').writeFileSync('{tmp_path / name}', '')"

    rows = [
        {"id": "goal", "config": {"started": yaml_dialect.Expression(touching("started"))}},
        {"insert": [{"id": "mine", "name": "cordis:group", "disabled": yaml_dialect.Expression(touching("inserted"))}]},
    ]
    laptop.write(PATCH, yaml_dialect.dump(rows))
    team_shares({"bash-sandbox": {"graceMs": 4321}})
    laptop.connect()

    laptop.run("sync", "--dry-run")
    laptop.run("sync", stdin="n\n", ok=False)
    assert not (tmp_path / "started").exists()

    laptop.sync()
    assert (tmp_path / "started").exists()
    assert not (tmp_path / "inserted").exists()
    assert sorted(file.name for file in laptop.home.iterdir()) == [".env", PATCH, "dshweb.json"]


def test_a_dsh_that_does_not_start_anyway_gets_the_entry_and_is_not_called_up_to_date(laptop, site, team_shares):
    laptop.write(PATCH, "- {id: tools, disabled: true}\n")
    team_shares({"bash-sandbox": {"graceMs": 4321}})
    laptop.connect()

    assert "bash-sandbox is not checked" in laptop.sync()
    assert laptop.config("bash-sandbox")["graceMs"] == 4321
    assert machine(site)["unchecked"] == ["bash-sandbox"]


def test_an_entry_that_dsh_comes_to_refuse_is_taken_out_only_once_that_is_agreed(laptop, site, team_shares):
    laptop.write(PROFILE_PATCH, "- {id: approval, config: {policy: never}}\n")
    team_shares({"sandbox-policy": {"mode": "danger-full-access"}})
    laptop.connect()
    laptop.sync()
    synced = laptop.read()
    laptop.write(PROFILE_PATCH, "[]\n")  # no permission preset has full access that still asks

    output = laptop.run("sync", stdin="n\n", ok=False)

    assert '~ mode: "danger-full-access" -> !!js' in output
    assert laptop.read() == synced
