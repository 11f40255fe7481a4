import re

import pytest

from benchmarks import crowded
from dshweb.entries import store
from dshweb.team import members
from dshweb.usage import rollups
from dshweb.usage.models import Attempt, Call
from tests.support.usage import text

pytestmark = pytest.mark.slow


def test_the_checklist_leads_to_the_first_search_and_then_goes(site, youcom):
    browser = site.signed_in()

    def next_button():
        found = re.search(r'class="button primary" href="([^"]+)"', browser.get("/").text)
        return found and found[1]

    assert next_button() == "/entries/+/"
    site.add_entry(youcom, enabled=False)
    assert next_button() == "/pools/YDC_API_KEY/#paste"
    site.api("POST", "pools/YDC_API_KEY/keys", {"text": youcom.add_key()})
    assert site.probe("youcom")["ok"]
    assert next_button() == "/entries/youcom/"
    site.switch("youcom", True)
    assert next_button() == "/connect/"
    site.search()
    assert next_button() is None

    rollups.roll_up()
    Attempt.objects.all().delete()
    Call.objects.all().delete()
    site.switch("youcom", False)
    assert next_button() is None
    assert "Searches and fetches fail" in text(browser.get("/"))


def test_no_page_or_poll_makes_more_queries_as_keys_and_calls_grow(data):
    crowded.set_up()
    crowded.add_keys(4)
    crowded.add_rows(300)
    visitor = crowded.Visitor()
    addresses = visitor.addresses()
    assert {"home", "activity", "alerts", "key", "pool-live"} <= {address.name for address in addresses}
    few = {address: visitor.queries(address) for address in addresses}
    crowded.add_keys(70)
    crowded.add_rows(1500)
    assert {address: visitor.queries(address) for address in addresses} == few

    overview = [address for address in addresses if address.name == "home"]
    for number in range(3):
        store.create(f"more-{number}", "youcom", {"apiKeyEnv": f"MORE_{number}"}, enabled=True, by=members.get("admin"))
    assert [visitor.queries(address) for address in overview] == [few[address] for address in overview]
