"""What every form does: it is sent once, its failure stays, and live updates keep out of its way."""

import pytest
from playwright.sync_api import expect

from dshweb.team.models import Token
from providers.simulation import SimulatedResponse, Simulator
from tests.support.network import Held, await_polls


class Chat(Simulator):
    def routes(self):
        return {("POST", "/hook"): lambda request: SimulatedResponse(200, {})}


def posts_of(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


def click_again(page, button):
    """As the second half of a double click."""
    button.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


@pytest.fixture
def pool(site, tavily, page):
    site.add_entry(tavily, tavily.add_key(), tavily.add_key())
    page.goto("/pools/TAVILY_API_KEY/")
    return page


@pytest.mark.parametrize("server", ["slow", "quick"])
def test_a_double_click_makes_one_token(page, server):
    page.goto("/connect/")
    page.get_by_label("Name").fill("laptop")
    button, held, sent = page.get_by_role("button", name="Make token"), Held(page, "/connect/"), posts_of(page)

    button.click()
    if server == "slow":
        button.click()
    held.release()
    expect(page.locator("#new-token").first).to_be_visible()
    if server == "quick":
        click_again(page, button)

    page.get_by_label("Name").fill("desktop")
    button.click()
    expect(page.locator("td", has_text="desktop").first).to_be_visible()
    assert (len(sent), Token.objects.filter(name="laptop").count()) == (2, 1)


def test_pressing_again_while_the_next_page_loads_adds_one_entry(site, page):
    page.goto("/entries/+/?plugin=youcom")
    # Playwright cannot act on a page that is being left, so the page presses its own button once it is.
    page.evaluate("""() => document.addEventListener("htmx:afterRequest", () => {
        setTimeout(() => document.querySelector("main button.primary").click());
    }, { once: true })""")
    sent, next_page = posts_of(page), Held(page, "/entries/youcom/", "GET")

    page.get_by_role("button", name="Add entry").click(no_wait_after=True)
    next_page.served()()

    expect(page.locator("#editor")).to_be_visible()
    assert len(sent) == 1
    assert [entry["id"] for entry in site.api("GET", "entries")] == ["web", "youcom"]


def test_a_double_click_sends_one_test_and_a_later_click_another(site, page, settings):
    chat = Chat().start()
    try:
        settings.TRUSTED_UPSTREAMS = {chat.url}
        site.api("POST", "webhooks", {"name": "chat", "url": f"{chat.url}/hook", "format": "slack"})
        page.goto("/alerts/webhooks/")
        button, held = page.get_by_role("button", name="Send a test"), Held(page, "/test/")

        button.dblclick()
        held.served()()
        expect(button).not_to_contain_class("htmx-request")
        assert (len(chat.requests), held.routes) == (1, [])

        button.click()
        held.served()()
        assert len(chat.requests) == 2
    finally:
        chat.stop()


def test_a_form_that_the_browser_posts_itself_is_sent_once(site, new_page):
    page = new_page(base_url=site.url)
    page.goto("/accounts/login/")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill("not the password")

    allowed = page.evaluate("""() => {
        const form = document.querySelector("input[type=password]").form, events = [];
        addEventListener("submit", (event) => events.push(event), true);
        form.requestSubmit(), form.requestSubmit();
        return events.map((event) => !event.defaultPrevented);
    }""")

    assert allowed == [True, False]


def test_a_redirect_asks_before_it_drops_what_was_typed_meanwhile(site, tavily, pool):
    box, held, later = pool.get_by_label("Add keys"), Held(pool, "/keys/"), tavily.add_key()
    box.fill(tavily.add_key())
    pool.get_by_role("button", name="Add to the pool").click()
    deliver = held.served()
    box.fill(later)

    pool.once("dialog", lambda dialog: dialog.dismiss())
    with pool.expect_event("dialog"):
        deliver()

    expect(box).to_have_value(later)
    held.release()
    pool.get_by_role("button", name="Add to the pool").click()
    expect(pool.locator("#keys tbody tr")).to_have_count(4)


def test_answering_the_question_about_accounts_keeps_pasted_keys(site, tavily, pool):
    site.refresh()
    pool.get_by_label("Add keys").fill(pasted := tavily.add_key())

    pool.get_by_role("button", name="One account").click()

    expect(pool.get_by_text("Are these keys on one account?")).to_be_hidden()
    expect(pool.get_by_label("Add keys")).to_have_value(pasted)


@pytest.mark.parametrize(("button", "other_box"), [("Save", "Replace with"), ("Replace", "Label")])
def test_a_redirect_asks_before_it_drops_another_forms_draft(site, tavily, pool, button, other_box):
    pool.goto(f"/pools/TAVILY_API_KEY/keys/{site.pool()['keys'][0]['id']}/")
    typed = {"Label": "rotated", "Replace with": tavily.add_key()}
    for label, text in typed.items():
        pool.get_by_label(label).fill(text)

    pool.once("dialog", lambda dialog: dialog.dismiss())
    with pool.expect_event("dialog"):
        pool.get_by_role("button", name=button, exact=True).click()

    expect(pool.get_by_label(other_box)).to_have_value(typed[other_box])


def test_a_refusal_is_shown_after_its_row_has_been_redrawn(site, tavily, pool):
    first, second = (key["id"] for key in site.pool()["keys"])
    held = Held(pool, "/arrange/")
    pool.click(f"#pause-{first}")
    deliver_first = held.served()
    pool.click(f"#pause-{second}")
    late = held.next()
    deliver_first()
    expect(pool.locator(f"#pause-{first}")).to_have_attribute("title", "Resume")

    site.change_key(1, text=tavily.add_key())
    late.continue_()

    expect(pool.locator("#toast")).to_contain_text("Someone has replaced this key")
    assert "409" in pool.errors.pop()  # htmx logs a refusal that no listener in the page could claim


def test_a_late_answer_does_not_take_a_new_token_off_the_screen(page):
    page.goto("/connect/")
    held = Held(page, "/revoke/")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    deliver = held.served()
    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Make token").click()
    token = page.locator("#new-token").inner_text()

    with page.expect_response(lambda answer: answer.request.method == "GET" and answer.url.endswith("/connect/")):
        deliver()

    expect(page.locator("#new-token")).to_have_text(token)


def test_a_failure_takes_the_place_of_saved_and_outlasts_polls(site, pool):
    form = pool.locator("form", has=pool.get_by_label("Strategy"))
    pool.get_by_label("Strategy").select_option("primary-first")
    expect(form).to_contain_text("Saved.")

    pool.context.set_offline(True)
    pool.get_by_label("Strategy").select_option("round-robin")
    expect(pool.locator("#toast")).to_contain_text("cannot be reached")
    pool.context.set_offline(False)
    expect(pool.locator("#toast")).to_be_empty()

    expect(form).not_to_contain_text("Saved.")
    expect(form.get_by_role("alert")).to_contain_text("The server did not answer")
    form.get_by_role("button", name="Try again").click()
    expect(form).to_contain_text("Saved.")
    expect(form.get_by_role("alert")).to_have_count(0)
    assert site.pool()["strategy"] == "round-robin"


def test_the_failure_of_a_lone_button_outlasts_polls(site, tavily, page):
    site.add_entry(tavily, enabled=False)
    page.goto("/entries/web-search-tavily/")
    held = Held(page, "/switch/")

    page.get_by_role("button", name="Switch on").click()
    held.next().abort()
    await_polls(page)

    expect(page.locator("#toast")).to_contain_text("The server did not answer")
    held.release()
    page.get_by_role("button", name="Switch on").click()
    expect(page.get_by_role("button", name="Switch off")).to_be_visible()
    expect(page.locator("#toast")).to_be_empty()


def test_a_poll_from_before_a_write_does_not_undo_its_answer(site, tavily, page):
    site.add_entry(tavily, enabled=False)
    page.goto("/entries/web-search-tavily/")
    polls = Held(page, "/live/", "GET")
    deliver_poll = polls.served()

    page.get_by_role("button", name="Switch on").click()
    expect(page.locator("#status")).to_contain_text("Revision 2")
    deliver_poll()
    polls.next()

    expect(page.locator("#status")).to_contain_text("Revision 2")


def test_a_live_part_is_updated_under_the_focus_and_gives_it_back(site, tavily, page):
    site.add_entry(tavily, enabled=False)
    page.goto("/entries/web-search-tavily/")
    link = page.locator("#status").get_by_role("link", name="TAVILY_API_KEY")
    link.focus()

    site.configure(maxResults=9)

    expect(page.locator("#status")).to_contain_text("Revision 2")
    expect(link).to_be_focused()


@pytest.mark.parametrize("use", ["typing", "typed", "selecting text", "an open select"])
def test_a_live_part_waits_while_it_is_in_use(site, tavily, page, use):
    site.add_entry(tavily, enabled=False)
    page.goto("/entries/web-search-tavily/")
    polls, status = Held(page, "/live/", "GET"), page.locator("#status")
    status.evaluate("part => part.insertAdjacentHTML('beforeend', '<input><select><option>a</select>')")
    if use == "typing":
        status.locator("input").focus()
    elif use == "typed":
        status.locator("input").fill("half a word")
        page.get_by_label("Query").focus()
    elif use == "selecting text":
        status.locator("h2").select_text()
    else:
        status.locator("select").click()

    site.configure(maxResults=9)
    polls.release()

    expect(page.locator("#news")).to_contain_text("revision 2")
    expect(status).to_contain_text("Revision 1")
