"""The fields of the entry and plugin pages that no schema defines."""

import pytest


@pytest.fixture
def browser(site):
    return site.signed_in()


def test_an_entry_without_an_id_gets_a_free_one(site, browser):
    browser.submit("/entries/+/", plugin="youcom", id=" ")
    browser.submit("/entries/+/", plugin="youcom", enabled="on")

    entries = {entry["id"]: entry["enabled"] for entry in site.api("GET", "entries")}
    assert entries == {"web": True, "youcom": False, "youcom-2": True}


def test_switching_restoring_and_deleting_through_the_page(site, browser):
    browser.submit("/entries/+/", plugin="youcom")
    site.configure("youcom", includeNews=True)

    assert browser.submit("/entries/youcom/switch/", revision=2, enabled="true").status_code == 200
    browser.submit("/entries/youcom/restore/", revision=3, restore=1)
    assert (site.entry("youcom")["enabled"], site.entry("youcom")["user"]) == (True, {})
    assert browser.submit("/entries/youcom/switch/", htmx=False, revision=4, enabled="false").status_code == 302
    assert not site.entry("youcom")["enabled"]
    browser.submit("/entries/youcom/delete/", revision=5)
    assert site.get("/api/v1/entries/youcom").status_code == 404


@pytest.mark.parametrize("revision", ["", "-1", "one", "9" * 30])
def test_a_request_without_a_usable_revision_is_incomplete(site, browser, revision):
    for page in "", "check/", "switch/", "restore/", "delete/":
        answer = browser.submit(f"/entries/web/{page}", shown=1, restore=1, revision=revision)
        assert answer.status_code == 400
        assert "The request is incomplete" in answer.text


def test_an_uploaded_schema_is_named_after_its_file(browser):
    def upload(**fields):
        headers = {"X-CSRFToken": browser.cookies["dshweb_csrf"]}
        files = {"file": ("My Notes.schema.json", b"{}")}
        return browser.post("/plugins/import/", data=fields, files=files, headers=headers).text

    assert 'name="row" value="my-notes"' in " ".join(upload().split())
    assert "Either choose a file or paste its text." in upload(text="{}")
