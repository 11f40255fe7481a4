"""Choosing sides when two people have changed the same field."""

import pytest

from dshweb.entries.loading import get_snapshot
from tests.schemaforms.samples import ROUTER
from tests.schemaforms.screen import Controls, Screen


@pytest.fixture
def screen(site):
    """A draft that sets retries to 1, refused because someone set it to 5."""
    site.api("POST", "plugins", {"name": "router", "schema": ROUTER})
    site.api("POST", "entries", {"id": "router", "plugin": "router"})
    opened = Screen(site.signed_in(), "router").type("retries", "1")
    site.configure("router", retries=5)
    opened.data |= Controls(opened.save(409)).data
    return opened


def side(answer):
    return Controls(answer).data.get("keep.retries")


def test_nothing_is_applied_until_each_clash_has_a_side(screen):
    assert side(screen.save(409, onto=2)) is None
    assert get_snapshot("router").user == {"retries": 5}


@pytest.mark.parametrize("chosen", ["theirs", "mine"])
def test_a_side_stays_chosen_when_refused_again(site, screen, chosen):
    screen.data["keep.retries"] = [chosen]
    site.configure("router", note="later")

    assert side(screen.save(409, onto=2)) == side(screen.check().text) == [chosen]

    screen.save(onto=3)
    assert get_snapshot("router").user == {"retries": 5 if chosen == "theirs" else 1, "note": "later"}


def test_overwriting_their_later_value_is_a_new_choice(site, screen):
    screen.data["keep.retries"] = ["mine"]
    site.configure("router", retries=6)

    assert side(screen.save(409, onto=2)) is None
    screen.save(409, onto=3)


def test_the_table_follows_the_draft(screen):
    table = screen.type("retries", "7").type("note", "typed later").check().text

    assert "<code>7</code>" in table
    assert "typed later" in table
    assert "Both changed it" not in screen.type("retries", "5").check().text
