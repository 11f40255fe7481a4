"""A save loads its entry once, and is fenced and checked all the same."""

from collections import Counter

import pytest

from dshweb.core.errors import ForbiddenError
from dshweb.entries import store
from dshweb.entries.loading import get_snapshot
from dshweb.entries.models import Revision
from dshweb.schemaforms.documents import ConfigOp
from dshweb.team import members
from tests.schemaforms.screen import Screen
from tests.support.site import sets

TAVILY = "web-search-tavily"


@pytest.fixture
def loads(site, tavily, youcom, monkeypatch):
    """Sets up two entries, and then counts how often each entry is read and decrypted."""
    site.add_entry(tavily)
    site.add_entry(youcom)
    counts, layers = Counter(), Revision.layers

    def counted_layers(revision):
        counts[revision.entry.row_id] += 1
        return layers(revision)

    monkeypatch.setattr(Revision, "layers", counted_layers)
    return counts


def test_the_api_loads_only_the_entry_that_it_saves(site, loads):
    answer = site.mutate(TAVILY, sets(maxResults=7), revision=1)

    assert loads == {TAVILY: 1}
    assert answer.json() == site.entry()


def test_the_page_loads_the_entry_once_and_each_other_once_for_its_status(site, loads):
    screen = Screen(site.signed_in(), TAVILY).type("maxResults", "7")
    loads.clear()

    assert "Saved as revision 2." in screen.save()

    assert loads == {TAVILY: 1, "youcom": 1, "web": 1}


def test_the_answer_knows_of_the_pool_that_the_save_made(admin):
    saved = store.create(TAVILY, TAVILY, by=admin)

    entry = store.edit(saved, [ConfigOp("set", ("apiKeyEnv",), "SECOND")], seen=1, by=admin)

    assert (entry.revision, entry.pool.name) == (2, "SECOND")


@pytest.mark.parametrize("field", ["baseURL", "allowCustomBaseURL"])
def test_an_edit_that_makes_a_second_entry_available_pins_the_first(site, tavily, field):
    usable = {"baseURL": tavily.url, "allowCustomBaseURL": True}
    blocking = {"baseURL": "http://127.0.0.1:9", "allowCustomBaseURL": False}
    site.add_entry(tavily, id="first")
    site.add_entry(tavily, id="second", **{field: blocking[field]})
    assert site.entry("web")["user"] == {}

    site.configure("second", **{field: usable[field]})

    assert site.entry("web")["user"] == {"searchProvider": "first", "fetchProvider": "first"}


def test_an_entry_that_was_shared_after_it_was_loaded_is_not_written(site, admin):
    site.api("POST", "plugins", {"name": "notes", "schema": {"properties": {"note": {}}}})
    loaded = store.create("notes", "notes", by=admin)
    editor = members.add("eve", "editor", members.hash_password("otters eat fish"), by=None)
    ops = [ConfigOp("set", ("note",), "mine")]
    shared = store.share("notes", True, seen=1, by=admin)

    for seen in 1, 2:
        with pytest.raises(store.StaleRevisionError):
            store.edit(loaded, ops, seen=seen, by=editor)
    with pytest.raises(ForbiddenError):
        store.edit(shared, ops, seen=2, by=editor)

    assert (get_snapshot("notes").revision, get_snapshot("notes").user) == (2, {})
