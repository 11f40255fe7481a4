"""Looking at an installation's data from outside, and checking that a folder from tests/fixtures/make.py is whole."""

import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psycopg
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value

from tests.support.site import Site

RELEASED = Path(__file__).parents[1] / "fixtures" / "data-0.1.0"
COPY_TO_POSTGRESQL = """
from pathlib import Path
from dshweb.core.db import copying, versions
with copying.use_sqlite_file(Path("{file}")):
    version = versions.current()
versions.create_tables(version)
copying.replace_rows(versions.models_at(version), copying.connect_sqlite(Path("{file}")))
"""


def connect(installation):
    if url := installation.env.get("DSHWEB_DATABASE_URL"):
        return closing(psycopg.connect(url, autocommit=True))
    return closing(sqlite3.connect(installation.folder / "dshweb.sqlite3", timeout=30, isolation_level=None))


def query(installation, statement):
    with connect(installation) as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else []


def tables(installation):
    """Every row of every table, found without the product's help."""
    listing = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    if "DSHWEB_DATABASE_URL" in installation.env:
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    with connect(installation) as database:
        names = [name for (name,) in database.execute(listing).fetchall()]
        return {name: sorted(database.execute(f"SELECT * FROM {name}").fetchall(), key=repr) for name in names}


def fingerprints(installation):
    """That of the master key in each ciphertext, wherever it is stored."""
    return re.findall(r"v1:([0-9a-f]{8}):", repr(tables(installation)))


def lay(folder, installation):
    """Give the installation a copy of this data folder, on whichever database it uses. Returns the folder's facts."""
    installation.folder.mkdir()
    shutil.copy(folder / "master.key", installation.folder)
    if "DSHWEB_DATABASE_URL" in installation.env:
        installation.run("restore", folder / "dshweb.sqlite3")
    else:
        shutil.copy(folder / "dshweb.sqlite3", installation.folder)
    return facts_of(folder)


def lay_unmigrated(installation):
    shutil.copytree(RELEASED, installation.folder)
    if "DSHWEB_DATABASE_URL" in installation.env:
        installation.manage("shell", "-c", COPY_TO_POSTGRESQL.format(file=installation.folder / "dshweb.sqlite3"))


def facts_of(folder):
    return json.loads((folder / "facts.json").read_text(encoding="utf-8"))


def assert_whole(installation, facts, tavily):
    installation.trust(tavily)
    assert query(installation, "SELECT count(*) FROM ledger_attempt WHERE outcome = 'ok'") == [(6,)]
    server = installation.serve()
    with Site(server.url, facts["token"]) as site:
        for row_id, expected in facts["entries"].items():
            entry = site.entry(row_id)
            assert {name: entry[name] for name in expected} == expected
        assert site.api("GET", "members/成员甲")["monthlyCredits"] == 900
        assert [(key["label"], key["state"]) for key in site.pool()["keys"]][1] == ("spare", "paused")
        assert [row["name"] for kind in ("webhooks", "machines") for row in site.api("GET", kind)] == ["chat", "laptop"]
        _assert_keys_reach_the_vendor(site, facts, tavily)
        newest = site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})["keys"][-1]
        assert newest["id"] > facts["deletedKeyId"]  # or it would inherit that key's rows in the ledger
    with Site(server.url, None) as browser:
        browser.cookies["dshweb_session"] = facts["cookie"]
        for path in "/", "/entries/web-search-tavily/", "/entries/notes/", "/pools/TAVILY_API_KEY/":
            assert browser.get(path).status_code == 200
    for code in format_hotp_value(hotp_value(facts["totpSecret"], int(time.time()) // 30)), facts["recoveryCode"]:
        with closing(site.signed_in(password=facts["password"])) as browser:
            assert browser.get("/team/").status_code == 302
            browser.submit("/accounts/2fa/authenticate/", htmx=False, code=code)
            assert browser.get("/team/").status_code == 200
    assert server.stop() == 0


def _assert_keys_reach_the_vendor(site, facts, tavily):
    for row_id, key in ("web-search-tavily", facts["pooledKeys"][0]), ("literal", facts["literalKey"]):
        tavily.add_key(key)
        site.configure(row_id, baseURL=tavily.url)
        assert site.search(entry=row_id).status_code == 200
        assert tavily.calls("/search")[-1].key == key
