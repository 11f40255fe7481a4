"""Data from older and newer versions."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command

from dshweb.core.vault.models import SealedModel
from tests.support.sample import assert_whole, lay, query, tables

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("data-*"))


def make_older(installation):
    """Undo a migration, as if the data came from a version without it."""
    installation.manage("migrate", "outbound", "zero")
    assert "outbound_approvedorigin" not in tables(installation)


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
def test_the_data_of_each_released_version_opens_whole(installation, tavily, folder):
    facts = lay(folder, installation)
    installation.run("rotate-master-key")  # opens every secret, old revisions included
    assert_whole(installation, facts, tavily)


def test_the_sample_has_a_row_of_each_kind_that_holds_a_secret(on_sqlite, sample):
    """So the tests of rotating and restoring cover them all."""
    lay(sample, on_sqlite)
    stored = tables(on_sqlite)
    assert [
        model for model in apps.get_models() if issubclass(model, SealedModel) and not stored[model._meta.db_table]
    ] == []


def test_the_models_and_the_migrations_agree(data):
    call_command("makemigrations", check=True, dry_run=True)


def test_sqlite_is_backed_up_before_it_is_migrated(on_sqlite, sample):
    lay(sample, on_sqlite)
    make_older(on_sqlite)
    server = on_sqlite.serve()

    [kept] = on_sqlite.folder.glob("backups/before-upgrade-*")
    assert str(kept) in server.output
    assert "outbound_approvedorigin" in tables(on_sqlite)
    with closing(sqlite3.connect(kept)) as backup:
        assert backup.execute("SELECT count(*) FROM django_migrations WHERE app = 'outbound'").fetchone() == (0,)
        assert backup.execute("SELECT count(*) FROM team_member").fetchone() == (2,)

    on_sqlite.run("token", "create", "admin")
    assert list(on_sqlite.folder.glob("backups/*")) == [kept]


def test_older_data_is_backed_up_as_it_is_and_upgraded_on_restoring(installation, sample, tavily, tmp_path):
    facts = lay(sample, installation)
    make_older(installation)
    installation.run("backup", tmp_path / "backup")
    assert "outbound_approvedorigin" not in tables(installation)

    installation.run("restore", tmp_path / "backup", "--yes")
    assert "outbound_approvedorigin" in tables(installation)
    assert_whole(installation, facts, tavily)


def test_data_is_not_migrated_under_a_running_server(installation, sample):
    lay(sample, installation)
    installation.serve()
    make_older(installation)
    assert "Stop every one to upgrade it" in installation.refusal("serve", "--port", 0)


def test_data_from_a_newer_version_is_refused(installation, sample, tmp_path):
    lay(sample, installation)
    newer = "INSERT INTO django_migrations (app, name, applied) VALUES ('pools', '0099_later', '2040-01-01')"
    installation.run("backup", tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "backup", isolation_level=None)) as backup:
        backup.execute(newer)
    assert "newer version of dshweb" in installation.refusal("restore", tmp_path / "backup", "--yes")

    query(installation, newer)
    before = tables(installation)
    assert "newer version of dshweb (it has the migration pools.0099_later)" in installation.refusal(
        "serve", "--port", 0
    )
    assert tables(installation) == before
