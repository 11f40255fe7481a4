"""Starting and stopping."""

import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

import pytest

from dshweb.core import environment, errors
from tests.support.needs import eventually, program
from tests.support.ports import free_port, is_listening
from tests.support.process import ROOT, Server
from tests.support.sample import lay, query
from tests.support.site import Site


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_refuses_new_callers_and_finishes_calls_in_flight(installation, sample, tavily, workers):
    facts = lay(sample, installation)
    installation.trust(tavily)
    server = installation.serve("--workers", workers)
    site = Site(server.url, facts["token"])
    tavily.add_key(facts["pooledKeys"][0])
    site.configure(baseURL=tavily.url)
    respond, release = tavily.respond, Event()

    def hold_searches(request):
        response = respond(request)
        release.wait(60 if request.path == "/search" else 0)
        return response

    tavily.respond = hold_searches
    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(site.search) for _ in range(4)]
        eventually(lambda: len(tavily.calls("/search")) == 4)
        server.process.terminate()
        eventually(lambda: not is_listening(site.base_url.port), 60)
        release.set()
        assert server.process.wait(60) == 0
    assert [call.result().status_code for call in calls] == [200] * 4
    assert query(installation, "SELECT outcome, count(*) FROM ledger_attempt GROUP BY 1") == [("ok", 10)]
    assert "ERROR" not in server.output


def test_workers_do_not_outlive_a_parent_that_is_killed(installation, sample):
    lay(sample, installation)
    server = installation.serve("--workers", "2")
    workers = server.workers()
    try:
        server.process.kill()
        eventually(lambda: not any(map(_is_running, workers)), 60)
    finally:
        server.kill()
    assert len(workers) == 2


def _is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()


def test_several_first_starts_at_once_make_one_key_and_migrate_once(installation):
    servers = [installation.start() for _ in range(3)]
    printed = {re.search(r"fingerprint (\w+)", server.wait_until_up().output)[1] for server in servers}
    assert len(printed) == 1
    assert query(installation, "SELECT count(*) FROM entries_revision") == [(1,)]
    assert query(installation, "SELECT app, name FROM django_migrations GROUP BY 1, 2 HAVING count(*) > 1") == []


def test_runserver_is_the_real_server_and_headers_have_a_limit(installation, tmp_path):
    port = free_port()
    command = [sys.executable, ROOT / "manage.py", "runserver", "--noreload", str(port)]
    server = Server(command, installation.env, tmp_path / "log")
    try:
        eventually(lambda: "/setup/" in server.output, 90)
        assert Site(f"http://127.0.0.1:{port}", "wrong").search().status_code == 401
        with socket.create_connection(("127.0.0.1", port), 30) as caller:
            caller.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 128 * 1024)
            assert b"over the limit of 128 KiB" in caller.recv(4096)
    finally:
        server.kill()


def test_djangos_deployment_check_is_clean_under_an_https_url(on_sqlite):
    on_sqlite.env["DSHWEB_PUBLIC_URL"] = "https://tools.example.com/dsh/"
    assert "no issues" in on_sqlite.manage("check", "--deploy", "--fail-level", "WARNING")


@pytest.mark.parametrize(
    ("variable", "value", "read"),
    [
        ("DSHWEB_PUBLIC_URL", "hunter2.example.com", environment.public_url),
        ("DSHWEB_PUBLIC_URL", "https://tools.example.com/dsh/?x=hunter2", environment.public_url),
        ("DSHWEB_PUBLIC_URL", "https://tools.example.com/hunter2/../", environment.public_url),
        ("DSHWEB_DATABASE_URL", "mysql://me:hunter2@127.0.0.1/dshweb", environment.postgresql),
        ("DSHWEB_DATABASE_URL", "postgresql://me:hunter2/#@127.0.0.1/dshweb", environment.postgresql),
        ("DSHWEB_DATABASE_URL", "postgresql://me:hunter2@127.0.0.1", environment.postgresql),
        ("DSHWEB_TRUSTED_PROXIES", "hunter2.example.com", environment.trusted_proxies),
        ("DSHWEB_TRUSTED_UPSTREAMS", "http://me:hunter2@127.0.0.1", environment.trusted_upstreams),
    ],
)
def test_a_bad_variable_is_named_and_not_quoted(monkeypatch, variable, value, read):
    monkeypatch.setenv(variable, value)
    with pytest.raises(errors.InstallationError, match=variable) as refusal:
        read()
    assert "hunter2" not in str(refusal.value)


def test_a_bad_variable_or_folder_stops_the_start_with_one_line(on_sqlite):
    on_sqlite.folder.write_text("a file")
    assert f"cannot be used: [Errno 17] File exists: '{on_sqlite.folder}'" in on_sqlite.refusal("serve", "--port", 0)
    on_sqlite.env["DSHWEB_TRUSTED_PROXIES"] = "*"
    assert on_sqlite.refusal("serve", "--port", 0).startswith("Error: DSHWEB_TRUSTED_PROXIES must")


def test_the_example_unit_is_valid_and_its_command_serves(on_sqlite, tmp_path):
    unit = (ROOT / "docs/examples/dshweb.service").read_text()
    installed = tmp_path / "dshweb.service"
    installed.write_text(unit.replace("/opt/dshweb/bin/dshweb", f"{sys.executable} -m dshweb"))
    checked = subprocess.run([program("systemd-analyze"), "verify", installed], capture_output=True, text=True)
    assert checked.returncode == 0
    assert "dshweb.service" not in checked.stderr

    variables = dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.M))
    on_sqlite.env = variables | on_sqlite.env
    _program, command, *options = re.search(r"^ExecStart=(.*)", unit, re.M)[1].split()
    server = on_sqlite.serve(*options, command=command, port=free_port())
    assert f"{variables['DSHWEB_PUBLIC_URL']}setup/" in server.output
