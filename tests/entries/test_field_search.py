"""Find a field: it shows every match, or says how many it does not."""

from tests.schemaforms.samples import ROUTER
from tests.schemaforms.screen import Screen


def opened(site, schema):
    site.api("POST", "plugins", {"name": "mine", "schema": schema})
    site.api("POST", "entries", {"id": "mine", "plugin": "mine"})
    return Screen(site.signed_in(), "mine", query="")


def find(screen, text):
    return screen.browser.submit("/entries/mine/find/", screen.data, text=text).json()


def test_many_matches_are_all_given_or_counted(site):
    fields = {f"{kind}{n}": {"type": "integer"} for kind in ("readLimit", "writeLimit") for n in range(14)}
    screen = opened(site, {"properties": {f"group{n}": {"properties": fields} for n in range(8)}})

    found = find(screen, "read")
    assert len(found["names"]) == 112
    assert all(f'data-node="{name}"' in "".join(found["sections"].values()) for name in found["names"])
    more = find(screen, "limit")
    assert len(more["names"]) == 200
    assert more["summary"].startswith("224 fields match. The first 200 are shown.")


def test_a_field_that_the_draft_does_not_call_for_is_counted_apart(site):
    screen = opened(site, ROUTER)

    assert find(screen, "proxy")["summary"] == "0 fields match. 1 more appears only with other settings."
    assert find(screen.type("mode", "proxy"), "proxy")["names"] == ["proxyUrl"]


def test_a_form_too_large_to_search_whole_says_so(site):
    levels = {f"l{n}": {"properties": {f"f{m}": {"$ref": f"#/$defs/l{n + 1}"} for m in range(20)}} for n in range(6)}
    screen = opened(site, {"$ref": "#/$defs/l0", "$defs": levels | {"l6": {"type": "string"}}})

    assert "Only the outermost 20000 fields were searched." in find(screen, "nothing")["summary"]
