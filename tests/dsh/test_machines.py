"""Who is connected, and who is behind."""

import pytest

from dshweb.dsh import machines
from dshweb.team import members, tokens
from dshweb.team.models import AuditEvent
from tests.dsh.team import share


def report(client, machine="one", **facts):
    body = {"machine": machine, "name": "laptop", "tools": False, "revisions": {}, "skipped": []} | facts
    return client.post("/gateway/harness/report", json=body)


def lags(site):
    return {machine["member"]: machine["lags"] for machine in site.api("GET", "machines")}


def test_a_machine_is_behind_until_it_has_the_current_revision_of_just_the_shared_entries(site):
    revision = share(site, folder="a")["revision"]
    report(site.as_new("member", "current"), revisions={"notes": revision})
    report(site.as_new("member", "new"))
    report(site.as_new("member", "old"), revisions={"notes": 1, "gone": 4})

    assert lags(site) == {
        "current": [],
        "new": [{"id": "notes", "has": None, "current": revision}],
        "old": [{"id": "gone", "has": 4, "current": None}, {"id": "notes", "has": 1, "current": revision}],
    }
    page = site.signed_in().get("/machines/").text
    assert "2 machines are behind" in page
    assert f"is at revision 1 of {revision}" in page


def test_members_see_and_remove_only_their_own(site):
    mei, omar = site.as_new("member", "mei"), site.as_new("editor", "omar")
    report(mei)
    report(omar)
    (meis,) = mei.api("GET", "machines")

    assert list(lags(omar)) == ["omar"]
    assert "mei" not in site.signed_in("omar").get("/machines/").text
    assert omar.delete(f"/api/v1/machines/{meis['id']}").status_code == 404
    omar.post("/gateway/harness/leave", json={"machine": "one"})
    assert list(lags(site)) == ["mei"]
    site.api("DELETE", f"machines/{meis['id']}")
    assert lags(site) == {}


def test_revoking_the_token_takes_the_machine_off(site, admin):
    report(site.as_new("member", "mei"))

    tokens.revoke(members.get("mei").tokens.get().pk, by=admin)

    assert lags(site) == {}


def test_a_report_that_tells_nothing_new_is_not_audited(site):
    for _ in range(3):
        report(site, revisions={"notes": 1})

    actions = AuditEvent.objects.filter(action__startswith="machine").values_list("action", flat=True)
    assert sorted(actions) == ["machine.connect", "machine.sync"]


@pytest.mark.parametrize("facts", [{"machine": ""}, {"revisions": {"a": "1"}}, {"skipped": ["\0"]}, {"name": None}])
def test_a_malformed_report_is_refused(site, facts):
    assert report(site, **facts).status_code == 422
    assert lags(site) == {}


def test_a_member_has_a_limited_number_of_machines(site, monkeypatch):
    monkeypatch.setattr(machines, "MAX_PER_MEMBER", 2)

    assert [report(site, name).status_code for name in "abca"] == [200, 200, 422, 200]


def test_only_an_admin_shares_and_only_what_is_shared_and_on_is_handed_out(site):
    editor = site.as_new("editor")
    revision = share(site, folder="a")["revision"]
    site.api("POST", "entries", {"id": "private", "plugin": "notes", "enabled": True})
    share(site, "off", folder="a")
    site.switch("off", False)

    assert [entry["id"] for entry in editor.get("/gateway/harness/team").json()["shared"]] == ["notes"]
    assert editor.post("/api/v1/entries/private/share", json={"expectedRevision": 1, "shared": True}).status_code == 403
    stale = {"expectedRevision": revision - 1, "shared": False}
    assert site.post("/api/v1/entries/notes/share", json=stale).status_code == 409
