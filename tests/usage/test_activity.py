from datetime import timedelta

import pytest

from dshweb.team import audit, members
from dshweb.usage.views import csv_exports
from tests.support.usage import table, text, write


def outcomes(site, query=""):
    return [[row["outcome"] for row in call["attempts"]] for call in site.api("GET", f"calls?{query}")["calls"]]


def test_a_call_shows_the_key_that_was_spent_and_the_one_that_answered(site, tavily):
    spent, sound = tavily.add_key(used=1000), tavily.add_key()
    site.add_entry(tavily, spent, sound)
    site.search("a private question")
    said = text(site.signed_in().get("/activity/"))
    assert f"…{spent[-4:]} No credit 432" in said
    assert f"then web-search-tavily tvly-dev-…{sound[-4:]} Answered" in said
    assert "private" not in said
    report = site.api("GET", "usage")
    assert (report["calls"], report["failures"]) == (1, 0)


def test_a_filter_finds_the_whole_call(clock, site, admin):
    other = members.add("gone", "member", "!", by=None)
    refused = write(admin, "no_credit", key_id=7, entry="a")
    write(other, "timeout", entry="a")
    write(admin, after=refused, key_id=8, entry="b")
    clock.shift(timedelta(hours=2))
    write(admin, "pending", entry="b")
    members.remove("gone", by=admin)
    saved, failed, pending = ["no_credit", "ok"], ["timeout"], ["pending"]
    for query, expected in {
        "": [pending, failed, saved],
        "member=GONE": [failed],
        "entry=a": [failed, saved],
        "key=7": [saved],
        "outcome=no_credit": [saved],
        "outcome=failed": [failed],
        "outcome=ok": [saved],
        "outcome=ok&entry=a": [],
        "since=2031-03-11T01:00": [pending],
        "since=2031-03-11T09:00%2B08:00": [pending],
        "until=2031-03-11T01:00": [failed, saved],
        "until=2031-03-11": [],
        "since=2032-01-01": [],
    }.items():
        assert outcomes(site, query) == expected, query


def test_paging_gives_each_call_once_while_more_arrive(site, admin):
    refused = [write(admin, "rate_limit") for _call in range(7)]
    for row in refused:
        write(admin, after=row)
    found, before = [], ""
    while before is not None:
        page = site.api("GET", f"calls?limit=2{before and f'&before={before}'}")
        found += [call["id"] for call in page["calls"]]
        before = page["older"]
        write(admin)
    assert found == [row.pk for row in reversed(refused)]


def test_times_are_read_and_shown_in_the_viewers_zone(clock, site, admin):
    write(admin)
    browser = site.signed_in()
    browser.cookies["dshweb_zone"] = "Asia/Shanghai"
    assert "2031-03-11 08:00" in text(browser.get("/activity/?since=2031-03-11T07:59"))
    assert "Nothing matches" in text(browser.get("/activity/?since=2031-03-11T08:01"))


@pytest.mark.parametrize("role", ["member", "editor"])
def test_only_an_admin_sees_other_members(site, tavily, role):
    key = tavily.add_key()
    site.add_entry(tavily, key)
    site.as_new("member", "someone-else").statuses(2)
    viewer = site.as_new(role)
    viewer.search()
    browser = site.signed_in(role)
    assert viewer.api("GET", "usage")["calls"] == viewer.api("GET", "usage/days")[0]["calls"] == 1
    assert len(table(browser.get("/activity/calls.csv"))) == 1
    paths = ["/", "/activity/", "/activity/days/", "/activity/calls.csv", "/activity/days.csv"]
    for client, path in [*((browser, path) for path in paths), (viewer, "/api/v1/calls"), (viewer, "/api/v1/usage")]:
        assert "someone-else" not in client.get(path).text
        assert role == "editor" or f"…{key[-4:]}" not in client.get(path).text
        assert client.get(f"{path}?member=someone-else").status_code == 403
    assert browser.get("/activity/audit.csv").status_code == viewer.get("/api/v1/audit").status_code == 403


def test_a_filter_that_cannot_be_read_is_explained(site):
    browser = site.signed_in()
    for query in [
        "member=nobody",
        "key=x",
        f"before={10**30}",
        "outcome=maybe",
        "since=soon",
        "since=0001-01-01T00:00%2B08:00",
        "since=2031-02-01&until=2031-01-01",
    ]:
        assert site.get(f"/api/v1/calls?{query}").json()["error"]["fields"], query
        for path in "/activity/", "/activity/days/", "/activity/audit/", "/activity/calls.csv", "/":
            assert browser.get(f"{path}?{query}").status_code == 422, (path, query)
    page = browser.get("/activity/?since=2031-02-01T10:00&until=2031-01-01T10:00&entry=gone").text
    assert "The end must come after the start." in page
    assert 'value="2031-02-01T10:00"' in page
    assert "<option selected>gone</option>" in page
    assert browser.get("/?range=1y").status_code == 422


def test_an_export_holds_every_matching_row(site, admin, monkeypatch):
    monkeypatch.setattr(csv_exports, "CHUNK", 3)
    rows = [write(admin, entry="ab"[number % 2]) for number in range(18)]
    found = table(site.signed_in().get(f"/activity/calls.csv?entry=a&before={rows[4].pk}"))
    assert [int(row["id"]) for row in found] == [row.pk for row in reversed(rows[::2])]
    assert table(site.get("/api/v1/calls.csv?entry=a")) == found
    assert [day["calls"] for day in table(site.signed_in().get("/activity/days.csv?entry=a"))] == ["9"]


def test_peoples_text_stays_text_in_an_export(site, admin):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1+1"]
    plain = ['a,"b"\nc', "研发;=1", "007"]
    for target in risky + plain:
        audit.record(admin, "test.text", target)
    answer = site.signed_in().get("/activity/audit.csv?action=test.")
    assert [row["target"] for row in reversed(table(answer))] == [f"'{target}" for target in risky] + plain
    assert '"研发;=1"' in answer.text


def test_the_audit_log_says_who_changed_what(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.as_new("editor").configure(maxRetries=0)
    (event,) = site.api("GET", "audit?member=editor&target=TAVILY")["events"]
    assert (event["action"], event["target"]) == ("entry.edit", "web-search-tavily")
    said = text(site.signed_in().get("/activity/audit/?action=entry."))
    assert "editor entry.edit web-search-tavily revision 2: maxRetries" in said
    assert "key.add" not in said
