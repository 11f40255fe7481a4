"""The master key through the real command: starting with the wrong one, and moving to a new one."""

import re
import shutil
import stat
import subprocess

from dshweb.core.vault import master_key
from tests.support.sample import assert_whole, fingerprints, lay, query, tables

NEW_KEY = "a new master key, of more than 32 characters"


def fingerprint_of(path):
    return master_key.read(path).fingerprint


def test_the_first_start_makes_a_private_key_and_says_to_keep_it(installation):
    output = installation.serve().output
    key = installation.folder / "master.key"
    assert f"Keep a copy of the master key (fingerprint {fingerprint_of(key)}, in {key})" in output
    assert key.read_text().strip() not in output
    assert [stat.S_IMODE(path.stat().st_mode) for path in (installation.folder, key)] == [0o700, 0o600]


def test_a_wrong_or_missing_key_stops_the_start_and_changes_nothing(installation, sample):
    lay(sample, installation)
    key, before = installation.folder / "master.key", tables(installation)
    needed = f"Put the key with fingerprint {fingerprint_of(key)}"

    key.unlink()
    output = installation.refusal("serve", "--port", 0)
    assert "The master key is missing" in output
    assert needed in output
    assert not key.exists()

    installation.env["DSHWEB_MASTER_KEY"] = NEW_KEY
    output = installation.refusal("serve", "--port", 0)
    assert re.search(r"key in DSHWEB_MASTER_KEY \(fingerprint \w{8}\) is not the one for this data", output)
    assert needed in output
    assert NEW_KEY not in output
    assert tables(installation) == before


def test_an_interrupted_rotation_is_run_again_and_the_old_key_dropped(installation, sample, tavily):
    facts = lay(sample, installation)
    key = installation.folder / "master.key"
    old, before = fingerprint_of(key), fingerprints(installation)
    _add_revisions(installation, 4000)

    command = [*installation.command, "rotate-master-key"]
    with subprocess.Popen(command, env=installation.env, stdout=subprocess.PIPE, text=True) as rotation:
        next(line for line in rotation.stdout if re.match(r"Re-encrypted \d{3} of", line))
        rotation.kill()
    new = fingerprint_of(installation.folder / "master.next.key")
    assert set(fingerprints(installation)) == {old} == {fingerprint_of(key)}

    output = installation.run("rotate-master-key").stdout
    total = len(before) + 4000
    assert f"Re-encrypted {total:,} of {total:,}" in output
    assert fingerprints(installation) == [new] * total
    assert new == fingerprint_of(key) != old
    assert f"fingerprint {new}" in output
    retired = installation.folder / f"master.{old}.key"
    assert retired.read_text() == (sample / "master.key").read_text()
    retired.unlink()
    assert not [file for file in installation.folder.glob("dshweb.*") if f"v1:{old}:".encode() in file.read_bytes()]

    assert_whole(installation, facts, tavily)
    installation.run("rotate-master-key")  # which it could not, if one old revision did not open


def test_a_rotation_cut_off_after_its_commit_is_finished_by_the_next_start(installation, sample):
    lay(sample, installation)
    key = installation.folder / "master.key"
    installation.run("rotate-master-key")
    new = key.read_text()
    key.rename(installation.folder / "master.next.key")
    shutil.copy(sample / "master.key", key)

    installation.serve()
    assert key.read_text() == new
    assert not (installation.folder / "master.next.key").exists()

    assert "server is running on this data" in installation.refusal("rotate-master-key")
    assert key.read_text() == new


def test_a_key_in_the_environment_is_replaced_from_standard_input(installation, sample, tavily):
    facts = lay(sample, installation)
    key = installation.folder / "master.key"
    old = installation.env["DSHWEB_MASTER_KEY"] = key.read_text().strip()
    key.unlink()

    assert "at least 32" in installation.refusal("rotate-master-key", stdin="")
    assert "the same" in installation.refusal("rotate-master-key", stdin=old)
    for _again in range(2):
        output = installation.run("rotate-master-key", stdin=NEW_KEY + "\n").stdout
        assert "Set DSHWEB_MASTER_KEY" in output
        assert NEW_KEY not in output

    assert set(fingerprints(installation)) == {master_key.parse(NEW_KEY, "a test").fingerprint}
    assert list(installation.folder.glob("master*")) == []
    installation.env["DSHWEB_MASTER_KEY"] = NEW_KEY
    assert_whole(installation, facts, tavily)


def test_a_secret_that_does_not_open_stops_a_rotation_whole(installation, sample):
    lay(sample, installation)
    query(installation, "UPDATE entries_revision SET sealed = (SELECT sealed FROM vault_installation) WHERE id = 3")
    before = fingerprints(installation)
    assert re.search(r"entry/\d+/revision/\d+ cannot be decrypted", installation.refusal("rotate-master-key"))
    assert fingerprints(installation) == before
    assert fingerprint_of(installation.folder / "master.key") == before[0]


def _add_revisions(installation, count):
    """So many that a rotation can be caught in the middle."""
    script = f"""
from dshweb.entries.models import Entry, Revision
entry = Entry.objects.create(row_id="long-deleted", revision={count})
revisions = [Revision(entry=entry, number=n + 1, action="delete", enabled=False) for n in range({count})]
for revision in revisions:
    revision.seal({{}}, {{}})
Revision.objects.bulk_create(revisions)
"""
    installation.manage("shell", "-c", script)
