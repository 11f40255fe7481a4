"""`dshweb backup` and `dshweb restore`."""

import json
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from dshweb.core.vault import master_key
from tests.support.needs import eventually
from tests.support.process import Installation
from tests.support.sample import assert_whole, facts_of, fingerprints, lay, query, tables
from tests.support.site import Site

NOT_DATA = {"cache", "db_writelock", "django_migrations"}


def data_in(installation):
    stored = tables(installation)
    return {name: [list(map(comparable, row)) for row in stored[name]] for name in stored.keys() - NOT_DATA}


def with_key_of(source, installation):
    installation.folder.mkdir(exist_ok=True)
    shutil.copy(source / "master.key", installation.folder)
    return installation


def comparable(value):
    """Restoring encrypts afresh, and PostgreSQL reorders the members of a JSON object."""
    if not isinstance(value, str):
        return value
    value = re.sub(r"v1:\w{8}:[\w+/=]+", "sealed", value)
    return json.loads(value) if value.startswith('{"') else value


def test_a_backup_while_serving_is_one_moment_and_holds_no_secret(installation, sample, tavily, tmp_path):
    facts, file, done = lay(sample, installation), tmp_path / "backup", Event()
    installation.trust(tavily)
    site = Site(installation.serve().url, facts["token"])
    site.configure(baseURL=tavily.url)
    tavily.keys[tavily.add_key(facts["pooledKeys"][0])].account.limit = 10**9

    def search():
        while not done.is_set():
            assert site.search().status_code == 200

    with ThreadPoolExecutor(2) as threads:
        searchers = [threads.submit(search) for _ in range(2)]
        try:
            eventually(lambda: tavily.answered > 10)
            answered_before = tavily.answered - len(searchers)
            said = installation.run("backup", file).stdout
        finally:
            done.set()
    for searcher in searchers:
        searcher.result()

    key = master_key.read(installation.folder / "master.key")
    assert f"fingerprint {key.fingerprint}" in said
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    secrets = [
        key.secret.reveal(),
        *facts["pooledKeys"],
        *map(facts.get, ["literalKey", "token", "cookie", "totpSecret"]),
    ]
    assert [secret for secret in secrets if secret.encode() in file.read_bytes()] == []

    assert "server is running" in installation.refusal("restore", file, "--yes")
    restored = with_key_of(sample, Installation(tmp_path / "restored"))
    restored.run("restore", file)
    [(in_ledger,)] = query(restored, "SELECT sum(credits) FROM ledger_attempt")
    assert query(restored, "SELECT sum(credits) FROM team_spend") == [(in_ledger,)]
    assert in_ledger >= 6 + answered_before


def test_data_goes_from_sqlite_to_postgresql_and_back_unchanged(on_sqlite, on_postgresql, sample, tavily, tmp_path):
    facts = lay(sample, on_sqlite)
    original = data_in(on_sqlite)
    on_sqlite.run("backup", tmp_path / "first")
    with_key_of(sample, on_postgresql).run("restore", tmp_path / "first")
    on_postgresql.run("backup", tmp_path / "second")
    on_sqlite.run("restore", tmp_path / "second", "--yes")

    assert data_in(on_sqlite) == original
    assert_whole(on_postgresql, facts, tavily)
    assert_whole(on_sqlite, facts, tavily)


def test_restoring_asks_first_and_keeps_what_it_replaces(installation, sample):
    lay(sample, installation)
    installation.run("member", "add", "newcomer", "--role", "member")
    before = tables(installation)

    assert "--yes" in installation.refusal("restore", sample / "dshweb.sqlite3")
    assert tables(installation) == before

    installation.run("restore", sample / "dshweb.sqlite3", stdin="y\n")
    assert ("newcomer",) not in query(installation, "SELECT name FROM team_member")
    [kept] = installation.folder.glob("backups/before-restore-*.sqlite3")
    installation.run("restore", kept, "--yes")
    assert ("newcomer",) in query(installation, "SELECT name FROM team_member")


def test_restoring_needs_the_backups_key_and_finds_one_that_was_rotated_out(installation, sample, tavily):
    file, key = sample / "dshweb.sqlite3", installation.folder / "master.key"
    needed = f"fingerprint {master_key.read(sample / 'master.key').fingerprint}"
    assert needed in installation.refusal("restore", file)
    assert not key.exists()
    key.write_text("another key, of more than 32 characters")
    assert needed in installation.refusal("restore", file)

    with_key_of(sample, installation).run("restore", file)
    installation.run("rotate-master-key")
    installation.run("restore", file, "--yes")
    assert set(fingerprints(installation)) == {master_key.read(key).fingerprint}
    assert_whole(installation, facts_of(sample), tavily)


def test_a_file_that_is_no_whole_backup_changes_nothing(installation, sample, tmp_path):
    lay(sample, installation)
    whole, before = (sample / "dshweb.sqlite3").read_bytes(), tables(installation)
    at = whole.rindex(b"v1:") + 30
    cases = [
        (b"", "not a dshweb backup"),
        (b"<html>502</html>" * 100, "cannot be read"),
        (whole[: len(whole) // 2], "cannot be read"),
        (whole[:at] + whole[at : at + 12].swapcase() + whole[at + 12 :], "damaged"),
    ]
    for content, complaint in cases:
        (tmp_path / "file").write_bytes(content)
        assert complaint in installation.refusal("restore", tmp_path / "file", "--yes")
    assert tables(installation) == before


def test_a_ruined_database_can_be_restored_over(on_sqlite, sample):
    lay(sample, on_sqlite)
    before = data_in(on_sqlite)
    (on_sqlite.folder / "dshweb.sqlite3").write_bytes(b"ruined" * 1000)
    assert "The database cannot be used: file is not a database" in on_sqlite.refusal("serve", "--port", 0)
    on_sqlite.run("restore", sample / "dshweb.sqlite3", "--yes")
    assert data_in(on_sqlite) == before


def test_backing_up_neither_invents_data_nor_overwrites_a_file(installation, sample, tmp_path):
    file = tmp_path / "backup"
    assert "There is no dshweb data" in installation.refusal("backup", file)
    assert not file.exists()
    assert not installation.folder.exists()

    lay(sample, installation)
    file.write_text("precious")
    assert "--yes" in installation.refusal("backup", file)
    assert file.read_text() == "precious"
    assert "Choose another" in installation.refusal("backup", installation.folder / "master.key", "--yes")
