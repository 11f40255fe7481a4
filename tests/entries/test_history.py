"""Revisions, restoring one, and writing back through the API what was read without its secrets."""

import pytest

from dshweb.entries.loading import get_snapshot
from tests.schemaforms.samples import ROUTER, SERVERS


@pytest.fixture
def router(site):
    site.api("POST", "plugins", {"name": "router", "schema": ROUTER})
    site.api("POST", "entries", {"id": "router", "plugin": "router"})
    return site


def restore(site, revision, seen, row_id="router"):
    return site.post(f"/api/v1/entries/{row_id}/restore", json={"revision": revision, "expectedRevision": seen})


def test_each_revision_has_its_author_and_its_changes(router):
    router.configure("router", servers=SERVERS, retries=2)
    router.as_new("editor", "eve").configure(
        "router", servers=[SERVERS[0] | {"port": 81, "apiKey": "hush-3"}, SERVERS[1]]
    )

    last, first, created = router.api("GET", "entries/router/history")

    assert (last["author"], first["author"], created["action"]) == ("eve", "admin", "create")
    assert last["changes"] == [
        {"path": ["servers", 0, "port"], "before": "80", "after": "81", "secret": False},
        {"path": ["servers", 0, "apiKey"], "before": "", "after": "changed", "secret": True},
    ]
    assert first["changes"][1]["before"] == "not set"
    assert "hush" not in str(first) + router.signed_in().get("/entries/router/history/").text


def test_a_restore_is_a_new_fenced_write_with_todays_secrets(router):
    router.configure("router", retries=1, password="hush-old", servers=SERVERS)
    router.mutate("router", [{"op": "unset", "path": ["password"]}, {"op": "unset", "path": ["servers", 0]}])
    router.configure("router", retries=9, headers={"Token": "hush-new", "Accept": "*/*"})

    assert restore(router, 2, seen=3).status_code == 409
    assert restore(router, 2, seen=4).json()["revision"] == 5

    servers = [{"name": "alpha", "port": 80}, SERVERS[1]]
    assert get_snapshot("router").user == {"retries": 1, "servers": servers, "headers": {"Token": "hush-new"}}


def test_a_restore_that_todays_schema_refuses_writes_nothing(router):
    router.configure("router", retries=9)
    router.configure("router", retries=1)
    router.api("POST", "plugins", {"name": "router", "schema": {"properties": {"retries": {"maximum": 3}}}})

    assert restore(router, 2, seen=3).json()["error"]["fields"] == {"retries": "Must be at most 3."}
    assert router.entry("router")["revision"] == 3


def test_a_restore_leaves_the_switch_alone(site, tavily):
    site.add_entry(tavily, plugin="dsh-tavily", enabled=False)
    site.switch("dsh-tavily", True)

    assert restore(site, 1, seen=2, row_id="dsh-tavily").json()["enabled"] is True


def test_the_history_of_a_deleted_entry_is_out_of_reach(router):
    router.configure("router", note="before")
    router.api("DELETE", "entries/router", {"expectedRevision": 2})
    router.api("POST", "entries", {"id": "router", "plugin": "router"})

    assert [step["revision"] for step in router.api("GET", "entries/router/history")] == [4]
    assert restore(router, 2, seen=4).status_code == 404


@pytest.mark.parametrize(
    ("sent", "keys"),
    [
        ([{"name": "beta"}, {"name": "alpha", "port": 80}], ["hush-2", "hush-1"]),
        ([{"name": "beta", "port": 1}, {"name": "alpha", "port": 2}], ["hush-2", "hush-1"]),
        ([{"name": "new"}, {"name": "beta", "apiKey": ""}, {"name": "newer"}], [None, "hush-2", None]),
        ([{"name": "renamed", "port": 80}, {"name": "beta", "apiKey": "hush-4"}], [None, "hush-4"]),
    ],
)
def test_a_list_that_is_written_back_keeps_each_items_own_secret(router, sent, keys):
    router.configure("router", servers=SERVERS)

    router.configure("router", servers=sent)

    assert [server.get("apiKey") for server in get_snapshot("router").user["servers"]] == keys


def test_an_operation_inside_an_inherited_list_changes_only_its_place(router):
    router.api("POST", "entries", {"id": "based", "plugin": "router", "base": {"servers": SERVERS}})

    router.mutate("based", [{"op": "set", "path": ["servers", 1, "port"], "value": 5}])

    assert get_snapshot("based").value["servers"] == [SERVERS[0], SERVERS[1] | {"port": 5}]
