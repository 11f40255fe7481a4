"""An entry's page on a slow network, and with someone else at work on the same entry."""

import re

import pytest
from playwright.sync_api import expect

from dshweb.entries.loading import get_snapshot
from tests.schemaforms.samples import ROUTER, SERVERS
from tests.support.network import Held, await_polls

TAVILY = "web-search-tavily"


@pytest.fixture
def router(site, page):
    site.api("POST", "plugins", {"name": "router", "schema": ROUTER})
    site.api("POST", "entries", {"id": "router", "plugin": "router", "base": {"servers": SERVERS}})
    page.goto("/entries/router/")
    return page


@pytest.fixture
def provider(site, tavily, page):
    site.add_entry(tavily, tavily.add_key(), enabled=False)
    page.goto(f"/entries/{TAVILY}/")
    return page


@pytest.fixture
def colleague(site):
    return site.as_new("editor", "eve")


def stored(row_id="router"):
    return get_snapshot(row_id).user


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save(page, revision):
    press(page, "Save")
    expect(page.locator("#save-status")).to_have_text(f"Saved as revision {revision}.")


def clash(page, label):
    return page.locator("#conflict tr", has_text=label)


def test_a_side_is_never_preselected_and_stays_chosen_when_refused_again(router, colleague):
    router.get_by_label("Retries").fill("1")
    router.get_by_label("Note").fill("mine")
    colleague.configure("router", retries=5, note="theirs")
    press(router, "Save")
    expect(router.locator("#conflict [type=radio]")).to_have_count(4)
    expect(router.locator("#conflict :checked")).to_have_count(0)

    clash(router, "Retries").get_by_label("5").check()
    press(router, "Apply my changes on top")
    expect(router.locator("#conflict")).to_contain_text("Choose a side")
    clash(router, "Note").get_by_label("mine").check()
    colleague.configure("router", verbose=False)
    expect(router.locator("#conflict")).to_contain_text("Verbose")
    press(router, "Apply my changes on top")

    expect(router.locator("#save-status")).to_have_text("Saved as revision 4.")
    assert stored() == {"retries": 5, "note": "mine", "verbose": False}


def test_redrawing_the_table_loses_no_choice_or_press_made_meanwhile(router, colleague):
    router.get_by_label("Retries").fill("1")
    colleague.configure("router", retries=5)
    press(router, "Save")
    expect(clash(router, "Retries")).to_be_visible()
    checks = Held(router, "/check/")

    router.locator("#f-retries").fill("7")
    deliver = checks.served()
    clash(router, "Retries").get_by_label("5").check()
    press(router, "Apply my changes on top")
    checks.release()
    deliver()

    expect(router.locator("#save-status")).to_have_text("Nothing to save.")
    assert stored() == {"retries": 5}


def test_what_is_typed_during_a_slow_save_stays_and_is_saved_next(router):
    router.get_by_label("Retries").fill("1")
    router.get_by_label("Note").fill("first")
    router.locator(".item").first.get_by_role("button", name="Move down").click()
    saves = Held(router, "/entries/router/")
    press(router, "Save")
    deliver = saves.served()

    router.get_by_label("Retries").fill("")
    router.locator(".item").first.get_by_label("Port").fill("81")
    router.get_by_label("Note").fill("first and second")
    saves.release()
    deliver()

    expect(router.locator("#status")).to_contain_text("Revision 2")
    expect(router.get_by_label("Note")).to_have_value("first and second")
    expect(router.get_by_label("Note")).to_be_focused()
    expect(router.locator("#save-status")).to_have_text("Saved as revision 2. 3 unsaved changes")
    save(router, 3)
    assert stored() == {"note": "first and second", "servers": [SERVERS[1] | {"port": 81}, SERVERS[0]]}


def test_typing_while_a_conflict_is_applied_undoes_nothing_of_theirs(router, colleague):
    router.get_by_label("Retries").fill("1")
    colleague.configure("router", retries=5, verbose=False)
    press(router, "Save")
    clash(router, "Retries").get_by_label("5").check()
    router.get_by_label("Note").fill("first")
    saves = Held(router, "/entries/router/")
    press(router, "Apply my changes on top")
    deliver = saves.served()

    router.locator("#f-note").fill("second")
    press(router, "Save")
    saves.release()
    deliver()

    expect(router.locator("#save-status")).to_have_text("Saved as revision 4.")
    assert stored() == {"retries": 5, "verbose": False, "note": "second"}


def test_the_last_branch_chosen_on_a_slow_network_is_the_one_stored(router):
    parts, chooser = Held(router, "/part/"), router.get_by_label("Kind of Domains")
    chooser.select_option(label="auto")
    chooser.select_option(label="off")
    press(router, "Save")
    parts.release()

    expect(router.locator("#save-status")).to_have_text("Saved as revision 2.")
    assert stored() == {"domains": "off"}


def test_switching_the_tools_on_keeps_the_draft(site, tavily, page):
    site.add_entry(tavily, plugin="dsh-tavily", enabled=False)
    page.goto("/entries/dsh-tavily/")
    page.get_by_label("Single key").fill(key := tavily.add_key())

    press(page, "Switch on")

    expect(page.get_by_label("Offer the tools")).to_be_checked()
    expect(page.get_by_label("Single key")).to_have_value(key)
    page.get_by_label("Offer the tools").uncheck()
    save(page, 3)
    assert stored("dsh-tavily") == {"enabled": False, "apiKey": key}


@pytest.mark.parametrize("poll_arrives", ["before the save's answer", "after it"])
def test_ones_own_save_is_never_news(router, poll_arrives):
    router.get_by_label("Note").fill("mine")
    polls, saves = Held(router, "/live/", "GET"), Held(router, "/entries/router/")
    poll = polls.next()  # it names revision 1, and reaches the server after the save
    press(router, "Save")
    deliver_save = saves.served()

    if poll_arrives == "after it":
        deliver_save()
        expect(router.locator("#save-status")).to_have_text("Saved as revision 2.")
    poll.continue_()
    polls.next()

    expect(router.locator("#news")).to_be_empty()


def test_a_save_and_a_switch_at_once_do_not_conflict(site, provider):
    provider.get_by_label("Results").fill("7")
    switches = Held(provider, "/switch/")
    press(provider, "Switch on")
    deliver = switches.served()

    press(provider, "Save")
    deliver()

    expect(provider.locator("#save-status")).to_have_text("Saved as revision 3.")
    assert (site.entry()["enabled"], stored(TAVILY)) == (True, {"maxResults": 7})


def test_a_save_whose_answer_was_lost_can_be_sent_again(router):
    router.get_by_label("Note").fill("mine")
    saves = Held(router, "/entries/router/")
    press(router, "Save")
    lost = saves.next()
    lost.fetch()
    lost.abort()
    saves.release()
    await_polls(router)
    expect(router.locator(".savebar")).to_contain_text("The server did not answer")

    save(router, 2)


def test_a_lost_save_can_be_sent_again_when_its_key_was_tidied(provider, tavily):
    provider.get_by_label("Single key").fill(f'"{tavily.add_key()}"')
    saves = Held(provider, "/entries/web-search-tavily/")
    press(provider, "Save")
    lost = saves.next()
    lost.fetch()
    lost.abort()
    saves.release()
    expect(provider.locator(".savebar")).to_contain_text("The server did not answer")

    save(provider, 2)


@pytest.mark.parametrize("name", ["Save", "Test connection"])
def test_a_button_shows_that_it_is_waiting_for_a_slow_check(provider, name):
    checks, button = Held(provider, "/check/"), provider.get_by_role("button", name=name, exact=True)
    provider.get_by_label("Results").fill("7")
    deliver = checks.served()

    button.click()

    expect(button).to_have_css("cursor", "progress")
    checks.release()
    deliver()
    expect(button).not_to_have_css("cursor", "progress")


def test_a_test_clears_the_last_result_and_shows_progress(provider):
    outcome, card = provider.locator("#outcome"), provider.locator("#probe")
    press(provider, "Test connection")
    expect(outcome).to_contain_text("5 results")
    probes = Held(provider, "/probe/")

    press(provider, "Test connection")

    expect(outcome).to_be_empty()
    expect(card).to_contain_text("Testing…")
    probes.release()
    expect(outcome).to_contain_text("5 results")
    expect(card).not_to_contain_text("Testing…")


def test_a_result_is_not_taken_for_that_of_a_later_draft(provider):
    press(provider, "Test connection")
    expect(provider.locator("#outcome")).to_contain_text("5 results")

    provider.get_by_label("Results").fill("21")
    expect(provider.get_by_text("The draft has changed since this test.")).to_be_visible()
    press(provider, "Test connection")

    expect(provider.locator("#probe").get_by_role("alert")).to_contain_text("Must be at most 20.")
    expect(provider.locator("#outcome")).to_be_empty()
    expect(provider.get_by_text("The draft has changed since this test.")).to_be_hidden()


def test_the_price_of_a_test_follows_the_other_key_the_draft_and_the_pool(site, tavily, page):
    site.add_entry(tavily)
    page.goto(f"/entries/{TAVILY}/")
    cost, box, key, bodies = page.locator("#cost"), page.get_by_label("Another key"), tavily.add_key(), []
    page.on("request", lambda request: bodies.append(f"{request.url} {request.post_data}"))
    expect(cost).to_contain_text("spends none")

    box.fill(key)
    expect(cost).to_contain_text("for 1 credit.")
    page.get_by_label("Search depth").select_option("advanced")
    expect(cost).to_contain_text("for 2 credits.")
    box.fill(" ")
    expect(cost).to_contain_text("spends none")
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})

    expect(cost).to_contain_text("for 2 credits.")
    assert [body for body in bodies if key in body] == []


def test_an_open_export_follows_every_change(router, colleague):
    press(router, "Export as a patch row")
    row = router.locator("#export")
    expect(row).to_contain_text("id: router")

    router.get_by_label("Retries").fill("7")
    save(router, 2)
    expect(row).to_contain_text("retries: 7")
    colleague.configure("router", retries=8)
    expect(row).to_contain_text("retries: 8")


def test_an_open_export_follows_a_new_schema(site, router):
    router.get_by_label("Note").fill("mine")
    save(router, 2)
    press(router, "Export as a patch row")
    expect(router.locator("#export")).to_be_visible()

    site.api("POST", "plugins", {"name": "router", "schema": {"properties": {"note": {"type": "integer"}}}})

    expect(router.locator("#exported")).to_contain_text("invalid")


def test_the_sharing_card_follows_what_someone_else_does(site, router):
    site.api("POST", "entries/router/share", {"expectedRevision": 1, "shared": True})

    expect(router.locator("#share")).to_have_text("Stop sharing")


def test_an_open_export_follows_the_switch(provider):
    press(provider, "Export as a patch row")
    expect(provider.locator("#export")).to_contain_text("disabled: true")

    press(provider, "Switch on")

    expect(provider.locator("#export")).to_have_text(re.compile(r"^(?!.*disabled: true).*id: ", re.S))


def test_an_open_export_is_fetched_again_after_sharing(router):
    press(router, "Export as a patch row")
    expect(router.locator("#export")).to_be_visible()

    with router.expect_response(lambda answer: "export" in answer.url):
        press(router, "Share with the team")

    expect(router.locator("#export")).to_contain_text("id: router")


def test_choosing_a_providers_default_stores_it_for_every_widget(provider):
    provider.get_by_label("Results").fill("")
    provider.get_by_label("Results").fill("5")
    provider.get_by_label("Search depth").select_option("advanced")
    provider.get_by_label("Search depth").select_option("basic")
    provider.get_by_label("Allow a custom base URL").uncheck()
    provider.get_by_label("Allow a custom base URL").check()
    expect(provider.locator("#save-status")).to_have_text("3 unsaved changes")
    provider.locator("#field-apiKeyEnv").get_by_role("button", name="Set it here").click()
    save(provider, 2)

    chosen = {"maxResults": 5, "searchDepth": "basic", "allowCustomBaseURL": True, "apiKeyEnv": "TAVILY_API_KEY"}
    assert stored(TAVILY) == chosen


def test_finding_shows_every_match_and_counts_them(site, page):
    fields = {f"{kind}{n}": {"type": "integer"} for kind in ("timeout", "size") for n in range(14)}
    schema = {"properties": {f"group{n}": {"properties": fields} for n in range(8)}}
    site.api("POST", "plugins", {"name": "large", "schema": schema})
    site.api("POST", "entries", {"id": "large", "plugin": "large"})
    page.goto("/entries/large/")
    searches = Held(page, "/find/")

    page.get_by_label("Find a field").fill("size1")
    searches.next()  # it is never answered
    searches.release()
    page.get_by_label("Find a field").fill("timeout")

    expect(page.locator("#fields .field:visible")).to_have_count(112)
    expect(page.locator(".finder")).to_contain_text("112 fields match.")
