"""Which secrets a restore or an API `set` carries over, and what it may not touch."""

import pytest

from dshweb.entries import drafts
from dshweb.entries.loading import get_snapshot
from dshweb.schemaforms.documents import ConfigOp, InvalidConfigError
from tests.schemaforms import bench

TEXT = {"type": "string"}


def group(*texts, **fields):
    return {"type": "object", "properties": dict.fromkeys(texts, TEXT) | fields}


def branch(tag, *texts):
    return group(*texts, type={"const": tag}) | {"additionalProperties": False, "required": ["type"]}


SCHEMA = group(
    "token",
    servers={"type": "array", "items": group("name", "url", "kind", "apiKey")},
    proxy=group("host", "password", "token") | {"required": ["host"]},
    login={"oneOf": [branch("none"), branch("bearer", "token", "secret")]},
    peers={"type": "object", "additionalProperties": group("url", "token")},
    db=group("host", login=group("password")),
    rows={"type": "array", "items": group("note", id=TEXT | {"readOnly": True})},
)
BEARER = {"type": "bearer", "token": "hush-1", "secret": "hush-2"}


@pytest.fixture
def restored(site):
    """Saves each config in turn, restores revisions, and gives the result with what its last step shows as cleared."""

    def run(configs, *revisions):
        site.api("POST", "plugins", {"name": "kept", "schema": SCHEMA})
        site.api("POST", "entries", {"id": "kept", "plugin": "kept"})
        for config in configs:
            site.configure("kept", **config)
        for revision in revisions:
            body = {"revision": revision, "expectedRevision": site.entry("kept")["revision"]}
            site.api("POST", "entries/kept/restore", body)
        changes = site.api("GET", "entries/kept/history")[0]["changes"]
        assert "hush" not in str(changes)
        return get_snapshot("kept").user, [change["path"] for change in changes if change["after"] == "cleared"]

    return run


def after(user, *ops):
    return drafts.make_draft(bench.entry_of(bench.plugin_of(SCHEMA), user=user), ops).user


@pytest.mark.parametrize("field", ["name", "url", "kind"])
def test_a_restore_gives_no_item_anothers_key(restored, field):
    configs = [{"servers": [{field: age, "apiKey": f"hush-{age}"}]} for age in ("old", "new")]

    assert restored(configs, 2) == ({"servers": [{field: "old"}]}, [["servers", 0, "apiKey"]])


def test_a_restore_never_pairs_by_position(restored):
    configs = [{"servers": [{"port": port, "apiKey": f"hush-{port}"}]} for port in (1, 2)]

    assert restored(configs, 2)[0] == {"servers": [{"port": 1}]}


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ({"name": "b", "kind": "ws"}, {"name": "z", "kind": "ws"}, False),
        ({"id": 1, "name": "b"}, {"id": 2, "name": "b"}, False),
        ({"url": "b", "kind": "ws"}, {"url": "z", "kind": "ws"}, False),
        ({"name": "b", "kind": "ws"}, {"name": "b", "kind": "http"}, True),
        ({"url": "b", "kind": "ws"}, {"url": "b", "kind": "http"}, True),
        ({"port": 1}, {"port": 2}, True),
    ],
)
def test_a_set_keeps_a_key_only_for_the_same_item(old, new, kept):
    user = after({"servers": [old | {"apiKey": "hush"}]}, ConfigOp("set", ("servers",), [new]))

    assert ("apiKey" in user["servers"][0]) is kept


@pytest.mark.parametrize(
    ("later", "cleared"),
    [
        ({"proxy": {"host": "h", "password": "hush", "token": "hush"}}, [["proxy", "password"], ["proxy", "token"]]),
        ({"login": BEARER}, [["login", "secret"], ["login", "token"]]),
        ({"peers": {"later": {"url": "u", "token": "hush"}}}, [["peers", "later", "token"]]),
        ({"servers": [{"name": "a", "apiKey": "hush"}]}, [["servers", 0, "apiKey"]]),
    ],
)
def test_a_restore_clears_a_secret_that_has_no_place_and_says_so(restored, later, cleared):
    first = {"login": {"type": "none"}}

    user, shown = restored([first, later | {"token": "hush-stays"}], 2)

    assert (user, sorted(shown)) == (first | {"token": "hush-stays"}, cleared)


def test_restoring_forward_again_brings_no_secret_back(restored):
    assert restored([{"servers": [{"name": "a", "apiKey": "hush"}]}], 1, 2)[0] == {"servers": [{"name": "a"}]}


@pytest.mark.parametrize(
    ("name", "old", "sent", "stored"),
    [
        ("login", BEARER, {"type": "none"}, {"type": "none"}),
        ("login", BEARER, {"type": "bearer"}, BEARER),
        ("db", {"host": "h", "login": {"password": "p"}}, {"host": "i"}, {"host": "i", "login": {"password": "p"}}),
        ("peers", {"gone": {"token": "hush"}}, {}, {}),
    ],
)
def test_a_set_keeps_the_secrets_that_still_have_a_place(name, old, sent, stored):
    assert after({name: old}, ConfigOp("set", (name,), sent)) == {name: stored}


ROWS = [{"id": "1", "note": "a"}, {"id": "2"}]


@pytest.mark.parametrize(
    "op",
    [
        ConfigOp("set", ("rows", 0, "id"), "2"),
        ConfigOp("unset", ("rows", 0, "id")),
        ConfigOp("set", ("rows", 0), {"note": "a"}),
        ConfigOp("set", ("rows",), [{"id": "2"}, {"id": "2"}]),
    ],
)
def test_a_read_only_value_in_a_list_cannot_change(op):
    with pytest.raises(InvalidConfigError) as refusal:
        after({"rows": ROWS}, op)

    assert refusal.value.problems == {("rows", 0, "id"): "This is read-only."}


@pytest.mark.parametrize(
    "op",
    [
        ConfigOp("set", ("rows", 0, "note"), "b"),
        ConfigOp("unset", ("rows", 0)),
        ConfigOp("set", ("rows",), [*ROWS[::-1], {}]),
    ],
)
def test_its_item_can_be_edited_moved_and_removed(op):
    assert after({"rows": ROWS}, op) != {"rows": ROWS}
