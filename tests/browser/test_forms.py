"""Forms in Chromium, used as a person would use them."""

import json
import re

import pytest
from playwright.sync_api import expect

from dshweb.entries.loading import get_snapshot
from tests.schemaforms.samples import ROUTER, SERVERS


@pytest.fixture
def router(site, page):
    site.api("POST", "plugins", {"name": "router", "schema": ROUTER})
    site.api("POST", "entries", {"id": "router", "plugin": "router"})
    site.configure("router", servers=SERVERS, headers={"Accept": "text/html", "Authorization": "Bearer hush-3"})
    page.goto("/entries/router/")
    return page


def stored(row_id="router"):
    return get_snapshot(row_id).user


def node(page, name):
    return page.locator(f'[data-node="{name}"]')


def save(page, revision):
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#save-status")).to_have_text(f"Saved as revision {revision}.")


def test_items_are_added_moved_and_removed_with_their_secrets(router):
    items = node(router, "servers").locator(".item")
    router.get_by_role("button", name="Add to Servers").click()
    items.nth(2).get_by_label("Name").fill("gamma")
    items.nth(2).get_by_label("API key").fill("hush-typed")
    items.nth(2).get_by_label("Port").fill("0")
    items.nth(2).get_by_role("button", name="Move up").click()
    router.keyboard.press("Enter")  # the button kept the focus
    items.nth(1).get_by_role("button", name="Remove").click()

    router.get_by_role("button", name="Save").click()
    expect(router.locator("#save-status")).to_contain_text("Not saved")
    expect(items.nth(0)).to_contain_text("Must be at least 1.")
    items.nth(0).get_by_label("Port").fill("8")
    save(router, 3)

    assert stored()["servers"] == [{"name": "gamma", "port": 8, "apiKey": "hush-typed"}, SERVERS[1]]
    assert "hush" not in router.content()


def test_a_map_gains_renames_and_loses_pairs(router):
    for key in "Accept", "X-Api-Key":
        router.get_by_label("New name in Headers").fill(key)
        router.keyboard.press("Enter")
        if key == "Accept":
            expect(node(router, "headers")).to_contain_text("This name is already used here.")
    expect(router.get_by_label("X-Api-Key", exact=True)).to_have_attribute("type", "password")
    router.get_by_label("X-Api-Key", exact=True).fill("hush-typed")
    router.get_by_label("Name of Accept").fill("Accept.Language")
    node(router, "headers").locator(".pair").nth(1).get_by_role("button", name="Remove").click()
    save(router, 3)

    assert stored()["headers"] == {"Accept.Language": "text/html", "X-Api-Key": "hush-typed"}


def test_only_the_chosen_branch_is_stored_and_the_form_reopens_on_it(router):
    chooser = router.get_by_label("Kind of Domains")
    chooser.select_option(label="A list")
    router.get_by_role("button", name="Add to Domains").click()
    router.get_by_label("New item").fill("example.org")
    chooser.select_option(label="off")
    expect(router.get_by_label("New item")).to_have_count(0)
    chooser.select_option(label="A list")
    expect(router.get_by_label("New item")).to_have_value("example.org")
    chooser.select_option(label="off")
    save(router, 3)

    assert stored()["domains"] == "off"
    router.reload()
    expect(chooser.locator("option:checked")).to_have_text("off")


def test_a_condition_brings_its_field_in_and_recursion_opens_on_demand(router):
    expect(router.get_by_label("Proxy URL")).to_be_hidden()
    router.get_by_label("Mode").select_option("proxy")
    expect(node(router, "proxyUrl")).to_contain_text("This is required.")
    router.get_by_label("Proxy URL").fill("https://proxy.example/")
    for name in "rule.otherwise", "rule.otherwise.otherwise":
        node(router, name).locator("summary").first.click()
    router.locator('[id="f-rule.otherwise.otherwise.match"]').fill("*.cn")
    save(router, 3)

    assert stored()["rule"] == {"otherwise": {"otherwise": {"match": "*.cn"}}}
    assert stored()["proxyUrl"] == "https://proxy.example/"


def test_the_filter_finds_a_field_in_a_section_that_was_never_loaded(site, page):
    groups = {f"group{g}": {"properties": {f"field{g}x{f}": {"type": "integer"} for f in range(20)}} for g in range(10)}
    site.api("POST", "plugins", {"name": "large", "schema": {"properties": groups}})
    site.api("POST", "entries", {"id": "large", "plugin": "large"})
    page.goto("/entries/large/")
    expect(page.locator("#fields .field")).to_have_count(0)

    page.get_by_label("Find a field").fill("field7x13")

    expect(page.locator("#fields .field:visible")).to_have_count(1)
    page.locator("#fields input:visible").fill("4")
    save(page, 2)
    assert stored("large") == {"group7": {"field7x13": 4}}


def test_a_conflict_shows_three_sides_and_each_clash_is_a_choice(site, router):
    router.get_by_label("Retries").fill("1")
    router.get_by_label("Note").fill("mine")
    router.get_by_label("Password").fill("hush-typed")
    site.configure("router", retries=5, verbose=False)
    expect(router.locator("#news")).to_contain_text(re.compile(r"admin edited it.*Retries:\s+not set\s+→\s+5", re.S))

    router.get_by_role("button", name="Save").click()
    clash = router.locator("#conflict tr", has_text="Retries")
    expect(clash.locator("code")).to_have_text(["not set", "5", "1"])
    assert "hush" not in router.content()
    clash.get_by_label("5").check()
    router.get_by_role("button", name="Apply my changes on top").click()
    expect(router.locator("#save-status")).to_have_text("Saved as revision 4.")

    wanted = {"retries": 5, "verbose": False, "note": "mine", "password": "hush-typed"}
    assert {name: stored()[name] for name in wanted} == wanted
    for revision in 5, 6:
        router.get_by_label("Note").fill(f"again {revision}")
        save(router, revision)


def test_a_restore_brings_back_the_settings_and_keeps_todays_secrets(site, router):
    site.configure("router", retries=5, servers=[{"name": "beta", "apiKey": "hush-rotated"}])
    router.get_by_role("link", name="History").click()
    expect(router.locator("#revision-3")).to_contain_text(re.compile(r"Retries\s*not set\s*5"))
    router.on("dialog", lambda dialog: dialog.accept())

    router.locator("#revision-2").get_by_role("button", name="Restore").click()

    expect(router.get_by_text("Restored revision 2 as revision 4.")).to_be_visible()
    assert "retries" not in stored()
    assert stored()["servers"] == [{"name": "alpha", "port": 80}, {"name": "beta", "apiKey": "hush-rotated"}]
    assert "hush" not in router.content()


def test_errors_as_one_types_a_reset_and_a_new_pool(site, page, tavily):
    site.add_entry(tavily, enabled=False)
    site.configure(snippetChars=900)
    page.goto("/entries/web-search-tavily/")

    page.get_by_label("Results").fill("21")
    expect(page.locator("#error-maxResults")).to_have_text("Must be at most 20.")
    expect(node(page, "maxResults")).to_contain_text("Edited")
    node(page, "maxResults").get_by_role("button", name="Reset").click()
    expect(node(page, "maxResults")).to_contain_text("Default")
    expect(page.locator("#error-maxResults")).to_be_empty()
    node(page, "snippetChars").get_by_role("button", name="Reset").click()
    expect(page.get_by_label("Snippet length")).to_have_value("1600")
    page.get_by_label("Key pool").select_option(label="New pool…")
    page.get_by_label("Name of the new pool").fill("RESEARCH")
    save(page, 3)

    assert stored("web-search-tavily") == {"apiKeyEnv": "RESEARCH"}
    assert site.pool("RESEARCH")["keys"] == []


def test_a_draft_survives_a_lost_connection_and_leaving_asks_first(router):
    router.get_by_label("Password").fill("hush-typed")
    router.context.set_offline(True)
    router.get_by_label("Kind of Domains").select_option(label="off")
    expect(router.get_by_label("Kind of Domains")).to_have_value("")
    router.get_by_role("button", name="Save").click()
    expect(router.locator(".savebar")).to_contain_text("The server did not answer")
    router.context.set_offline(False)

    router.once("dialog", lambda dialog: dialog.dismiss())
    with router.expect_event("dialog") as asked:
        router.get_by_role("link", name="History").click(no_wait_after=True)
    assert asked.value.type == "beforeunload"
    save(router, 3)

    assert stored()["password"] == "hush-typed"


def test_a_file_is_previewed_imported_and_given_an_entry(page):
    page.goto("/entries/")
    page.get_by_role("main").get_by_role("link", name="Plugins").click()
    page.get_by_role("link", name="Import a schema").click()
    content = json.dumps(ROUTER).encode("utf-16")  # as PowerShell's > writes it
    page.get_by_label("File").set_input_files({"name": "router.schema.json", "mimeType": "", "buffer": content})
    page.get_by_role("button", name="See what it holds").click()
    expect(page.locator("#preview")).to_contain_text("servers")
    page.get_by_role("button", name="Import the chosen").click()
    page.get_by_role("button", name="Add entry").click()

    page.get_by_label("Retries").fill("0")
    save(page, 2)
    assert stored() == {"retries": 0}
