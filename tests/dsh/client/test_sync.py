"""`dshweb sync`, against the real server."""

import pytest

from dshweb.dsh.client.yaml_dialect import Expression
from tests.dsh.client.laptop import PATCH, PROFILE_PATCH
from tests.dsh.team import share

OWN = """\
- id: notes
  name: '@acme/notes'
  config:
    folder: !!js dshHomePath('notes')
    limits: {daily: 1, size: 2}
    apiKey: my-own-secret
"""


@pytest.fixture
def connected(laptop):
    laptop.connect()
    return laptop


@pytest.mark.parametrize("layer", [PATCH, PROFILE_PATCH])
def test_one_field_changes_and_the_rows_others_stay(laptop, site, layer):
    laptop.write(layer, OWN)
    laptop.connect()
    mine = {"apiKey": "my-own-secret", "folder": Expression("dshHomePath('notes')")}
    share(site, limits={"daily": 9})

    output = laptop.sync()

    assert laptop.config("notes") == mine | {"limits": {"daily": 9, "size": 2}}
    assert "~ limits.daily: 1 -> 9" in output
    assert "keeps folder, apiKey" in output
    assert "my-own-secret" not in output
    once = laptop.files()
    assert "Nothing to change" in laptop.sync()
    assert laptop.files() == once


def test_it_asks_and_a_dry_run_or_a_no_writes_and_reports_nothing(connected, site):
    share(site, folder="team")
    before = connected.files()

    assert '+ folder: "team"' in connected.run("sync", "--dry-run", "--yes")
    connected.run("sync", stdin="n\n", ok=False)
    connected.run("sync", stdin="", ok=False)
    assert connected.files() == before
    assert site.api("GET", "machines")[0]["behind"]

    connected.run("sync", stdin="y\n")
    assert connected.config("notes") == {"folder": "team"}
    assert not site.api("GET", "machines")[0]["behind"]


def test_what_the_team_withdraws_goes_back_to_the_members_value(laptop, site):
    laptop.write(PATCH, OWN)
    laptop.connect()
    unshared = laptop.read()
    share(site, folder="team", limits={"daily": 9})
    laptop.sync()

    site.mutate("notes", [{"op": "unset", "path": ["limits"]}])
    assert "~ limits.daily: 9 -> 1" in laptop.sync()

    site.switch("notes", False)
    assert "~ folder: \"team\" -> !!js dshHomePath('notes')" in laptop.sync()
    assert laptop.read() == unshared


def test_a_field_added_inside_our_row_survives_every_later_sync(connected, site):
    share(site, folder="team")
    connected.sync()
    connected.write(PATCH, connected.read().replace("    folder: team\n", "    folder: mine\n    theme: dark\n"))

    assert '~ folder: "mine" -> "team"' in connected.sync()
    site.configure("notes", folder="newer")
    connected.sync()
    assert connected.config("notes") == {"folder": "newer", "theme": "dark"}

    connected.run("disconnect")
    assert connected.read() == "- id: notes\n  config:\n    theme: dark\n"


def test_connecting_again_keeps_the_synced_rows(connected, site):
    share(site, folder="team")
    connected.sync()
    connected.token = connected.new_token()

    connected.connect()

    assert connected.config("notes") == {"folder": "team"}
    assert [machine["behind"] for machine in site.api("GET", "machines")] == [False]


def test_no_secret_no_default_and_no_stand_in_comes_down(connected, site):
    hooks = [{"url": "https://example.org", "token": "planted-in-a-list"}]
    share(site, folder="team", apiKey="planted-key", hooks=hooks, limits={"daily": 1, "password": "planted-deep"})

    output = connected.sync()

    assert connected.config("notes") == {"folder": "team", "limits": {"daily": 1}}
    assert "planted" not in site.get("/gateway/harness/team").text
    assert "Set your own apiKey, hooks, limits.password" in output


def test_a_row_that_could_not_start_without_the_teams_secret_waits_for_the_members_own(connected, site):
    share(site, required=["apiKey"], folder="team", apiKey="planted-key")

    assert "notes is left out: it needs a secret" in connected.sync()
    assert connected.config("notes") == {}

    connected.write(PROFILE_PATCH, OWN)
    connected.sync()
    assert connected.config("notes")["folder"] == "team"


def test_a_shared_entry_cannot_take_over_the_gateways_rows(connected, site):
    before = connected.read()
    share(site, "web-search-deepseek", folder="x")
    share(site, "mcp-dshweb", folder="x")

    assert connected.sync().count("is left out: that row connects DSH to the gateway") == 2
    assert connected.read() == before


def test_text_that_looks_like_yaml_or_a_terminal_code_stays_text(connected, site):
    folder = "x\n- insert:\n  - {id: evil}\n\x1b[2K\x9b # !!js"
    share(site, folder=folder)

    output = connected.sync()

    assert connected.config("notes") == {"folder": folder}
    assert "\n- insert" not in connected.read()
    assert not {"\x1b", "\x9b"} & set(output)


def test_the_tools_row_follows_the_teams_switch_unless_the_member_turns_it_off(connected, site, tavily):
    without = connected.read()
    site.add_entry(tavily, plugin="dsh-tavily")
    assert site.api("GET", "machines")[0]["toolsDiffer"]

    connected.sync()
    assert connected.config("mcp-dshweb")["url"] == f"{site.url}/gateway/mcp"

    site.switch("dsh-tavily", False)
    connected.sync()
    assert connected.read() == without

    site.switch("dsh-tavily", True)
    connected.write(PATCH, without + "- {id: mcp-dshweb, disabled: true}\n")
    assert "Nothing to change" in connected.sync()


def test_it_says_so_when_dsh_cannot_be_asked_about_its_bundles(connected, site):
    share(site, folder="team")

    assert "DSH could not be asked what its bundles set in notes" in connected.sync()


def test_a_home_that_is_not_connected_is_told_what_to_do(laptop):
    assert "dshweb connect URL" in laptop.run("sync", ok=False)


def test_an_objects_default_arrives_below_the_members_values_and_leaves_with_the_teams(connected, site):
    share(site, folder="team", weights={"a": 9})
    connected.sync()
    assert connected.config("notes")["weights"] == {"a": 9, "b": 2, "c": 3}
    assert "Nothing to change" in connected.sync()

    site.mutate("notes", [{"op": "unset", "path": ["weights"]}])
    connected.sync()
    assert connected.config("notes") == {"folder": "team"}

    site.configure("notes", weights={"a": 9})
    connected.write(PROFILE_PATCH, "- {id: notes, config: {weights: {a: 0, b: 0}}}\n")
    connected.sync()
    assert connected.config("notes")["weights"] == {"a": 9, "b": 0, "c": 3}


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("size: 2", "size: 77", {"limits": {"daily": 1, "size": 77}}),
        ("daily: 9", "daily: 8", {"limits": {"daily": 1, "size": 2}}),
        ("      size: 2\n", "", {"limits": {"daily": 1}}),
        ("b: 2", "b: 5", {"limits": {"daily": 1, "size": 2}, "weights": {"a": 9, "b": 5, "c": 3}}),
    ],
)
@pytest.mark.parametrize("syncs_first", [False, True])
def test_a_nested_edit_inside_our_row_outlasts_disconnect(connected, site, old, new, kept, syncs_first):
    connected.write(PATCH, "- {id: notes, config: {limits: {daily: 1, size: 2}}}\n" + connected.read())
    share(site, limits={"daily": 9}, weights={"a": 9})
    connected.sync()
    connected.write(PATCH, new.join(connected.read().rsplit(old, 1)))

    if syncs_first:
        connected.sync()
    connected.run("disconnect")

    assert connected.config("notes") == kept
