"""What making a password link takes away, and when the link itself dies."""

import re

import httpx
import pytest

from dshweb.team import links, members, tokens
from dshweb.team.models import AuditEvent
from tests.support.site import PASSWORD, Site
from tests.team.support import add_second_factor, change_password, code_for, follow, is_signed_in, visitor

NEW_PASSWORD = "a new long password"


def link_in(text):
    return re.search(r"http://\S+/join/\w+/", text)[0]


def works(client):
    return client.get("/api/v1/me").status_code == 200


def reset_by_page(site, keep):
    fields = {"keep_tokens": "on"} if keep else {}
    return link_in(site.signed_in().submit("/team/members/member/reset/", fields).text)


def reset_by_api(site, keep):
    return site.api("POST", "members/member/reset", {"keepTokens": True} if keep else None)["url"]


@pytest.mark.parametrize("reset", [reset_by_page, reset_by_api])
@pytest.mark.parametrize("keep", [False, True])
def test_a_reset_revokes_tokens_at_once_unless_they_are_kept(site, reset, keep):
    script = site.as_new("member")

    url = reset(site, keep)
    assert script.post("/api/v1/tokens", json={"name": "another"}).status_code == (201 if keep else 401)

    assert is_signed_in(follow(site, url, password=NEW_PASSWORD))
    assert works(script) is keep


def test_a_token_made_with_the_old_password_dies_when_the_link_is_used(site):
    site.as_new("member")
    url = reset_by_api(site, keep=False)
    page = site.signed_in("member").submit("/connect/", name="meanwhile", scope="manage").text
    script = Site(site.url, re.search(r"dshw_\w{48}", page)[0])
    assert works(script)

    follow(site, url, password=NEW_PASSWORD)

    assert not works(script)


def test_a_reset_withdraws_the_links_that_the_members_tokens_made(site):
    invitation = site.as_new("admin", "member").api("POST", "invitations", {"role": "admin"})["url"]

    reset_by_api(site, keep=False)

    assert site.get(invitation).status_code == 404


def test_an_admin_can_reset_their_own_password(site):
    assert is_signed_in(follow(site, site.api("POST", "members/admin/reset")["url"], password=NEW_PASSWORD))


@pytest.mark.parametrize(
    ("path", "body"), [("tokens", {"name": "x"}), ("invitations", {"role": "admin"}), ("members/admin/reset", None)]
)
def test_a_request_under_way_during_a_reset_makes_nothing(site, admin, monkeypatch, path, body):
    script, find = site.as_new("admin", "member"), tokens.find

    def find_just_before_the_reset(secret):
        monkeypatch.undo()
        token = find(secret)
        links.reset_password(members.get("member"), by=admin)
        return token

    monkeypatch.setattr(tokens, "find", find_just_before_the_reset)

    assert script.post(f"/api/v1/{path}", json=body).status_code == 401


@pytest.mark.parametrize("change", [lambda browser: change_password(browser, NEW_PASSWORD), add_second_factor])
def test_a_link_dies_when_its_member_changes_how_they_sign_in(site, change):
    site.as_new("member")
    url = reset_by_api(site, keep=False)

    change(site.signed_in("member"))

    assert follow(site, url, password="someone else's choice").answer.status_code == 404


def test_removed_factors_and_new_recovery_codes_are_in_the_audit_log(site):
    site.as_new("member")
    browser = site.signed_in("member")
    add_second_factor(browser)
    AuditEvent.objects.all().delete()

    browser.submit("/accounts/2fa/codes/new/", htmx=False)
    follow(site, reset_by_api(site, keep=False), password=NEW_PASSWORD)

    assert list(
        AuditEvent.objects.filter(action__endswith="factor").order_by("pk").values_list("action", "detail")
    ) == [
        ("member.renew_factor", "recovery_codes"),
        ("member.remove_factor", "totp"),
        ("member.remove_factor", "recovery_codes"),
    ]


def test_using_a_link_lifts_the_lock_on_wrong_passwords(site):
    site.as_new("member", "Member")
    for password in [*"abcde", PASSWORD]:
        refusal = visitor(site).submit("/accounts/login/", htmx=False, login="member", password=password).text

    follow(site, reset_by_api(site, keep=False), password=NEW_PASSWORD)

    assert is_signed_in(site.signed_in("member", NEW_PASSWORD))
    assert "Wait 5 minutes" in refusal


def test_using_a_link_lifts_the_lock_on_wrong_codes(site):
    site.as_new("member")
    secret = add_second_factor(site.signed_in("member"))
    halfway = site.signed_in("member")
    for code in [*"abcde", code_for(secret)]:
        halfway.submit("/accounts/2fa/authenticate/", htmx=False, code=code)
    assert not is_signed_in(halfway)

    assert add_second_factor(follow(site, reset_by_api(site, keep=False))) != secret


def test_the_command_prints_a_link_to_the_port_that_is_served(installation):
    server = installation.serve()
    installation.admin_of(server)

    url = link_in(installation.run("member", "reset", "admin").stdout)

    assert url.startswith(f"{server.url}/")
    assert httpx.get(url, trust_env=False).status_code == 200


def test_the_command_revokes_tokens_unless_they_are_kept(installation):
    script = installation.admin_of(installation.serve())
    installation.run("member", "reset", "admin")
    assert not works(script)

    script = Site(script.url, installation.run("token", "create", "admin", "--scope", "manage").stdout.strip())
    installation.run("member", "reset", "admin", "--keep-tokens")
    assert works(script)


def test_a_new_members_first_link_keeps_the_token_that_was_made_for_them(installation):
    server = installation.serve()
    url = link_in(installation.run("member", "add", "newcomer", "--role", "member").stdout)
    script = Site(server.url, installation.run("token", "create", "newcomer", "--scope", "manage").stdout.strip())

    assert is_signed_in(follow(script, httpx.URL(url).path))
    assert works(script)
