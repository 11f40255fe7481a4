"""Restating a member's own agent presets, which takes no DSH."""

import pytest

from dshweb.dsh.client import yaml_dialect
from dshweb.dsh.client.patches import Patch
from tests.dsh.client.laptop import PATCH, PROFILE_PATCH
from tests.dsh.team import share

OTHER = {"name": "@acme/without-an-id"}


def plugins(notes):
    return [OTHER, {"id": "tools", "group": True, "config": [{"id": "notes", "name": "@acme/notes", "config": notes}]}]


def preset(notes):
    config = {"id": "mine", "plugins": plugins(notes)}
    return yaml_dialect.dump(
        [{"insert": [{"id": "preset-mine", "name": "@deepseek-ai/dsh-agent-preset", "config": config}]}]
    )


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("folder: team", "folder: edited", None),
        ("size: 1", "size: 2", {"folder": "mine", "size": 2}),
        ("b: 2", "b: 5", {"folder": "mine", "size": 1, "weights": {"a": 9, "b": 5, "c": 3}}),
    ],
)
def test_an_edit_inside_a_restated_preset_outlasts_disconnect_unless_it_is_to_the_teams_field(
    laptop, site, old, new, kept
):
    laptop.write(PATCH, own := preset({"folder": "mine", "size": 1}))
    share(site, folder="team", weights={"a": 9})
    laptop.connect()
    laptop.sync()
    synced = {"folder": "team", "size": 1, "weights": {"a": 9, "b": 2, "c": 3}}
    assert laptop.config("preset-mine")["plugins"] == plugins(synced)
    assert "Nothing to change" in laptop.sync()

    laptop.write(PATCH, new.join(laptop.read().rsplit(old, 1)))
    laptop.run("disconnect")

    restated = [{"id": "preset-mine", "config": {"id": "mine", "plugins": plugins(kept)}}]
    assert laptop.read().startswith(own)
    assert Patch(PATCH, laptop.read()).own_rows[1:] == (restated if kept else [])


def test_a_preset_is_not_restated_if_nothing_in_it_changes_or_if_profiles_disagree_on_it(laptop, site):
    laptop.write(PROFILE_PATCH, preset({"folder": "team"}))
    share(site, folder="team")
    laptop.connect()
    laptop.sync()
    assert "preset-mine" not in laptop.read()

    site.configure("notes", folder="newer")
    laptop.sync()
    assert "preset-mine" in laptop.read()

    laptop.write("profiles/rescue/cordis.patch.yml", preset({"size": 2}))
    laptop.sync()
    assert "preset-mine" not in laptop.read()
