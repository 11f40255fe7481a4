import pytest

from tests.dsh.client.laptop import Laptop
from tests.support.dsh import Dsh


@pytest.fixture(scope="session")
def schema_dump(tmp_path_factory):
    return Dsh(tmp_path_factory.mktemp("dump") / "home").dump("--dump-config-schema")


@pytest.fixture
def laptop(site, tavily, tmp_path, monkeypatch):
    """A member's machine with no DSH home yet, and a team that can search."""
    monkeypatch.chdir(tmp_path)
    site.add_entry(tavily, tavily.add_key())
    return Laptop(tmp_path / "home", site)
