"""Restoring a backup gives no access back that the data being replaced had taken away."""

import shutil

from tests.support.sample import query
from tests.support.site import PASSWORD, Site
from tests.team.support import change_password, follow, is_signed_in, visitor


def join(site, name, role="member"):
    """A new member's browser, and a script with their token."""
    browser = follow(site, site.api("POST", "invitations", {"role": role})["url"], name)
    page = browser.submit("/connect/", name="laptop", scope="manage").text
    return browser, "dshw_" + page.partition("dshw_")[2][:48]


def role_of(server, token):
    return Site(server.url, token).get("/api/v1/me").json().get("role")


def test_what_was_taken_away_since_the_backup_stays_away(installation, tmp_path):
    server, file = installation.serve(), tmp_path / "backup"
    site = installation.admin_of(server)
    (leaver, leavers), (careless, leaked) = join(site, "leaver"), join(site, "careless")
    demoted, (signed_out, untouched) = join(site, "demoted", "admin")[1], join(site, "untouched")
    invitation = site.api("POST", "invitations", {"role": "admin"})["url"].removeprefix(site.url)
    cookies = [browser.cookies["dshweb_session"] for browser in (leaver, signed_out)]
    installation.run("backup", file)

    site.api("DELETE", "members/leaver")
    site.api("DELETE", f"tokens/{site.api('GET', 'members/careless/tokens')[0]['id']}")
    change_password(careless, "a new long password")
    site.api("PATCH", "members/demoted", {"role": "editor"})
    signed_out.submit("/accounts/logout/")
    follow(site, invitation, "latecomer")
    server.stop()
    said = installation.run("restore", file, "--yes").stdout
    installation.run("restore", file, "--yes")  # the restored data knows it too
    server = installation.serve()

    assert [role_of(server, token) for token in (leavers, leaked, demoted, untouched)] == [
        None,
        None,
        "editor",
        "member",
    ]
    for name in "leaver", "careless":
        browser = visitor(server)
        browser.submit("/accounts/login/", htmx=False, login=name, password=PASSWORD)
        assert not is_signed_in(browser)
    assert is_signed_in(browser.signed_in("careless", "a new long password"))
    for cookie in cookies:
        browser = Site(server.url, None)
        browser.cookies["dshweb_session"] = cookie
        assert not is_signed_in(browser)
    assert browser.get(invitation).status_code == 404
    assert "leaver stays removed." in said
    assert "The token “laptop” of careless stays revoked." in said


def test_undoing_a_restore_brings_back_the_tokens_that_the_older_data_never_knew(installation, tmp_path):
    installation.run("member", "add", "admin", "--role", "admin")
    installation.run("backup", tmp_path / "backup")
    installation.run("token", "create", "admin")
    installation.run("restore", tmp_path / "backup", "--yes")
    assert query(installation, "SELECT name FROM team_token") == []

    [kept] = installation.folder.glob("backups/before-restore-*.sqlite3")
    installation.run("restore", kept, "--yes")

    assert query(installation, "SELECT name FROM team_token") == [("command line",)]


def test_another_installations_data_takes_nothing_away(installation, sample):
    installation.folder.mkdir()
    shutil.copy(sample / "master.key", installation.folder)
    installation.run("member", "add", "admin", "--role", "member")

    installation.run("restore", sample / "dshweb.sqlite3", "--yes")

    assert query(installation, "SELECT count(*) FROM team_token") == [(2,)]
    assert query(installation, "SELECT role FROM team_member WHERE name = 'admin'") == [("admin",)]
