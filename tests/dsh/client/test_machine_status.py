"""When the Machines page calls a machine up to date."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from dshweb.dsh.client.patch_rows import digest
from dshweb.team import members
from dshweb.team.models import Token
from providers.simulation import SimulatedResponse, Simulator
from tests.dsh.client.laptop import PATCH
from tests.dsh.team import NOTES, share
from tests.dsh.test_machines import report


def says_up_to_date(site):
    return "Up to date" in site.signed_in().get("/machines/").text


def test_a_machine_that_left_an_entry_out_is_not_up_to_date(laptop, site):
    share(site, required=["apiKey"], folder="team", apiKey="planted-key")
    laptop.connect()

    laptop.sync()

    assert not says_up_to_date(site)
    (machine,) = site.api("GET", "machines")
    assert (machine["behind"], machine["skipped"], machine["lags"]) == (True, ["notes"], [])
    assert machine["notApplied"] == [{"id": "notes", "reason": "needs_secret"}]

    site.switch("notes", False)
    laptop.sync()
    assert says_up_to_date(site)


@pytest.mark.parametrize(
    "newer",
    [
        {"folder": {"type": "string", "writeOnly": True}},
        {"weights": {"type": "object", "default": {"b": 5}}},
    ],
    ids=["a field became secret", "a default that comes along changed"],
)
def test_a_newer_schema_that_changes_what_is_sent_puts_a_machine_behind(laptop, site, newer):
    revision = share(site, folder="team", weights={"a": 9})["revision"]
    laptop.connect()
    laptop.sync()
    before = laptop.config("notes")

    site.api("POST", "plugins", {"name": "notes", "schema": NOTES | {"properties": NOTES["properties"] | newer}})

    assert not says_up_to_date(site)
    assert site.api("GET", "machines")[0]["lags"] == [{"id": "notes", "has": revision, "current": revision}]
    laptop.sync()
    assert laptop.config("notes") != before
    assert not site.api("GET", "machines")[0]["behind"]


def test_a_home_that_is_connected_again_as_someone_else_is_listed_once_and_as_theirs(laptop, site):
    share(site, folder="team")
    laptop.connect()
    laptop.sync()
    laptop.member = members.add("omar", "member", members.hash_password(None), by=None)
    laptop.token = laptop.new_token()

    laptop.connect()

    assert [(machine["member"], machine["behind"]) for machine in site.api("GET", "machines")] == [("omar", False)]


def test_a_copy_of_a_home_on_another_computer_takes_nobodys_place(site):
    report(site.as_new("member", "mei"), "a" * 32, name="desk")
    report(site.as_new("member", "omar"), "a" * 32, name="lap")

    assert [machine["member"] for machine in site.api("GET", "machines")] == ["mei", "omar"]


class AnotherTeam(Simulator):
    def routes(self):
        return {
            ("GET", "/gateway/harness/team"): lambda _: SimulatedResponse(
                200, {"member": "m", "tools": False, "shared": []}
            ),
            ("POST", "/gateway/harness/report"): lambda _: SimulatedResponse(200, {}),
            ("POST", "/gateway/dsh/v1/messages"): lambda _: SimulatedResponse(200, {"content": [{"content": []}]}),
        }


def test_a_home_that_moves_to_another_server_leaves_the_first(laptop, site):
    laptop.connect()
    other = AnotherTeam().start()
    try:
        laptop.connect(other.url, stdin="dshw_another")
    finally:
        other.stop()

    assert site.api("GET", "machines") == []
    assert {request.key for request in other.requests} == {"dshw_another"}


def test_an_entry_that_nobody_saw_run_is_not_called_up_to_date(laptop, site):
    revision = share(site, folder="team")["revision"]
    laptop.connect()
    laptop.sync()  # without DSH
    report(site.as_new("member", "old"), revisions={"notes": revision})  # as dshweb 0.1.0 does

    assert not says_up_to_date(site)
    listed = site.api("GET", "machines")
    assert [(machine["status"], machine["behind"], machine["unchecked"]) for machine in listed] == [
        ("unchecked", False, ["notes"])
    ] * 2


def test_a_reason_from_a_newer_dshweb_still_counts_as_not_applied(site):
    revision = share(site, folder="team")["revision"]

    report(site, revisions={"notes": revision}, skipped=["notes"], reasons={"notes": "not_invented_yet"})

    assert site.api("GET", "machines")[0]["notApplied"] == [{"id": "notes", "reason": "unstated"}]


def test_a_machine_whose_token_has_expired_is_not_up_to_date(laptop, site):
    laptop.connect()
    assert says_up_to_date(site)

    laptop.member.tokens.update(expires_at=timezone.now() - timedelta(days=1))

    assert not says_up_to_date(site)


def test_rows_as_the_first_release_marked_them_are_updated_and_taken_out(laptop, site):
    laptop.connect()
    connected = laptop.read()
    weights = {"a": 9, "b": 2, "c": 3}
    mark = digest({"id": "notes", "config": {"weights": weights, "folder": "old"}})
    row = f"- id: notes # dshweb {mark} fills weights.{digest(weights)} sets folder,weights.a\n"
    config = "  config: {weights: {a: 9, b: 2, c: 3}, folder: old, added: mine}\n"
    laptop.write(PATCH, connected + row + config)
    share(site, folder="new")

    laptop.sync()
    assert laptop.config("notes") == {"added": "mine", "folder": "new"}

    laptop.run("disconnect")
    assert laptop.read() == "- id: notes\n  config:\n    added: mine\n"


def test_the_upgrade_keeps_only_the_latest_listing_of_a_home(site):
    for name in "mei", "omar":
        site.as_new("member", name)
    mei, omar = (Token.objects.get(member__name=name).pk for name in ("mei", "omar"))
    released, newest = [("machines", "0001_initial")], MigrationExecutor(connection).loader.graph.leaf_nodes()
    try:
        machines = MigrationExecutor(connection).migrate(released).apps.get_model("machines", "Machine").objects
        for hours, token, uid in (2, mei, "a" * 32), (1, omar, "a" * 32), (3, mei, "b" * 32):
            machines.create(token_id=token, uid=uid, name=uid[0], reported_at=timezone.now() - timedelta(hours=hours))
    finally:
        MigrationExecutor(connection).migrate(newest)

    assert [(machine["member"], machine["name"]) for machine in site.api("GET", "machines")] == [
        ("mei", "b"),
        ("omar", "a"),
    ]
