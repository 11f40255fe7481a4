"""Chromium, through nginx with TLS, to dshweb under a sub-path."""

import re

import httpx
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.nginx import nginx
from tests.support.ports import free_port
from tests.support.site import PASSWORD, Site


def test_everything_keeps_the_sub_path(installation, tavily, new_page, tmp_path):
    port, inner_port = free_port(), free_port()
    url = f"https://localhost:{port}/dsh"
    installation.env |= {"DSHWEB_PUBLIC_URL": f"{url}/", "DSHWEB_TRUSTED_PROXIES": "127.0.0.1"}
    installation.trust(tavily)
    server = installation.serve(port=inner_port)
    page, answers = new_page(ignore_https_errors=True), []
    page.on("response", lambda answer: answers.append((answer.url, answer.status)))

    with nginx(tmp_path, port, inner_port) as trusting:
        first = page.goto(re.search(rf"{url}/setup/\S+", server.output)[0])
        assert "max-age" in first.headers["strict-transport-security"]
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_label("Repeat it").fill(PASSWORD)
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{url}/accounts/login/")
        sign_in(page, url)
        cookies = {cookie["name"]: (cookie["path"], cookie["secure"]) for cookie in page.context.cookies()}
        assert cookies["dshweb_session"] == cookies["dshweb_csrf"] == ("/dsh/", True)

        manage = installation.run("token", "create", "admin", "--scope", "manage").stdout.strip()
        Site(url, manage).add_entry(tavily, tavily.add_key(used=100))
        page.goto(f"{url}/entries/web-search-tavily/")
        page.get_by_label("Search depth").select_option("advanced")
        page.get_by_role("button", name="Test connection").click()
        expect(page.locator("#outcome")).to_contain_text("5 results")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#save-status")).to_have_text("Saved as revision 2.")

        page.goto(f"{url}/connect/")
        page.get_by_label("Name").fill("laptop")
        page.get_by_role("button", name="Make token").click()
        token = page.locator("#new-token").inner_text()
        expect(page.locator("#snippet-dsh")).to_contain_text(f"baseURL: {url}/gateway/dsh/v1")
        copied = re.search(r"https://\S+", page.locator("#snippet-curl").text_content())[0]
        headers = {"Authorization": f"Bearer {token}"}
        found = httpx.post(copied, json={"query": "otter diet"}, headers=headers, verify=trusting, trust_env=False)
        assert len(found.json()["sources"]) == 5

        _assert_every_address_is_under(url, page)

    with nginx(tmp_path, port, inner_port, {"proxy_pass http://dshweb;": "proxy_pass http://dshweb/;"}):
        _assert_every_address_is_under(url, page)  # also when the proxy strips the sub-path
        assert Site(url, token).search().status_code == 200

    assert [answer for answer in answers if not answer[0].startswith((f"{url}/", "data:")) or answer[1] >= 400] == []
    assert {f"{url}/static/core/app.css", f"{url}/static/core/app.js"} <= {address for address, _ in answers}
    assert "/setup/" not in (tmp_path / "access.log").read_text()


def _assert_every_address_is_under(url, page):
    """On each page that the sidebar links to, and the API's own."""
    page.goto(f"{url}/")
    links = page.locator(".sidebar a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) > 3
    for link in [*links, f"{url}/pools/TAVILY_API_KEY/", f"{url}/entries/web-search-tavily/"]:
        html = page.goto(link).text()
        paths = re.findall(r'\b(?:href|src|action|hx-get|hx-post)="(/[^"]*)"', html)
        assert paths
        assert [path for path in paths if not path.startswith("/dsh/")] == []
    page.goto(f"{url}/api/v1/docs")
    expect(page.get_by_text("/dsh/api/v1/me").first).to_be_visible()


def test_a_public_url_without_the_sub_path_is_named_as_the_cause(installation, new_page, tmp_path):
    port, inner_port = free_port(), free_port()
    installation.env["DSHWEB_PUBLIC_URL"] = f"https://localhost:{port}/"
    installation.serve(port=inner_port)
    with nginx(tmp_path, port, inner_port):
        page = new_page(ignore_https_errors=True)
        page.goto(f"https://localhost:{port}/dsh/")
        expect(page.get_by_text("DSHWEB_PUBLIC_URL")).to_be_visible()
