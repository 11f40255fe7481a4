"""An error that is about one field stands beside it."""

from playwright.sync_api import expect


def error_beside(page, name):
    return page.locator(f"[name={name}][aria-invalid] + [role=alert]")


def test_each_error_stands_beside_its_field_until_it_is_put_right(page, chat):
    page.goto("/alerts/webhooks/")
    page.locator("[name=name]").fill("https://example.org/")
    page.locator("[name=url]").fill("not an address")
    page.get_by_role("button", name="Add the webhook").click()
    expect(error_beside(page, "name")).to_contain_text("looks like a URL")
    expect(error_beside(page, "url")).to_contain_text("must be an HTTP(S) address")

    page.locator("[name=name]").fill("On call")
    page.get_by_role("button", name="Add the webhook").click()
    expect(page.locator("[name=name]")).not_to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("alert")).to_have_count(1)
    expect(page.locator("[name=url]")).to_have_value("not an address")

    page.locator("[name=url]").fill(chat.address("slack"))
    page.get_by_role("button", name="Add the webhook").click()
    expect(page.get_by_text("Added On call.")).to_be_visible()


def test_a_django_forms_own_error_stands_beside_its_field(page):
    page.goto("/team/members/admin/")
    page.get_by_label("Credits a day").fill("9999999999")
    page.get_by_role("button", name="Save").click()
    expect(error_beside(page, "daily_credits")).to_contain_text("less than or equal to 1000000000")
