import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from tests.support.site import PASSWORD, Site


def test_invite_budget_and_remove_a_member(site, tavily, page, new_page):
    site.add_entry(tavily, tavily.add_key())
    page.goto("/team/")
    page.get_by_role("button", name="Make a link").click()

    joiner = new_page()
    joiner.goto(page.locator("#link pre").inner_text())
    joiner.get_by_label("Name").fill("新成员")
    joiner.get_by_label("Password").fill(PASSWORD)
    joiner.get_by_label("Repeat it").fill("something else")
    joiner.get_by_role("button", name="Continue").click()
    expect(joiner.get_by_text("The two passwords differ.")).to_be_visible()
    joiner.get_by_label("Repeat it").fill(PASSWORD)
    joiner.get_by_role("button", name="Continue").click()
    joiner.get_by_role("link", name="Connect", exact=True).click()
    expect(joiner.get_by_role("link", name="Team")).to_have_count(0)
    joiner.get_by_label("Name").fill("laptop")
    joiner.get_by_role("button", name="Make token").click()
    laptop = Site(site.url, joiner.locator("#new-token").inner_text())

    page.reload()
    page.get_by_role("link", name="新成员").click()
    page.get_by_label("Credits a day").fill("2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("tr", has_text="新成员")).to_contain_text("0 of 2")
    assert laptop.statuses(3) == [200, 200, 429]

    page.get_by_role("link", name="新成员").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove from the team").click()
    expect(page.get_by_text("Removed 新成员.")).to_be_visible()
    joiner.reload()
    expect(joiner.get_by_role("heading", name="Sign in")).to_be_visible()
    assert laptop.statuses(1) == [401]


def fill_and_save(page, label, text):
    page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Save").click()


def test_saving_a_member_changes_only_what_was_edited(site, page):
    site.as_new("admin", "other")
    page.goto("/team/members/other/")
    site.api("PATCH", "members/other", {"role": "member", "monthlyCredits": 900})

    fill_and_save(page, "Credits a day", "50")

    expect(page.get_by_text("Saved.")).to_be_visible()
    saved = site.api("GET", "members/other")
    assert (saved["role"], saved["dailyCredits"], saved["monthlyCredits"]) == ("member", 50, 900)


def test_a_field_that_someone_else_changed_too_is_refused_and_the_draft_stays(site, page):
    site.as_new("member")
    page.goto("/team/members/member/")
    site.api("PATCH", "members/member", {"role": "editor", "dailyCredits": 1000})
    page.get_by_label("Credits a month").fill("700")

    fill_and_save(page, "Credits a day", "50")
    expect(page.get_by_text("changed “Credits a day” to 1000")).to_be_visible()
    assert site.api("GET", "members/member")["monthlyCredits"] is None

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    saved = site.api("GET", "members/member")
    assert (saved["role"], saved["dailyCredits"], saved["monthlyCredits"]) == ("editor", 50, 700)


def test_revoking_and_resetting_leave_the_members_form_alone(site, page):
    script = site.as_new("member")
    script.api("POST", "tokens", {"name": "spare"})
    page.goto("/team/members/member/")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Credits a day").fill("50")

    page.locator("tr", has_text="spare").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("spare")).to_have_count(0)
    expect(page.get_by_label("Credits a day")).to_have_value("50")

    page.get_by_role("button", name="Make a password link").click()
    expect(page.get_by_text("No tokens yet.")).to_be_visible()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#link pre")).to_have_count(0)
    expect(page.get_by_label("Credits a day")).to_have_value("50")


def switch_language(page):
    """To Chinese, and back."""
    for language in "zh-hans", "en":
        page.locator(f"button[value={language}]").click()
        expect(page.locator("html")).to_have_attribute("lang", language)


def test_a_new_token_stays_until_it_is_dismissed(site, page):
    page.goto("/connect/")
    page.on("dialog", lambda dialog: dialog.accept())
    secrets = []
    for name in "first", "second":
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Make token").click()
        expect(page.locator("tr", has_text=name)).to_be_visible()
        secrets.append(page.locator("#new-token").inner_text())

    page.locator("tr", has_text="test").get_by_role("button", name="Revoke").click()
    expect(page.locator("tr", has_text="test")).to_have_count(0)
    switch_language(page)

    expect(page.locator(".notice pre")).to_have_text(secrets[::-1])
    elsewhere = site.signed_in().get("/connect/").text + str(list(Session.objects.values()))
    assert [secret for secret in secrets if secret in elsewhere] == []

    page.get_by_role("button", name="Dismiss").first.click()
    expect(page.locator(".notice pre")).to_have_text(secrets[:1])
    page.reload()
    assert secrets[1] not in page.content()


@pytest.mark.parametrize(
    ("path", "button"), [("/team/", "Make a link"), ("/team/members/member/", "Make a password link")]
)
def test_a_new_link_stays_until_it_is_dismissed(site, page, path, button):
    site.as_new("member")
    page.goto(path)
    page.get_by_role("button", name=button).click()
    url = page.locator("#link pre").inner_text()

    switch_language(page)
    expect(page.locator("#link pre")).to_have_text([url])

    page.goto("/team/")
    page.get_by_role("button", name="Make a link").click()
    expect(page.locator("#link pre")).to_have_count(2)
    page.get_by_role("button", name="Withdraw").first.click()
    expect(page.locator("#link pre")).to_have_text([url])

    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#link pre")).to_have_count(0)
    page.reload()
    assert url not in page.content()
    assert site.get(url).status_code == 200
