"""Joining, signing in, tokens, leaving, and the record of it all."""

import re
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal import auth as totp
from django.contrib.sessions.models import Session
from django.core import signing

from dshweb.team import links, members
from dshweb.team.models import AuditEvent, Token
from tests.support.site import PASSWORD, Site
from tests.team.support import follow, is_signed_in


def test_an_invitation_works_once_and_survives_a_bad_try(site):
    url = site.api("POST", "invitations", {"role": "editor"})["url"]

    tries = [("two words", PASSWORD), ("ADMIN", PASSWORD), ("second", "password")]
    assert [follow(site, url, *asked).answer.status_code for asked in tries] == [422, 409, 422]
    assert is_signed_in(follow(site, url, "second"))
    assert site.api("GET", "members/second")["role"] == "editor"
    assert follow(site, url, "third").answer.status_code == 404


def test_links_expire_and_die_with_their_issuers_role(site):
    other_admin = site.as_new("admin", "other")
    expiring, orphaned = (admin.api("POST", "invitations", {"role": "admin"})["url"] for admin in (site, other_admin))
    site.api("PATCH", "members/other", {"role": "member"})

    assert [site.get(url).status_code for url in (expiring, orphaned)] == [200, 404]
    with time_machine.travel(datetime.now(UTC) + timedelta(days=8)):
        assert site.get(expiring).status_code == 404


def test_a_set_up_link_is_dead_once_there_is_an_admin(site):
    assert site.get(f"/setup/{links.invite_first_admin()}/").status_code == 404


def test_a_reset_link_sets_the_password_and_ends_other_sign_ins(site):
    site.as_new("member")
    old = site.signed_in("member")

    new = follow(site, site.api("POST", "members/member/reset")["url"], password="a new long password")

    assert (is_signed_in(old), is_signed_in(new)) == (False, True)
    assert is_signed_in(site.signed_in("member", "a new long password"))


def test_removing_a_member_ends_their_sign_ins_and_tokens_for_good(site, tavily):
    site.add_entry(tavily)
    script = site.as_new("member")
    browser = site.signed_in("member")
    cookies = dict(browser.cookies)
    assert script.statuses(1) == [200]

    site.api("DELETE", "members/member")
    assert (script.statuses(1), script.get("/api/v1/me").status_code, is_signed_in(browser)) == ([401], 401, False)

    assert follow(site, site.api("POST", "invitations", {"role": "member"})["url"], "member").answer.status_code == 409
    members.add("member", "member", members.hash_password(PASSWORD), by=None)
    browser.cookies = cookies
    assert (script.statuses(1), is_signed_in(browser)) == ([401], False)


def test_the_last_admin_can_neither_leave_nor_step_down(site):
    assert site.delete("/api/v1/members/admin").status_code == 409
    assert site.patch("/api/v1/members/admin", json={"role": "editor", "dailyCredits": 1}).status_code == 409
    assert site.api("GET", "me")["dailyCredits"] is None

    site.as_new("admin", "other")
    assert site.api("PATCH", "members/admin", {"role": "editor"})["role"] == "editor"


def test_a_token_is_hashed_shown_once_scoped_and_expires(site, tavily):
    site.add_entry(tavily)
    soon = datetime.now(UTC) + timedelta(hours=1)
    made = site.api("POST", "tokens", {"name": "laptop", "expiresAt": soon.isoformat()})
    laptop = Site(site.url, made["token"])
    assert made["lastUsedAt"] is None

    assert (laptop.statuses(1), laptop.get("/api/v1/me").status_code) == ([200], 403)
    assert site.api("GET", "tokens")[-1]["lastUsedAt"]
    shown = site.get("/api/v1/tokens").text + site.signed_in().get("/connect/").text
    assert made["token"] not in shown + str(list(Token.objects.values()))
    with time_machine.travel(soon):
        assert laptop.statuses(1) == [401]


def test_a_member_cannot_revoke_anothers_token_but_an_admin_can(site):
    member = site.as_new("member")
    admins, own = (client.api("GET", "tokens")[0]["id"] for client in (site, member))

    assert member.delete(f"/api/v1/tokens/{admins}").status_code == 404
    assert site.delete(f"/api/v1/tokens/{own}").status_code == 204


def test_guessing_a_password_is_limited_across_workers(installation):
    server = installation.serve("--workers", "2")
    installation.admin_of(server)

    def try_password(password):
        with Site(server.url, None) as browser:
            browser.get("/accounts/login/")
            return browser.submit("/accounts/login/", htmx=False, login="admin", password=password)

    assert ["not correct" in try_password(f"guess {n}").text for n in range(5)] == [True] * 5
    assert ["Too many failed" in try_password(PASSWORD).text for _ in range(4)] == [True] * 4


@pytest.mark.parametrize("second_factor", ["totp", "recovery code"])
def test_a_second_factor_is_asked_for_and_never_stored_in_the_clear(site, second_factor):
    def code():
        return totp.format_hotp_value(totp.hotp_value(secret, int(datetime.now(UTC).timestamp()) // 30))

    browser = site.signed_in()
    browser.submit("/accounts/reauthenticate/", htmx=False, password=PASSWORD)
    secret = re.search(r"\b([A-Z2-7]{32})\b", browser.get("/accounts/2fa/activate/").text)[1]
    sessions = [
        signing.b64_decode(row.session_data.lstrip(".").split(":")[0].encode()) for row in Session.objects.all()
    ]
    assert sessions
    assert all(secret.encode() not in (signing.zlib.decompress(raw) if raw[0] == 0x78 else raw) for raw in sessions)
    assert browser.submit("/accounts/2fa/activate/", htmx=False, code=code()).status_code == 302
    recovery = re.search(r"\b\d{8}\b", browser.get("/accounts/2fa/codes/").text)[0]
    assert secret not in str(list(Authenticator.objects.values()))

    second = site.signed_in()
    second.submit("/accounts/2fa/authenticate/", htmx=False, code="000000")
    assert not is_signed_in(second)
    second.submit("/accounts/2fa/authenticate/", htmx=False, code=code() if second_factor == "totp" else recovery)
    assert is_signed_in(second)


def test_the_audit_log_records_each_change_and_its_author(site, tavily):
    AuditEvent.objects.all().delete()
    site.add_entry(tavily, tavily.add_key())
    site.configure(maxResults=3)
    site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": "primary-first"})
    site.change_key(0, paused=True, label="Old", text=tavily.add_key())
    site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][0]['id']}")
    site.api("DELETE", f"tokens/{site.api('POST', 'tokens', {'name': 'laptop'})['id']}")
    follow(site, site.api("POST", "invitations", {"role": "member"})["url"], "new")
    site.api("PATCH", "members/new", {"dailyCredits": 5})
    site.api("DELETE", "members/new")
    site.signed_in().submit(
        "/accounts/password/", oldpassword=PASSWORD, password1="b" * 9 + "x", password2="b" * 9 + "x"
    )

    assert " ".join(AuditEvent.objects.order_by("pk").values_list("action", flat=True)) == (
        "entry.create pool.create key.add entry.edit pool.strategy key.label key.pause key.replace key.delete "
        "token.create token.revoke member.invite member.add member.change member.remove member.password"
    )
    assert set(AuditEvent.objects.values_list("actor__name", flat=True)) == {"admin"}
