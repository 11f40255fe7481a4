"""No text, however long or odd, holds up other people's searches."""

import unicodedata

import pytest
from django.db import connection

from dshweb.pools import paste
from tests.team.support import follow

MARKS = "a" + "\u0315\u0300" * 40_000  # the time to put these in order grows with their square


@pytest.fixture
def normalised(monkeypatch):
    """The length of each text that is normalised."""
    lengths, normalize = [0], unicodedata.normalize

    def measure(form, text):
        lengths.append(len(text))
        return normalize(form, text[:100])

    monkeypatch.setattr(unicodedata, "normalize", measure)
    return lengths


def test_a_long_run_of_combining_marks_is_never_normalised(site, tavily, normalised):
    site.add_entry(tavily, tavily.add_key())
    key = f"/api/v1/pools/TAVILY_API_KEY/keys/{site.pool()['keys'][0]['id']}"

    answers = [
        site.post("/api/v1/pools/TAVILY_API_KEY/keys", json={"text": MARKS}),
        site.patch(key, json={"text": MARKS}),
        site.patch(key, json={"label": MARKS}),
        site.post("/api/v1/entries", json={"id": "a", "plugin": "youcom", "base": {"apiKey": MARKS}}),
        site.post("/api/v1/entries", json={"id": "b", "plugin": "youcom", "base": {"baseURL": f"https://{MARKS}"}}),
        follow(site, site.api("POST", "invitations", {"role": "member"})["url"], MARKS).answer,
    ]

    assert [answer.status_code for answer in answers] == [422] * len(answers)
    assert max(normalised) < 5000


def test_a_paste_is_read_outside_the_write_lock(site, tavily, monkeypatch):
    site.add_entry(tavily)
    locked, parse = [], paste.parse

    def watch(*arguments):
        locked.append(connection.in_atomic_block)
        return parse(*arguments)

    monkeypatch.setattr(paste, "parse", watch)

    assert site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})["added"] == 1
    assert locked == [False]
