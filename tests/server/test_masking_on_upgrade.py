"""Data from 0.1.0 may have keys in its labels and its audit log."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from dshweb.core.vault import master_key
from tests.support.sample import RELEASED, assert_whole, facts_of, lay, query, tables

STORED = "3f1e77aa90b1c2d3"  # it has no prefix, so only decrypting the pool shows it to be a key
UNSTORED = "tvly-dev-Qq1Ww2Ee3Rr4Tt5Yy6Uu7Ii8"


@pytest.fixture
def leaky(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "leaky")
    key, token = master_key.read(folder / "master.key"), facts_of(folder)["token"]
    with closing(sqlite3.connect(folder / "dshweb.sqlite3", isolation_level=None)) as data:
        data.execute("UPDATE pools_key SET sealed = ? WHERE id = 2", [key.seal(STORED, "pool/1/key/2")])
        data.execute("UPDATE pools_key SET label = ? WHERE id = 1", [f"new: {STORED}"])
        data.execute("UPDATE team_token SET name = ? WHERE id = 1", [UNSTORED])
        data.execute("UPDATE team_token SET name = 'tvly-prod' WHERE id = 2")
        data.execute("UPDATE team_auditevent SET target = ?, detail = ? WHERE id = 3", [token, f"{STORED} (search)"])
        data.execute("UPDATE dashboard_incident SET facts = json_set(facts, '$.label', ?)", [UNSTORED])
    return folder


def assert_masked(installation):
    stored = repr(tables(installation))
    assert [secret for secret in (STORED, UNSTORED, facts_of(RELEASED)["token"]) if secret in stored] == []
    assert query(installation, "SELECT label FROM pools_key ORDER BY id LIMIT 2") == [("new: …c2d3",), ("spare",)]
    assert query(installation, "SELECT name FROM team_token ORDER BY id") == [("tvly-dev-…7Ii8",), ("tvly-prod",)]
    [(facts,)] = query(installation, "SELECT CAST(facts AS text) FROM dashboard_incident ORDER BY id LIMIT 1")
    assert json.loads(facts).items() >= {"label": "tvly-dev-…7Ii8", "member": "成员甲", "limit": 6}.items()


def test_upgrading_masks_them(installation, leaky, tavily):
    facts = lay(leaky, installation)

    installation.run("member", "add", "newcomer", "--role", "member")  # a server would also refresh the incident

    assert_masked(installation)
    assert_whole(installation, facts, tavily)


def test_restoring_masks_them_in_a_backup_under_a_retired_master_key(installation, leaky):
    lay(RELEASED, installation)
    installation.run("rotate-master-key")

    installation.run("restore", leaky / "dshweb.sqlite3", "--yes")

    assert_masked(installation)


def test_names_that_must_differ_still_do_and_no_key_lingers_in_the_file(on_sqlite, leaky):
    lay(leaky, on_sqlite)
    query(on_sqlite, f"UPDATE machines_machine SET name = '{UNSTORED}'")
    query(on_sqlite, f"UPDATE dashboard_webhook SET name = '{UNSTORED}'")
    twin = f"SELECT 9, 'unreadable', '{UNSTORED.replace('Q', 'Z')}', format, language, signed, error"
    columns = "id, sealed, name, format, language, signed, error"
    query(on_sqlite, f"INSERT INTO dashboard_webhook ({columns}) {twin} FROM dashboard_webhook")

    on_sqlite.serve().stop()

    assert len({name for (name,) in query(on_sqlite, "SELECT name FROM dashboard_webhook") if "…7Ii8" in name}) == 2
    files = b"".join(file.read_bytes() for file in on_sqlite.folder.glob("dshweb.sqlite3*"))
    assert [secret for secret in (STORED, UNSTORED[12:]) if secret.encode() in files] == []
