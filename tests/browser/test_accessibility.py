"""axe-core on every page that links lead to: empty and full, light and dark, and none too wide for a phone."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.sitemap import crawl
from dshweb.core.views.access import RULES
from dshweb.team import links
from tests.support.browser import sign_in
from tests.support.needs import eventually, missing
from tests.support.site import PASSWORD, Site

# Downloads, and pages that open only midway through signing in or with a second factor.
NOT_REACHED = re.compile(r".*(-csv|-export|-json)|health|setup|account_(login|inactive)|mfa_.*")
RUN = """async options => (await axe.run(options)).violations.flatMap(
    found => found.nodes.slice(0, 3).map(node => `${found.impact} ${found.id} ${node.target}`))"""


@pytest.fixture(scope="module")
def axe():
    return Path(os.environ.get("DSHWEB_TEST_AXE") or missing("DSHWEB_TEST_AXE does not name axe.min.js")).read_text()


def pages_among(addresses):
    return [address.path for address in addresses if not address.poll]


def faults(page, axe, paths):
    found = []
    for path in paths:
        page.emulate_media(color_scheme="light")
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(path)
        page.evaluate(axe)
        violations = page.evaluate(RUN, {"resultTypes": ["violations"]})
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 390, "height": 800})
        changeable = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
        violations += page.evaluate(RUN, {"runOnly": changeable, "resultTypes": ["violations"]})
        found += [f"{path}: {each}" for each in violations if each.startswith(("serious", "critical"))]
        if page.evaluate("document.documentElement.scrollWidth") > 390:
            found.append(f"{path}: scrolls sideways")
    return found


def test_an_empty_installation(site, admin, page, new_page, axe):
    paths = pages_among(crawl(site.signed_in().get))
    signed_out = ["/accounts/login/", f"/join/{links.invite('member', by=admin)}/", "/accounts/inactive/", "/nowhere/"]
    found = faults(page, axe, paths) + faults(new_page(base_url=site.url), axe, signed_out)
    assert not found, "\n".join(found)


def test_the_second_factors_code_can_be_scanned_in_the_dark(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/accounts/2fa/activate/")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_alt_text("QR code")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_demo(installation, new_page, axe):
    server = installation.serve(command="demo")
    password = server.output.split("password ")[1].split()[0]
    admin = Site(server.url, None).signed_in("admin", password)
    story = "The pool TAVILY_API_KEY", "is invalid", "elsewhere", "research-agent"
    eventually(lambda: all(words in admin.get("/").text for words in story), 40)
    overview = admin.get("/?range=30d").text
    assert "Calls: 0." not in overview.partition("Calls and failures")[2].rpartition("Calls: ")[0], "a day is empty"

    addresses = crawl(admin.get, ["/entries/web-search-tavily/", "/entries/web/"])
    reached = {address.name for address in addresses} | {"join"}
    pages = {name for name, rule in RULES.items() if "GET" in rule.methods and not NOT_REACHED.fullmatch(name)}
    assert pages - reached == set(), "no link leads to these"

    paths = [path for path in pages_among(addresses) if not path.startswith("/accounts/")]  # the same when empty
    found = faults(sign_in(new_page(base_url=server.url), server.url, "admin", password), axe, paths)
    found += faults(sign_in(new_page(base_url=server.url), server.url, "member", password), axe, ["/", "/team/"])
    assert not found, "\n".join(found)
