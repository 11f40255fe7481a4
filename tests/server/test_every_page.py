"""A real server opens every address in the URL table, and searches.

`scripts/test-lowest` runs this with the server on the lowest versions that pyproject.toml allows.
"""

import os
import re
import sys

import pytest

from benchmarks.sitemap import page_routes
from dshweb.api import api
from dshweb.core.views.access import RULES
from tests.support.sample import RELEASED, lay
from tests.support.site import Site
from tests.team.support import code_for, visitor

pytestmark = pytest.mark.slow

SIGNED_OUT = {"account_login", "account_inactive", "join", "setup"}
PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>|{(\w+)}")


def fill(route, code=""):
    """The route's address, with the names and ids that the sample data has."""
    name = "admin" if "members/" in route else "TAVILY_API_KEY"
    values = {"name": name, "row_id": "web-search-tavily", "key_id": "1", "code": code}
    return PARAMETER.sub(lambda found: values[found[1] or found[2]], route)


@pytest.mark.parametrize("database", ["on_sqlite", "on_postgresql"])
def test_every_page_opens_and_a_search_is_answered(request, tavily, database):
    installation = request.getfixturevalue(database)
    installation.command = [os.environ.get("DSHWEB_TEST_PYTHON", sys.executable), "-m", "dshweb"]
    facts = lay(RELEASED, installation)
    installation.trust(tavily)
    server = installation.serve()
    site = Site(server.url, facts["token"])

    tavily.add_key(facts["pooledKeys"][0])
    site.configure(baseURL=tavily.url)
    assert site.search().status_code == 200
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    call["params"] = {"name": "web_search", "arguments": {"query": "otter diet"}}
    answer = site.post("/gateway/mcp", json=call, headers={"Accept": "application/json, text/event-stream"})
    assert (answer.status_code, len(tavily.calls("/search"))) == (200, 2)

    statuses = open_pages(site, facts) | open_api(site)
    assert {path: status for path, status in statuses.items() if status != 200} == {}
    assert server.stop() == 0
    assert " ERROR " not in server.output


def open_pages(site, facts):
    code = site.api("POST", "invitations", {"role": "member"})["url"].split("/")[-2]
    routes = page_routes() | {"api:openapi-view": "/api/v1/docs", "api:openapi-json": "/api/v1/openapi.json"}
    paths = {name: fill(routes[name], code) for name, rule in RULES.items() if "GET" in rule.methods}
    paths["entry-live"] += "?revision=1"

    admin, second_factor = site.signed_in(), paths.pop("mfa_authenticate")
    statuses = {second_factor: admin.get(second_factor).status_code}
    admin.submit(second_factor, htmx=False, code=code_for(facts["totpSecret"]))
    browsers = dict.fromkeys(SIGNED_OUT, visitor(site)) | {"mfa_activate_totp": site.signed_in("成员甲")}
    for browser in admin, browsers["mfa_activate_totp"]:
        browser.submit("/accounts/reauthenticate/", htmx=False, password=facts["password"])
    return statuses | {path: browsers.get(name, admin).get(path).status_code for name, path in paths.items()}


def open_api(site):
    routes = api.get_openapi_schema(path_prefix="/api/v1/")["paths"]
    return {route: site.get(fill(route)).status_code for route, methods in routes.items() if "get" in methods}
