"""Importing, exporting and sharing, in Chromium."""

from playwright.sync_api import expect

from tests.dsh.client.laptop import Laptop
from tests.dsh.team import add_plugin
from tests.dsh.test_import import FILES, ONE, TWO, pooled
from tests.support.needs import eventually


def chosen(files):
    return [{"name": name, "mimeType": "text/plain", "buffer": text.encode()} for name, text in files.items()]


def test_import_with_a_preview_then_export(site, page):
    page.goto("/connect/")
    page.get_by_role("link", name="Import an existing set-up").click()
    home, button = page.get_by_label("Files from DSH's home"), page.get_by_role("button", name="Import")

    home.set_input_files(chosen({"settings.yaml": "a: 1\n b: 2\n"}))
    expect(page.locator("#preview")).to_contain_text("settings.yaml, line 2")

    home.set_input_files(chosen(FILES | {"settings.yaml": "web-search-tavily: {maxResults: 99}"}))
    expect(page.locator("#preview")).to_contain_text("maxResults: Must be at most 20")
    expect(page.locator("#left-out")).to_contain_text("GITHUB_TOKEN")
    expect(button).to_be_disabled()
    page.get_by_label("web-search-tavily").uncheck()
    expect(button).to_be_enabled()
    assert "planted" not in page.content()
    assert pooled() == {}

    button.click()
    expect(page.get_by_role("status")).to_contain_text("New entries: 3. New keys: 4.")
    assert pooled()["TAVILY_API_KEY"] == [ONE, TWO]

    page.goto("/entries/you/")
    page.get_by_role("button", name="Export as a patch row").click()
    expect(page.locator("#export")).to_contain_text("includeNews: false")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download it").click()
    assert download.value.path().read_text() == page.locator("#export").text_content()


def test_a_value_saved_in_the_browser_takes_effect_in_a_running_dsh(site, tavily, page, tmp_path):
    site.add_entry(tavily, tavily.add_key())
    laptop = Laptop(tmp_path / "home", site)
    laptop.has_dsh, dsh = True, laptop.dsh
    dump = dsh.dump("--dump-config-schema")
    (plugin,) = site.post("/api/v1/plugins/import?rows=bash-sandbox", content=dump).json()["imported"]
    site.api("POST", "entries", {"id": "bash-sandbox", "plugin": plugin, "enabled": True})
    site.api("POST", "entries", {"id": "not-installed", "plugin": plugin, "enabled": True})
    site.api("POST", "entries/not-installed/share", {"expectedRevision": 1, "shared": True})
    laptop.write("settings.yaml", "web-search-deepseek:\n  maxUses: 2\n")
    laptop.connect()

    with dsh.web() as host:
        before = host.settings()["bash-sandbox"]
        assert host.settings()["web-search-deepseek"]["maxUses"] == 2
        page.goto("/entries/bash-sandbox/")
        page.get_by_label("Grace ms").fill("4321")
        page.get_by_role("button", name="Share with the team").click()  # the draft and its fence survive this
        expect(page.get_by_role("button", name="Stop sharing")).to_be_visible()
        expect(page.get_by_role("button", name="Switch off")).to_be_visible()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#save-status")).to_have_text("Saved as revision 3.")
        page.get_by_role("link", name="Who has it").click()
        expect(page.locator("#machines")).to_contain_text("bash-sandbox is not there yet")

        said = laptop.sync()

        eventually(lambda: host.settings()["bash-sandbox"] != before, 60)
        assert host.settings()["bash-sandbox"] == before | {"graceMs": 4321}
    assert laptop.config("bash-sandbox") == {"timeoutMs": 60000, "graceMs": 4321}  # the first is from DSH's bundle
    assert "not-installed is left out: this DSH has no such row" in said
    page.reload()
    expect(page.locator("#machines")).to_contain_text("not-installed is not applied: this DSH has no such row")

    site.switch("not-installed", False)
    laptop.sync()
    page.reload()
    expect(page.locator("#machines")).to_contain_text("Up to date")


def test_the_export_panel_says_why_there_is_no_row(site, page):
    add_plugin(site)
    site.api("POST", "entries", {"id": "sandbox-policy", "plugin": "notes"})
    page.goto("/entries/sandbox-policy/")

    page.get_by_role("button", name="Export as a patch row").click()

    expect(page.locator("#exported")).to_contain_text("Switch it on to export it")
