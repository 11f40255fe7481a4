"""Whenever a command dies, the home boots, and running the command again finishes the job."""

import os
import subprocess
import sys

from dshweb.dsh.client import file_locks
from tests.dsh.client.laptop import PATCH
from tests.dsh.team import share
from tests.support.process import ROOT


def moments(laptop, out, *arguments):
    command = [sys.executable, "-m", "tests.dsh.client.moments", out, *arguments, "--dsh", sys.executable]
    env = os.environ | {"DSH_HOME": str(laptop.home), "PYTHONPATH": str(ROOT)}
    subprocess.run(command, env=env, input=laptop.token, text=True, capture_output=True, check=True)
    return sorted(out.iterdir())


def test_a_kill_at_any_write(laptop, site, tmp_path, monkeypatch):
    monkeypatch.setattr(file_locks, "WAIT_SECONDS", 0)
    laptop.write(PATCH, "# Mine.\n[]\n")
    laptop.write(".env", "MINE=1\n")
    share(site, folder="team")
    home = laptop.home
    searched = {}

    for arguments in ["connect", site.url, "--token-stdin"], ["sync", "--yes"], ["disconnect"]:
        laptop.home = home
        killed = moments(laptop, tmp_path / arguments[0], *arguments)
        finished = laptop.files()
        assert any(list(copy.glob("*.dshweb-new")) for copy in killed), "no moment inside a write was caught"

        for laptop.home in killed:
            read_by_dsh = laptop.read(), laptop.read(".env")
            if read_by_dsh not in searched:  # booting DSH is slow, so it is done once for each state of the files
                searched[read_by_dsh] = "example.org/otter-diet" in laptop.dsh.search("otter diet")
            assert searched[read_by_dsh] == ("DSHWEB_TOKEN" in laptop.read())
            laptop.run(*arguments, stdin=laptop.token)
            again = {name: content for name, content in laptop.files().items() if name in (PATCH, ".env")}
            assert again == {name: finished[name] for name in (PATCH, ".env")}
            assert not list(laptop.home.glob("*.dshweb-new"))

    assert len(searched) == 4  # as it was, with the token, with the gateway's rows, and with the shared one
