"""Editing an entry through its page, as a browser posts it."""

import pytest

from dshweb.entries import store
from dshweb.entries.loading import get_snapshot
from tests.schemaforms.samples import ROUTER, SERVERS
from tests.schemaforms.screen import Screen, problems

TAVILY = "web-search-tavily"


@pytest.fixture
def browser(site):
    return site.signed_in()


@pytest.fixture
def router(site, browser):
    def open_form(base=None, schema=ROUTER, **user):
        site.api("POST", "plugins", {"name": "router", "schema": schema})
        site.api("POST", "entries", {"id": "router", "plugin": "router", "base": base})
        site.configure("router", **user)
        return Screen(browser, "router")

    return open_form


def stored(row_id="router"):
    return get_snapshot(row_id).user


def test_two_tabs_keep_both_edits_and_saving_goes_on(site, browser, tavily):
    site.add_entry(tavily)
    first, second = Screen(browser, TAVILY), Screen(browser, TAVILY)
    first.type("searchDepth", "fast").save()

    conflict = second.type("maxResults", "7").save(409)

    assert "Search depth" in conflict
    assert "Both changed it" not in conflict
    assert stored(TAVILY) == {"searchDepth": "fast"}
    second.save(onto=2)
    second.type("maxResults", "8").save()
    second.type("maxRetries", "2").save()
    assert stored(TAVILY) == {"searchDepth": "fast", "maxResults": 8, "maxRetries": 2}


def test_one_invalid_field_stops_the_whole_save(site, browser, tavily):
    site.add_entry(tavily)
    screen = Screen(browser, TAVILY).type("searchDepth", "fast").type("maxResults", "21").type("maxRetries", "few")

    answer = screen.save(422)

    assert problems(answer) == {"maxResults": "Must be at most 20.", "maxRetries": "Must be a whole number."}
    assert site.entry()["revision"] == 1


def test_a_number_that_cannot_be_stored_is_refused_beside_its_own_field(router):
    numbers = {"type": "array", "items": {"type": "number"}}
    screen = router(schema={"properties": {"retry.delays": numbers}}, **{"retry.delays": [1, 2]})

    answer = screen.type("retry~2e~delays.1", "1e999").save(422)

    assert problems(answer) == {"retry~2e~delays.1": "Must be a finite number."}
    assert "Retry delays › 2" in answer


def test_an_untouched_form_of_any_built_in_plugin_stores_nothing(site, browser):
    names = [plugin["name"] for plugin in site.api("GET", "plugins")]
    assert {"web", TAVILY} < set(names)
    for name in names:
        if name != "web":
            site.api("POST", "entries", {"id": name, "plugin": name, "base": {"baseURL": "http://127.0.0.1:9"}})
        assert "Nothing to save." in Screen(browser, name).save()
        assert site.entry(name)["user"] == {}


def test_false_and_zero_are_stored_and_a_reset_inherits(site, browser, tavily, tinyfish, youcom):
    for simulator in tavily, tinyfish, youcom:
        site.add_entry(simulator, enabled=False)
    site.configure("youcom", includeNews=True)
    site.configure("web-search-tinyfish", location="CN")

    Screen(browser, "youcom").type("includeNews", "false").save()
    Screen(browser, TAVILY).type("maxRetries", "0").save()
    screen = Screen(browser, "web-search-tinyfish")
    screen.act("reset", "location")
    screen.save()

    assert stored("youcom")["includeNews"] is False
    assert stored(TAVILY) == {"maxRetries": 0}
    assert stored("web-search-tinyfish") == {}
    assert screen.text("location") == "US"


@pytest.mark.parametrize("layer", ["base", "user"])
def test_a_key_survives_blanks_and_masks_until_it_is_cleared(site, browser, tavily, layer):
    key = tavily.add_key()
    site.add_entry(tavily, **({"apiKey": key} if layer == "base" else {}))
    site.configure(**({"apiKey": key} if layer == "user" else {}))
    screen = Screen(browser, TAVILY)

    for results, posted in enumerate(["", "  ", f"tvly-…{key[-4:]}", "••••••••"], 6):
        assert key not in screen.type("maxResults", str(results)).type("apiKey", posted).save()
        site.configure(apiKey=posted)
        assert site.probe()["mode"] == "literal"
        assert get_snapshot(TAVILY).value["apiKey"] == key
    screen.act("reset", "apiKey")
    screen.save()

    assert site.entry()["secrets"] == [{"path": ["apiKey"], "set": False}]


def test_fallbacks_are_chosen_from_the_entries(site, browser, tavily, youcom):
    site.add_entry(tavily, enabled=False), site.add_entry(youcom, enabled=False)
    screen = Screen(browser, "web")
    name = screen.add("fallbacks")
    assert problems(screen.check().text) == {name: "Fill this in."}

    screen.type(name, "youcom").save()

    assert stored("web") == {"fallbacks": ["youcom"]}
    assert screen.controls.options["f.fallbacks.0"] == [TAVILY, "youcom"]


def test_a_union_stores_exactly_the_chosen_branch(router):
    screen = router(domains=["a.example"])
    screen.choose("domains", 2)
    screen.save()

    assert stored() == {"domains": "off"}
    assert screen.data["b.domains"] == ["2"]


def test_switching_between_objects_sets_the_tag_and_keeps_what_they_share(router):
    branches = [
        {"properties": {"via": {"const": via}, "name": {"type": "string"}, own: {"type": "string"}}, "required": [own]}
        for via, own in (("stdio", "command"), ("http", "url"))
    ]
    screen = router(schema={"oneOf": branches}, via="stdio", name="n", command="run", unknown=1)

    screen.choose("", 1)
    assert problems(screen.check().text) == {"url": "This is required."}
    screen.type("url", "u").save()

    assert stored() == {"via": "http", "name": "n", "url": "u", "unknown": 1}


def test_editing_an_inherited_list_copies_it_with_its_secrets(router):
    screen = router({"servers": SERVERS})
    screen.data["i.servers"].reverse()

    screen.type("servers.0.port", "81").save()

    assert stored() == {"servers": [SERVERS[1], SERVERS[0] | {"port": 81}]}


def test_a_problem_follows_its_item_to_a_new_place(router):
    screen = router(servers=SERVERS)
    screen.data["i.servers"].reverse()

    assert problems(screen.type("servers.0.port", "0").check().text) == {"servers.0.port": "Must be at least 1."}


def test_null_and_empty_are_values(router):
    screen = router(note="text")
    screen.act("null", "note")
    screen.act("empty", "servers")
    screen.save()
    assert stored() == {"note": None, "servers": []}

    assert "Nothing to save." in screen.save()
    screen.type("note", " back ").save()
    assert stored()["note"] == " back "


def test_a_tuple_has_no_gaps(router):
    screen = router().type("window.1", "s")
    assert list(problems(screen.save(422))) == ["window.0"]

    screen.type("window.0", "30").save()

    assert stored() == {"window": [30, "s"]}


def test_a_json_editor_moves_secrets_without_showing_them(router):
    screen = router(extra=[{"token": "hush-1"}, {"token": "hush-2"}])
    assert "hush" not in screen.act("json", "extra")
    first, second = (f'"•••••• secret {n}"' for n in (1, 2))
    assert second in screen.text("extra")

    assert "cannot move" in problems(screen.type("extra", f'{{"note": {first}}}').save(422))["extra"]
    assert "line 2" in problems(screen.type("extra", '{"token":\nhush-typed}').save(422))["extra"]
    screen.type("extra", f'[{{"token": {second}}}, 1, {{"password": {first}}}]').save()

    assert stored() == {"extra": [{"token": "hush-2"}, 1, {"password": "hush-1"}]}


def test_renaming_a_secret_does_not_reveal_it(router):
    screen = router(headers={"Authorization": "hush-1"})

    assert "cannot move" in problems(screen.save(422, **{"k.headers.Authorization": "Note"}))["headers.Authorization"]
    screen.save(**{"k.headers.Authorization": "X-Token"})

    assert stored() == {"headers": {"X-Token": "hush-1"}}


def test_a_typed_secret_is_in_no_answer(site, router):
    screen = router(servers=SERVERS).type("password", "hush").type("servers.0.apiKey", "hush-typed")
    answers = [screen.check().text, screen.save(422), screen.act("add", "servers"), screen.choose("domains", 0)]
    screen.data["i.servers"].pop()
    site.configure("router", password="hush-theirs", servers=SERVERS[:1])
    mine = {"keep.password": "mine", "keep.servers": "mine"}
    answers += [screen.type("password", "hush-longer").save(409), screen.save(onto=3, **mine)]

    assert "Must have at least 6 characters." in answers[0]
    assert "a new secret" in answers[-2]
    assert not any("hush" in answer for answer in answers)
    assert stored()["password"] == "hush-longer"
    assert stored()["servers"] == [SERVERS[0] | {"apiKey": "hush-typed"}, SERVERS[1]]


def test_an_edit_inside_what_they_replaced_can_still_be_applied(site, router):
    screen = router(extra={"a": 1, "b": 2}).type("extra.a", "3")
    site.configure("router", extra="gone")

    assert "Both changed it" in screen.save(409)
    screen.save(onto=3, **{"keep.extra": "mine"})

    assert stored() == {"extra": {"a": 3, "b": 2}}


def test_a_read_only_field_is_refused_everywhere(site, router):
    screen = router({"serial": "s-1"})

    assert "Nothing to save." in screen.save(**{"f.serial": "s-2"})
    refusal = site.mutate("router", [{"op": "set", "path": ["serial"], "value": "s-2"}])
    assert refusal.json()["error"]["fields"] == {"serial": "This is read-only."}


def test_an_expression_is_refused(router):
    screen = router()
    for name, text in ("extra", '{"__jsExpr": "1"}'), ("extra", '"!!js 1"'):
        assert "Expressions are not accepted" in problems(screen.type(name, text).save(422))[name]


def test_an_editor_reads_a_shared_entry_but_cannot_change_it(site, router, admin):
    router(servers=SERVERS)
    store.share("router", True, seen=2, by=admin)
    site.as_new("editor")

    screen = Screen(site.signed_in("editor"), "router")

    assert 'value="alpha"' in screen.html
    assert 'id="save"' not in screen.html
    assert "input" not in {widget for name, widget in screen.controls.widgets.items() if name.startswith("f.")}
    screen.save(403, **{"f.note": "mine"})


def test_a_form_of_a_replaced_schema_is_not_misread(site, router):
    screen = router().type("note", "typed")
    site.api("POST", "plugins", {"name": "router", "schema": {"properties": {"note": {"type": "integer"}}}})

    assert "new schema" in screen.save(409)


@pytest.mark.parametrize(
    "more",
    [{"part": "nowhere", "act": "open"}, {"part": "note", "act": "add", "key": "k"}, {"part": "", "act": "?"}],
)
def test_a_request_that_fits_no_node_is_refused(browser, router, more):
    assert browser.submit("/entries/router/part/", router().data, **more).status_code == 400


def test_labels_and_help_follow_the_viewers_language(browser, router):
    described = {"description": "Plain", "x-cordis": {"descriptions": {"": "Plain", "zh-CN": "说明"}}}
    screen = router(schema={"properties": {"maxHTTPRetries": described, "b": {"x-zh": {"title": "乙"}}}})
    assert ">Max HTTP retries</label>" in screen.html

    browser.headers["Accept-Language"] = "zh-CN"
    translated = Screen(browser, "router").html

    assert "说明" in translated
    assert ">乙</label>" in translated
