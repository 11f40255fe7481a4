"""From an empty folder to a moving gauge, through the real command and a real browser."""

import re

from playwright.sync_api import expect

from providers.simulation import SimulatedAccount
from tests.support.site import PASSWORD, Site


def walk_through(installation, tavily, page):
    installation.trust(tavily)
    server = installation.serve()

    page.goto(re.search(r"http://\S+/setup/\S+", server.output)[0])
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Repeat it").fill(PASSWORD)
    page.get_by_role("button", name="Continue").click()

    page.get_by_role("link", name="Entries").first.click()
    page.get_by_role("link", name="Add an entry").click()
    page.get_by_label("web-search-tavily").check()
    page.get_by_role("button", name="Add entry").click()
    page.get_by_label("Base URL", exact=True).fill(tavily.url)
    page.get_by_label("Allow a custom base URL").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#save-status")).to_have_text("Saved as revision 2.")
    page.get_by_role("button", name="Switch on").click()
    expect(page.locator("#status")).to_contain_text("Ready")
    entry_url = page.url

    shared = SimulatedAccount(limit=1000)
    keys = [
        tavily.add_key(account=shared, used=300),
        tavily.add_key(account=shared, used=200),
        tavily.add_key(used=100),
    ]
    page.get_by_role("link", name="Add keys").click()
    page.get_by_label("Add keys").fill(f"{keys[0]}，{keys[1]}\r\nTAVILY_API_KEY={keys[2]}\n{keys[0]}\nhello")
    expect(page.locator("#preview")).to_contain_text(re.compile(r"3 new\s+1 duplicate\s+1 unusable"))
    page.get_by_role("button", name="Add to the pool").click()
    expect(page.locator(".figure")).to_have_text("At least 1,400 left")  # the shared account counts once
    pool_url = page.url

    page.goto(entry_url)
    page.get_by_label("Search depth").select_option("advanced")
    expect(page.locator("#cost")).to_have_text("One real search, for 2 credits.")
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#outcome")).to_contain_text("5 results")
    expect(page.locator("#outcome")).to_contain_text(keys[0][-4:])
    assert tavily.calls("/search")[0].body["search_depth"] == "advanced"

    other = page.context.new_page()
    other.goto(entry_url)
    expect(other.get_by_label("Search depth")).to_have_value("basic")  # the probe saved nothing
    other.get_by_label("Results").fill("7")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#save-status")).to_have_text("Saved as revision 4.")

    other.get_by_role("button", name="Save").click()
    expect(other.locator("#conflict")).to_contain_text(re.compile(r'admin edited it.*Search depth.*"advanced"', re.S))
    expect(other.get_by_label("Results")).to_have_value("7")
    other.get_by_role("button", name="Apply my changes on top").click()
    expect(other.locator("#save-status")).to_have_text("Saved as revision 5.")
    expect(other.get_by_label("Search depth")).to_have_value("advanced")

    other.goto(f"{server.url}/connect/")
    other.get_by_label("Name").fill("laptop")
    other.get_by_role("button", name="Make token").click()
    token = other.locator("#new-token").inner_text()
    other.close()

    page.goto(pool_url)
    expect(page.locator(".figure")).to_have_text("At least 1,398 left")
    with Site(server.url, token) as member:
        assert [len(member.search().json()["sources"]) for _ in range(3)] == [7, 7, 7]
    expect(page.locator(".figure")).to_have_text("At least 1,392 left")
    page.close()
    assert server.stop() == 0
    return keys, server


def test_from_first_start_to_a_gauge_that_moves(installation, tavily, new_page):
    keys, server = walk_through(installation, tavily, new_page())

    stored = b"".join(file.read_bytes() for file in installation.folder.iterdir())
    assert [key for key in keys if key in server.output or key.encode() in stored] == []
