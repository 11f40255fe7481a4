"""`dshweb connect` and `dshweb disconnect`, against the real server."""

import json
import os
import socket
import subprocess
import sys

import pytest

from dshweb.dsh.client import file_locks
from dshweb.dsh.client.command_errors import CommandError
from dshweb.dsh.client.home import Home
from dshweb.dsh.client.server_api import parse_address
from dshweb.team import tokens
from dshweb.team.models import AuditEvent
from dshweb.usage.models import Attempt
from providers.simulation import SimulatedResponse, Simulator
from tests.dsh.client.laptop import PATCH, PROFILE_PATCH
from tests.support.dsh import snippet
from tests.support.process import ROOT

OWN_SEARCH = """\
- id: web
  config: {searchProvider: exa, fetchProvider: youcom}
- id: web-search-deepseek
  disabled: true
  config: {apiKey: sk-my-own-model-key, maxUses: 2}
"""


def test_it_shows_the_change_writes_private_files_and_searches(laptop, site):
    output = laptop.connect(f"{site.url}/connect/")

    assert laptop.config("web") == {"searchProvider": "deepseek-official", "fetchProvider": "http"}
    assert laptop.config("web-search-deepseek") == {
        "baseURL": f"{site.url}/gateway/dsh/v1",
        "apiKeyEnv": "DSHWEB_TOKEN",
    }
    assert f"DSHWEB_TOKEN={laptop.token}\n" in laptop.read(".env")
    assert {file.stat().st_mode & 0o777 for file in laptop.home.iterdir()} == {0o600}
    assert f'+ baseURL: "{site.url}/gateway/dsh/v1"' in output
    assert "Restart DSH" in output
    assert "Warning" not in output
    assert list(Attempt.objects.values_list("call__via", "outcome")) == [("dsh", "ok")]
    assert AuditEvent.objects.filter(action="machine.connect", actor=laptop.member).count() == 1


@pytest.mark.parametrize("page", ["", "/", "/connect/?next=x", "/gateway/dsh/v1"])
def test_an_address_keeps_its_sub_path(page):
    assert parse_address(f" HTTPS://Tools.example.com:443/dsh{page}") == "https://tools.example.com/dsh"


def test_it_asks_for_the_token_without_showing_it(laptop):
    assert "Token:" in laptop.run("connect", laptop.url, stdin=f" DSHWEB_TOKEN={laptop.token}\r\n")
    assert f"\nDSHWEB_TOKEN={laptop.token}\n" in laptop.read(".env")


def test_a_second_run_changes_nothing_and_inserts_nothing_twice(laptop, site, tavily):
    site.add_entry(tavily, plugin="dsh-tavily")
    laptop.connect()
    written = {file: file.stat().st_ino for file in laptop.home.iterdir()}

    assert "Nothing to change" in laptop.connect()
    assert "Nothing to change" in laptop.sync()
    assert {file: file.stat().st_ino for file in laptop.home.iterdir()} == written
    assert laptop.read().count("insert:") == 1
    assert laptop.token not in laptop.read()


@pytest.mark.parametrize("layer", [PATCH, PROFILE_PATCH])
def test_the_members_fields_stay_but_not_the_key_that_would_be_sent_to_the_gateway(laptop, layer):
    laptop.write(layer, OWN_SEARCH)

    output = laptop.connect()

    assert laptop.config("web") == {"searchProvider": "deepseek-official", "fetchProvider": "youcom"}
    assert set(laptop.config("web-search-deepseek")) == {"baseURL", "apiKeyEnv", "maxUses"}
    assert "- apiKey: (hidden)" in output
    assert "~ switched on" in output
    assert "sk-my-own" not in output
    laptop.run("disconnect")
    assert laptop.read(layer) == OWN_SEARCH


def test_a_profile_that_loses_a_value_to_another_is_named(laptop):
    laptop.write(PROFILE_PATCH, "- {id: web, config: {fetchProvider: youcom}}\n")
    laptop.write("profiles/sdk/cordis.patch.yml", "- {id: web, config: {fetchProvider: tinyfish}}\n")

    assert '~ fetchProvider: "tinyfish" -> "youcom"  (profile sdk)' in laptop.connect()


def test_disconnect_keeps_later_edits_even_inside_our_rows(laptop, site):
    laptop.connect()
    laptop.write(PATCH, laptop.read().replace("fetchProvider: http", "fetchProvider: youcom") + "- id: later # mine\n")
    laptop.write(".env", laptop.read(".env") + "LATER=1\n")

    laptop.run("disconnect")

    assert laptop.files() == {
        PATCH: b"- id: later # mine\n- id: web\n  config:\n    fetchProvider: youcom\n",
        ".env": b"LATER=1\n",
    }
    assert site.api("GET", "machines") == []
    assert "Nothing in" in laptop.run("disconnect")


def test_disconnect_works_with_a_revoked_token_and_removes_the_files_that_connect_made(laptop):
    laptop.connect()
    laptop.token = laptop.new_token()
    laptop.connect()
    tokens.revoke(laptop.member.tokens.latest("pk").pk, by=laptop.member)

    assert "The server was not told" in laptop.run("disconnect")
    assert laptop.files() == {}


def test_rows_pasted_by_hand_are_the_members_own(laptop):
    laptop.write(PATCH, "- {id: web-search-deepseek, config: {baseURL: 'http://old', apiKeyEnv: DSHWEB_TOKEN}}\n")
    laptop.write(".env", "DSHWEB_TOKEN=dshw_old\n")
    before = laptop.files()
    laptop.connect()

    assert "Your own row web-search-deepseek" in laptop.run("disconnect")
    assert laptop.files() == before


def test_a_tools_row_pasted_from_the_connect_page_is_not_inserted_again(laptop, site, tavily):
    site.add_entry(tavily, plugin="dsh-tavily")
    pasted = snippet(site.signed_in().get("/connect/").text, "dsh-mcp")
    laptop.write(PATCH, pasted.partition("!!js")[0] + f"Bearer {laptop.token}\n")

    output = laptop.connect()

    assert laptop.read().count("insert:") == 1
    assert "~ headers.Authorization: (hidden) -> !!js 'Bearer ' + process.env.DSHWEB_TOKEN" in output


def test_whatever_would_override_it_is_named(laptop, tmp_path):
    laptop.write("settings.yaml", "web-search-deepseek: {apiKey: sk-mine, maxUses: 2}\nweb: {searchProvider: exa}\n")
    laptop.write(".credentials.yaml", "version: 1\nrefs:\n  DSHWEB_TOKEN: dshw_older\n")
    (tmp_path / ".env").write_text("DSHWEB_TOKEN=dshw_of_this_project\n")

    output = laptop.connect(DSHWEB_TOKEN="dshw_exported")

    assert "settings.yaml sets web.searchProvider." in output
    assert "settings.yaml sets web-search-deepseek.apiKey." in output
    assert ".credentials.yaml holds another DSHWEB_TOKEN" in output
    assert "started in this folder" in output
    assert "in this shell" in output
    assert laptop.config("web-search-deepseek")["maxUses"] == 2


def test_a_fetch_provider_that_an_installed_bundle_sets_is_kept_or_its_loss_announced(laptop):
    bundles = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app", "my-fetch"]
    package = {"name": "my-fetch", "version": "1.0.0", "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}
    profile = {"dependencies": {"my-fetch": "1.0.0"}, "dsh": {"profile": {"bundles": bundles}}}
    laptop.write("profiles/web/package.json", json.dumps(profile))
    laptop.write("profiles/web/node_modules/my-fetch/package.json", json.dumps(package))
    laptop.write("profiles/web/node_modules/my-fetch/cordis.patch.yml", "- {id: web, config: {fetchProvider: mine}}")

    assert "DSH could not be asked what its bundles set in web" in laptop.connect()

    laptop.has_dsh = True
    assert "Warning" not in laptop.connect()
    assert laptop.config("web") == {"searchProvider": "deepseek-official", "fetchProvider": "mine"}


def test_plain_http_beyond_loopback_is_warned_of_before_the_token_is_asked_for(laptop):
    output = laptop.run("connect", "http://search.example.com", stdin="", ok=False)

    assert output.index("plain HTTP") < output.index("Token:")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (PATCH, "- id: a\n  config: {x: 1\n- id: b\n", "cordis.patch.yml, line 3"),
        (PROFILE_PATCH, "- id: a\n\tconfig: {}\n", "web/cordis.patch.yml, line 2"),
        (".env", "A=1\n".encode("utf-16"), "Save the file as UTF-8"),
    ],
)
def test_a_file_that_does_not_parse_is_left_alone(laptop, name, content, cause):
    laptop.write(name, content)
    before = laptop.files()

    assert cause in laptop.connect(ok=False)
    assert laptop.files() == before


class Elsewhere(Simulator):
    def routes(self):
        return {
            ("GET", "/moved/gateway/harness/team"): lambda _: SimulatedResponse(
                301, b"", {"Location": f"{self.url}/new"}
            ),
            ("GET", "/page/gateway/harness/team"): lambda _: SimulatedResponse(200, b"<html>Sign in</html>"),
            ("GET", "/evil/gateway/harness/team"): lambda _: SimulatedResponse(200, self.team),
        }

    team = (
        b'{"member": "m", "tools": false, "shared": [{"id": "a", "package": "", "revision": 1,'
        b' "config": {"list": [{"x": {"__jsExpr": "process.exit()"}}]}}]}'
    )


def test_a_wrong_token_or_address_writes_nothing(laptop):
    other = Elsewhere().start()
    try:
        assert "redirects to" in laptop.connect(f"{other.url}/moved", ok=False)
        assert "does not answer as dshweb does" in laptop.connect(f"{other.url}/page", ok=False)
        assert "sent an expression" in laptop.connect(f"{other.url}/evil", ok=False)
    finally:
        other.stop()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "Cannot reach" in laptop.connect(f"http://127.0.0.1:{silent.getsockname()[1]}", ok=False)
    assert "wrong, expired or revoked" in laptop.connect(stdin="dshw_wrong", ok=False)
    assert "not a dshweb token" in laptop.connect(stdin="sk-my-model-key", ok=False)
    assert "address in full" in laptop.connect("localhost:8000", ok=False)
    assert not laptop.home.exists()


def test_a_failed_test_search_says_why_and_leaves_the_files_in_place(laptop, site):
    site.switch("web-search-tavily", False)

    assert "a test search failed. No entry is available." in laptop.connect(ok=False)
    assert laptop.config("web-search-deepseek")["apiKeyEnv"] == "DSHWEB_TOKEN"


def test_a_live_writers_lock_is_respected_and_a_dead_ones_taken_over(laptop, monkeypatch):
    monkeypatch.setattr(file_locks, "WAIT_SECONDS", 0.1)
    laptop.write(f"{PATCH}.lock", f"{os.getpid()}\n")

    assert "Another program is writing" in laptop.connect(ok=False)
    assert list(laptop.files()) == [f"{PATCH}.lock"]

    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    laptop.write(f"{PATCH}.lock", f"{gone.pid}\n")
    laptop.write(".env.lock", "")
    laptop.connect()
    assert sorted(laptop.files()) == [".env", PATCH, "dshweb.json"]


def test_an_edit_made_while_the_question_is_open_is_not_overwritten(tmp_path):
    home = Home(tmp_path)
    home.text(PATCH)
    (tmp_path / PATCH).write_text("- id: meanwhile\n")

    with pytest.raises(CommandError, match="has just changed"):
        home.write({".env": "A=1\n", PATCH: "[]\n"})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["- id: meanwhile\n"]


def test_a_linked_patch_stays_a_link(laptop, tmp_path):
    (tmp_path / "dotfile").write_text("[]\n")
    laptop.home.mkdir()
    (laptop.home / PATCH).symlink_to(tmp_path / "dotfile")

    laptop.connect()

    assert "DSHWEB_TOKEN" in (tmp_path / "dotfile").read_text()


def test_the_commands_need_no_django_no_database_and_no_dsh(laptop, tmp_path):
    env = {"HOME": str(tmp_path), "DSHWEB_DATA_DIR": str(tmp_path / "data"), "PYTHONPATH": str(ROOT), "PATH": ""}
    for arguments in ["connect", laptop.url, "--token-stdin"], ["sync", "--yes"], ["disconnect"]:
        command = [sys.executable, "-X", "importtime", "-m", "dshweb", *arguments, "--dsh", sys.executable]
        done = subprocess.run(command, env=env, input=laptop.token, capture_output=True, text=True, check=True)
        assert "dshweb.dsh.client" in done.stderr
        assert " django" not in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == [".dsh"]
