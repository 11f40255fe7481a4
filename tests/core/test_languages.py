"""Pages come in the viewer's language and time zone, error pages included."""

import gettext
import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from dshweb.entries import plugins
from dshweb.team.models import Member
from tests.support.needs import program
from tests.support.process import ROOT

CATALOGUE = ROOT / "dshweb/locale/zh_Hans/LC_MESSAGES"
CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
HAN = re.compile(r"[\u4e00-\u9fff]")
KEPT = re.compile(r"%(?:\(\w+\))?[sdg%]|<[^>]+>|\b[A-Z]+(?:_[A-Z]+)+\b", re.ASCII)  # placeholders, tags, variables


def compiled(folder):
    with (folder / "django.mo").open("rb") as file:
        return gettext.GNUTranslations(file)._catalog


def labels_in(schema):
    """Each titled part of a schema."""
    if isinstance(schema, dict):
        if isinstance(schema.get("title"), str):
            yield schema
        schema = [value for name, value in schema.items() if name != "x-zh"]
    if isinstance(schema, list):
        for value in schema:
            yield from labels_in(value)


def test_the_catalogue_is_complete_and_compiled(tmp_path):
    program("xgettext")
    command, env = [ROOT / "scripts/translations", tmp_path], os.environ | {"VENV": sys.prefix}
    untranslated = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout

    assert untranslated == "", "run scripts/translations, and translate these"
    assert compiled(tmp_path) == compiled(CATALOGUE), "run scripts/translations"


def test_translations_keep_placeholders_and_markup():
    for key, chinese in compiled(CATALOGUE).items():
        if isinstance(key, tuple):  # only the singular is compiled in, and it may spell out its "one"
            assert set(KEPT.findall(key[0])) <= set(KEPT.findall(chinese)), key
        elif key:
            assert sorted(KEPT.findall(key)) == sorted(KEPT.findall(chinese)), key


def test_the_browser_chooses_the_language_until_the_switch_is_used(site):
    browser = site.signed_in()
    assert "<h1>Overview</h1>" in browser.get("/").text

    browser.headers.update(CHINESE)
    page = browser.get("/").text
    assert '<html lang="zh-hans">' in page
    assert "<h1>概览</h1>" in page

    switch, language = re.search(r'action="([^"]+)">(?:\s*<input[^>]+>)+\s*<button[^>]+value="([^"]+)"', page).groups()
    assert browser.submit(switch, htmx=False, language=language, next="/pools/").headers["Location"] == "/pools/"
    assert "<h1>Overview</h1>" in browser.get("/").text


def test_the_switch_works_before_signing_in(site, new_page):
    page = new_page(base_url=site.url)
    page.goto("/accounts/login/")
    page.get_by_role("button", name="简体中文").click()
    page.get_by_label("用户名").wait_for()
    assert page.title() == "登录 · dshweb"


def test_every_built_in_label_and_help_has_its_chinese():
    files = [*ROOT.glob("providers/*/plugins/*.json"), ROOT / "dshweb/entries/web.json"]
    parts = [part for file in files for part in labels_in(json.loads(file.read_text()))]
    assert len(files) == 7
    for part in parts:
        assert part["x-zh"]["title"], part["title"]
        assert "description" not in part or HAN.search(part["x-zh"]["description"]), part["title"]


def test_a_built_in_form_is_labelled_and_explained_in_chinese(site, tavily):
    site.add_entry(tavily)
    field = plugins.get("web-search-tavily").schema["properties"]["maxResults"]
    page = site.signed_in().get("/entries/web-search-tavily/", headers=CHINESE).text

    assert field["x-zh"]["title"] in page
    assert field["x-zh"]["description"] in page
    assert field["description"] not in page


@pytest.mark.parametrize(
    ("zone", "shown"), [("Asia/Shanghai", "2026-03-02 04:30"), ("Nowhere/Known", "2026-03-01 20:30"), ("", "20:30")]
)
def test_times_are_in_the_viewers_zone(site, zone, shown):
    site.as_new("member")
    Member.objects.filter(name="member").update(last_login=datetime(2026, 3, 1, 20, 30, tzinfo=UTC))
    browser = site.signed_in()
    browser.cookies["dshweb_zone"] = zone

    assert shown in browser.get("/team/").text


@pytest.mark.parametrize(
    ("path", "status", "english", "chinese"),
    [
        ("/team/", 403, "Not allowed", "没有权限"),
        ("/nowhere/", 404, "Not found", "页面不存在"),
        ("/entries/", 500, "Server trouble", "服务器故障"),
    ],
)
def test_an_error_is_a_proper_page(site, monkeypatch, path, status, english, chinese):
    site.as_new("member")
    browser = site.signed_in("member")
    if status == 500:
        monkeypatch.setattr("dshweb.entries.views.entry_pages.render", lambda *arguments: 1 / 0)

    for headers, heading in ({}, english), (CHINESE, chinese):
        answer = browser.get(path, headers=headers)
        assert answer.status_code == status
        assert all(part in answer.text for part in (f"<h1>{heading}</h1>", "app.css", '<a href="/">'))
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert "ZeroDivisionError" not in answer.text
