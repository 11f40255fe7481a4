import logging
import re

import pytest
from django.db import OperationalError

from dshweb.server.logs import OneLineFormatter
from dshweb.team import links, members


@pytest.fixture
def log(caplog):
    caplog.handler.setFormatter(OneLineFormatter())
    return caplog


def test_a_crash_is_one_line_that_says_where_and_quotes_nothing(site, admin, log, monkeypatch):
    monkeypatch.setattr(members, "hash_password", lambda password: {}[password])
    code, browser, password = links.invite("member", by=admin), site.signed_in(), "my secret password"
    browser.submit("/accounts/logout/")
    form = {"name": "newcomer", "password": password, "again": password}
    answer = browser.submit(f"/join/{code}/?q=private", form, htmx=False)

    assert answer.status_code == 500
    [line] = log.text.splitlines()
    assert re.match(r"\S+Z ERROR django.request 500 POST /join/<code>/ \[KeyError at .* < team/links.py:\d+ <", line)
    assert [secret for secret in (code, password, "private") if secret in line + answer.text] == []


def test_a_message_cannot_forge_a_line_or_drive_the_terminal(log):
    logging.getLogger("dshweb").error("Entry %s failed", "a\r\x1b[2J\u2028b\nERROR forged")
    [line] = log.text.splitlines()
    assert line.endswith(r"Entry a\r\x1b[2J\u2028b")


def test_an_outage_is_given_in_the_databases_words(log):
    logging.getLogger("dshweb").error("Failed", exc_info=OperationalError("disk is full\nDETAIL: a row"))
    assert log.text.endswith("Failed [OperationalError: disk is full]\n")


def test_calls_that_succeed_or_are_refused_log_no_query_and_no_token(site, tavily, log):
    key = tavily.add_key()
    site.add_entry(tavily, "tvly-dev-revoked-0123456789abcdef", key)
    site.search("private question")
    site.get("/gateway/youcom/v1/search?query=private", headers={"Authorization": "Bearer sk-private"})
    site.get("/private/?private")
    site.get("/entries/private/", headers={"Host": "private.example"})
    assert "DisallowedHost" in log.text
    assert [secret for secret in ("private", key, site.token) if secret in log.text] == []
