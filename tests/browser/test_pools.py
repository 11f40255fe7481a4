"""An admin looks after a pool."""

import re

import pytest
from playwright.sync_api import expect

from providers.tavily.simulator import error
from tests.support.browser import sign_in


@pytest.fixture
def keys(site, tavily, page):
    made = [tavily.add_key(used=100), tavily.add_key(used=200), "tvly-revoked-0000000000"]
    site.add_entry(tavily, *made)
    page.goto("/pools/TAVILY_API_KEY/")
    return made


def row(page, key):
    return page.locator("#keys tr", has_text=key[-4:])


def test_testing_all_keys_shows_progress_and_costs_no_credit(page, tavily, keys):
    page.get_by_role("button", name="Test all keys").click()

    expect(page.locator("#test")).to_contain_text("Tested 3 of 3 keys")
    expect(page.locator("#test li")).to_have_text(
        [re.compile("accepts"), re.compile("accepts"), re.compile("Wrong key")]
    )
    expect(row(page, keys[2])).to_contain_text("Invalid")
    assert [request.path for request in tavily.requests] == ["/usage"] * 3


def test_arranging_labelling_replacing_and_deleting(site, page, tavily, keys):
    page.get_by_label("Strategy").select_option("primary-first")
    expect(page.locator("#strategy-status")).to_have_text("Saved.")
    row(page, keys[1]).get_by_role("button", name="Make primary").click()
    expect(row(page, keys[1])).to_contain_text("Primary")
    row(page, keys[0]).get_by_role("button", name="Pause").click()
    expect(row(page, keys[0]).get_by_role("button", name="Resume")).to_be_focused()

    row(page, keys[2]).get_by_role("link").click()
    page.get_by_label("Replace with").fill(keys[0])
    page.get_by_role("button", name="Replace").click()
    expect(page.get_by_text("already in this pool")).to_be_visible()
    page.get_by_label("Label").fill("<b>Old</b>")
    page.get_by_role("button", name="Save").click()
    expect(row(page, keys[2])).to_contain_text("<b>Old</b>")

    row(page, keys[2]).get_by_role("link").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete this key").click()
    expect(page.locator("#keys tbody tr")).to_have_count(2)
    site.search()
    assert (site.states(), tavily.requests[-1].key) == (["active", "paused"], keys[1])


def test_correcting_a_keys_account(site, page, keys):
    site.refresh()
    row(page, keys[1]).get_by_role("link").click()
    page.get_by_role("button", name="Correct that").click()
    page.get_by_label("Account").select_option(index=1)
    page.get_by_role("button", name="Confirm").click()

    expect(row(page, keys[0])).to_contain_text("shared by 2 keys")


def test_one_poll_shows_a_benched_key_without_disturbing_what_is_being_typed(site, page, tavily, keys):
    polled = set()
    page.on("request", lambda request: request.method == "GET" and polled.add(request.url))
    page.get_by_label("Add keys").fill("tvly-half-typ")
    tavily.script(error(432, "Over the plan's limit."))

    site.search()

    expect(row(page, keys[0])).to_contain_text(re.compile(r"Spent.*Over the plan's limit.*Back when", re.S))
    expect(page.get_by_label("Add keys")).to_be_focused()
    expect(page.get_by_label("Add keys")).to_have_value("tvly-half-typ")
    assert len({url for url in polled if "/static/" not in url}) == 1


def test_a_pools_page_follows_what_someone_else_does(site, page, tavily, keys):
    row(page, keys[1]).get_by_role("button", name="Pause").focus()
    added, replacement = tavily.add_key(), tavily.add_key()

    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": added})
    site.change_key(2, text=replacement)
    site.change_key(3, position=0)
    site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][1]['id']}")
    site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": "lowest-usage"})

    expect(page.locator("#keys tbody tr")).to_contain_text([key[-4:] for key in (added, keys[1], replacement)])
    expect(page.locator("#keys tbody tr")).to_have_count(3)
    expect(page.get_by_label("Strategy")).to_have_value("lowest-usage")
    expect(row(page, keys[1]).get_by_role("button", name="Pause")).to_be_focused()


def test_a_keys_page_follows_too_and_never_acts_on_its_replacement(site, page, tavily, keys):
    row(page, keys[0]).get_by_role("link").click()
    expect(page.get_by_label("Replace with")).to_be_visible()
    site.change_key(0, paused=True)
    expect(page.get_by_role("main")).to_contain_text("Paused")

    site.change_key(0, text=tavily.add_key())
    expect(page.get_by_text("Someone has replaced this key.")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete this key").click()
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()
    assert len(site.states()) == 3

    site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][0]['id']}")
    expect(page.get_by_text("Someone has deleted this key.")).to_be_visible()


def test_a_label_that_someone_else_changed_is_replaced_only_knowingly(site, page, keys):
    row(page, keys[0]).get_by_role("link").click()
    page.get_by_label("Label").fill("Mine")
    site.change_key(0, label="Theirs")

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Someone else has changed the label to “Theirs”.")).to_be_visible()
    expect(page.get_by_label("Label")).to_have_value("Mine")
    page.get_by_role("button", name="Save").click()

    expect(row(page, keys[0])).to_contain_text("Mine")


def test_the_lists_of_pools_and_of_entries_follow(site, page, youcom, keys):
    page.goto("/pools/")
    site.add_entry(youcom)
    expect(page.get_by_role("link", name="YDC_API_KEY")).to_be_visible()

    page.goto("/entries/")
    site.switch("web-search-tavily", False)
    expect(page.get_by_text("Searches fail.")).to_be_visible()


def test_an_open_entry_asks_before_switching_off_once_it_has_come_to_serve(site, page, youcom, keys):
    site.add_entry(youcom, youcom.add_key())
    page.goto("/entries/youcom/")
    site.switch("web-search-tavily", False)
    expect(page.locator("#status")).to_contain_text("Serves search")
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))

    page.get_by_role("button", name="Switch off").click()

    assert questions == ["The team's searches will fail. The team's fetches will fail. Switch it off?"]
    assert site.entry("youcom")["enabled"]


def test_keys_that_the_vendors_limit_left_untested_are_not_counted_as_tested(site, page, tavily):
    site.add_entry(tavily, *(tavily.add_key() for _ in range(14)))
    page.goto("/pools/TAVILY_API_KEY/")

    page.get_by_role("button", name="Test all keys").click()

    expect(page.locator("#test li:visible")).to_have_count(14)
    expect(page.locator("#test")).to_contain_text("Tested 10 of 14 keys")
    expect(page.locator("#test li").last).to_contain_text(re.compile(r"no more usage calls until 20\d\d"))


def test_an_ended_sign_in_is_said_plainly_and_the_draft_survives_it(site, page, tavily, keys):
    page.get_by_label("Add keys").fill(tavily.add_key())
    page.context.clear_cookies(name="dshweb_session")
    expect(page.locator("#toast")).to_contain_text("Your sign-in has ended")

    sign_in(page.context.new_page(), site.url).close()
    page.get_by_role("button", name="Add to the pool").click()

    expect(page.locator("#keys tbody tr")).to_have_count(4)
