"""A lost database and a full disk: a clear 503 everywhere, and back without help."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.needs import eventually
from tests.support.postgres import Postgres
from tests.support.process import Installation
from tests.support.sample import query
from tests.support.site import PASSWORD, Site, sets

pytestmark = pytest.mark.slow


class Clients:
    """A script, a browser that is signed in and one that is about to be."""

    def __init__(self, installation, tavily):
        installation.trust(tavily)
        self.server = installation.serve()
        self.site = installation.admin_of(self.server)
        self.site.add_entry(tavily, tavily.add_key())
        self.browser, self.newcomer = self.site.signed_in(), Site(self.server.url, None)
        self.newcomer.get("/accounts/login/")
        assert self.site.search().status_code == 200

    def write(self):
        calls = {
            "health": lambda: self.site.get("/healthz"),
            "gateway": self.site.search,
            "api": lambda: self.site.mutate("web-search-tavily", sets(maxResults=9), revision=1),
            "htmx": lambda: self.browser.submit("/team/invite/", role="member"),
            "sign-in": lambda: self.newcomer.submit("/accounts/login/", htmx=False, login="admin", password=PASSWORD),
        }
        with ThreadPoolExecutor(len(calls)) as threads:
            return dict(zip(calls, threads.map(lambda call: call(), calls.values()), strict=True))

    def assert_refused_clearly(self):
        answers = self.write()
        assert {name: answer.status_code for name, answer in answers.items()} == dict.fromkeys(answers, 503)
        assert all("database" in answer.text for answer in answers.values())
        assert all(answer.headers["Retry-After"] for name, answer in answers.items() if name != "health")
        assert answers["api"].json()["error"]["code"] == "unavailable"
        assert answers["htmx"].headers["Content-Type"].startswith("text/plain")
        assert "<h1>" in answers["sign-in"].text

    def assert_served_again(self):
        eventually(lambda: self.site.get("/healthz").status_code == 200, 60)
        statuses = {name: answer.status_code for name, answer in self.write().items()}
        assert statuses == {"health": 200, "gateway": 200, "api": 200, "htmx": 200, "sign-in": 302}
        assert "Traceback" not in self.server.output


@pytest.fixture
def fragile(tmp_path):
    """An installation with a PostgreSQL that no other test needs."""
    with Postgres() as postgres, Installation(tmp_path / "data", postgres.new_database()) as installation:
        installation.postgres = postgres
        yield installation


def test_a_lost_postgresql(fragile, tavily):
    clients = Clients(fragile, tavily)
    fragile.postgres.crash()
    clients.assert_refused_clearly()
    assert tavily.answered == 1
    assert "Connection refused" in fragile.refusal("serve", "--port", 0)

    fragile.postgres.start()
    eventually(lambda: "The database is back" in clients.server.output)
    clients.assert_served_again()
    assert clients.server.output.count("Lost the database") == 1


def test_a_full_disk(on_sqlite, tavily):
    """A limit on the size of its files fails the server's writes as a full disk does, and needs no root."""
    clients = Clients(on_sqlite, tavily)
    pid, unlimited = clients.server.process.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
    clients.assert_refused_clearly()
    assert tavily.answered == 1
    assert clients.browser.get("/entries/").status_code == 200

    resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)
    clients.assert_served_again()


def test_a_server_that_was_cut_off_during_a_rotation_stops_rather_than_write_under_the_old_key(fragile):
    server = fragile.serve("--workers", "2")
    os.killpg(server.process.pid, signal.SIGSTOP)
    others = "application_name = 'dshweb'"
    query(fragile, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    fragile.run("rotate-master-key")
    os.killpg(server.process.pid, signal.SIGCONT)

    server.process.wait(60)
    assert "is not the one for this data" in server.output
    with pytest.raises(httpx.ConnectError):
        Site(server.url, None).get("/healthz")
