from playwright.sync_api import expect

from dshweb.alerts import incidents
from tests.support.usage import table


def test_the_overview_moves_by_itself_and_leads_to_the_call_and_the_key(site, tavily, page):
    site.add_entry(tavily, "tvly-dev-" + "0" * 32, tavily.add_key())
    page.goto("/")
    expect(page.get_by_text("Get to the first search")).to_be_visible()
    site.search()
    site.post("/gateway/tavily/search", json={"query": "x" * 1501})
    incidents.review()
    expect(page.get_by_role("img", name="Calls and failures over time")).to_be_visible()
    expect(page.get_by_text("Get to the first search")).to_have_count(0)

    page.get_by_role("link", name="50.0%").click()
    expect(page.locator("tbody")).to_contain_text(["Bad request"])
    page.get_by_label("Outcome").select_option("Wrong key")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_contain_text(["Wrong key", "Answered"])
    export = page.get_by_role("link", name="Export CSV").get_attribute("href")
    assert [row["outcome"] for row in table(site.signed_in().get(export))] == ["wrong_key"]

    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.get_by_role("link", name="Alerts")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Alerts").click()
    page.get_by_role("link", name="Replace the key").click()
    expect(page.get_by_label("Replace with")).to_be_visible()


def test_adding_and_testing_a_webhook(page, chat):
    page.goto("/alerts/")
    page.get_by_role("link", name="Send alerts to a chat").click()
    page.get_by_label("Name").fill("值班群")
    page.get_by_label("URL").fill(chat.address("feishu"))
    page.get_by_label("Signing secret").fill(chat.sign_with())
    page.get_by_role("button", name="Add the webhook").click()
    expect(page.get_by_text("Slack's webhooks take no signing secret.")).to_be_visible()
    page.get_by_label("Format").select_option("Feishu")
    page.get_by_role("button", name="Add the webhook").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("Delivered")).to_be_visible()
    assert len(chat.messages) == 1

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted 值班群.")).to_be_visible()


def test_a_cold_load_of_a_providers_form_is_small(site, tavily, page, new_page):
    site.add_entry(tavily, tavily.add_key())
    cold = new_page(base_url=site.url, storage_state=page.context.storage_state())
    cold.goto("/entries/web-search-tavily/", wait_until="networkidle")
    expect(cold.get_by_role("button", name="Test connection")).to_be_visible()
    sizes = cold.evaluate("performance.getEntries().map(entry => entry.transferSize ?? 0)")
    assert 20_000 < sum(sizes) <= 150_000
