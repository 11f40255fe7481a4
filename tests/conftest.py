import subprocess
import sys

import pytest
from django.core.cache import cache
from django.db import connection
from django.template import VariableDoesNotExist
from hypothesis import settings as hypothesis_settings

import providers
from dshweb.core.vault import master_key, unlock
from dshweb.entries import store
from dshweb.team import members
from tests.support.postgres import Postgres
from tests.support.process import ROOT, Installation
from tests.support.site import PASSWORD, Site, running

pytest_plugins = ["tests.support.alerts", "tests.support.browser", "tests.providers.made_up"]

hypothesis_settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
hypothesis_settings.load_profile("seeded")

SLOW_FIXTURES = {"chromium", "installation", "on_postgresql", "on_sqlite", "sample"}
# The `site` fixture costs a third of a second, so the quick loop has room for only the pipeline's main tests with it.
QUICK_WITH_A_SERVER = {"test_calls.py", "test_formats.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_slow_server = "site" in item.fixturenames and item.path.name not in QUICK_WITH_A_SERVER
        if needs_slow_server or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def no_missing_attribute_in_templates(monkeypatch):
    """Django draws a missing attribute as nothing, so a rename could otherwise break a page unnoticed."""
    missing, original = set(), VariableDoesNotExist.__init__

    def record(error, message, params=None):
        original(error, message, params)
        if params and type(params[-1]).__module__.startswith(("dshweb.", "providers.")):
            missing.add(f"{type(params[-1]).__name__}.{params[0]}")

    monkeypatch.setattr(VariableDoesNotExist, "__init__", record)
    yield
    assert not missing, "a template reads these, and they do not exist"


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as started:
        yield started


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """Each xdist worker has a data folder and a PostgreSQL of its own, so their databases need no suffix."""
    if connection.vendor == "postgresql":
        connection.settings_dict["PORT"] = request.getfixturevalue("postgres").port


@pytest.fixture
def data(transactional_db):
    """An installation just after its first start."""
    if not master_key.exists():
        master_key.create()
    cache.clear()
    unlock.load_session_secret()
    store.ensure_web_entry()


@pytest.fixture
def admin(data):
    return members.add("admin", "admin", members.hash_password(PASSWORD), by=None)


@pytest.fixture
def simulate(settings):
    """Starts a vendor's simulator, and lets dshweb call it."""
    started = []

    def start(vendor_id, **options):
        started.append(providers.simulator(vendor_id).start(**options))
        settings.TRUSTED_UPSTREAMS = {*settings.TRUSTED_UPSTREAMS, started[-1].url}
        return started[-1]

    yield start
    for simulator in started:
        simulator.stop()


@pytest.fixture
def tavily(simulate):
    return simulate("tavily")


@pytest.fixture
def tinyfish(simulate):
    return simulate("tinyfish")


@pytest.fixture
def youcom(simulate):
    return simulate("youcom")


@pytest.fixture
def site(admin):
    """The real server on a real port, in this process and without background work, seen by its admin."""
    with running() as (url, run), Site.of(url, admin, run) as client:
        yield client


@pytest.fixture
def installation(tmp_path, request):
    """An empty data folder for the real `dshweb` command, on the database that DSHWEB_TEST_DATABASE names."""
    database = request.getfixturevalue("postgres").new_database() if connection.vendor == "postgresql" else None
    with Installation(tmp_path / "data", database) as made:
        yield made


@pytest.fixture
def on_sqlite(tmp_path):
    with Installation(tmp_path / "on-sqlite") as made:
        yield made


@pytest.fixture
def on_postgresql(tmp_path, postgres):
    with Installation(tmp_path / "on-postgresql", postgres.new_database()) as made:
        yield made


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A data folder with something of everything in it, for `tests.support.sample.lay`."""
    folder = tmp_path_factory.mktemp("sample")
    subprocess.run([sys.executable, "-m", "tests.fixtures.make", folder], cwd=ROOT, check=True, timeout=120)
    return folder
