"""In random set-ups, the list of entries, the Overview and the alerts say what a real call then does."""

import os
import random
import re

import pytest

from dshweb.alerts import incidents
from dshweb.usage.models import Call
from providers.simulation import SimulatedAccount
from tests.support.site import sets
from tests.support.usage import text

PLUGINS = {
    "tavily": "web-search-tavily",
    "tinyfish": "web-search-tinyfish",
    "youcom": "youcom",
    "deepseek": "web-search-deepseek",
}
CALLS = {"search": ("Searches", {"query": "otters"}), "fetch": ("Fetches", {"url": "https://example.org/otters"})}


class Team:
    def __init__(self, site, simulators, chance):
        self.site, self.simulators, self.chance = site, simulators, chance
        self.entries, self.made = {}, 0  # each entry's vendor, by its id
        self.pins = {}  # those that a person set

    def add(self):
        self.made += 1
        vendor_id, row_id = self.chance.choice(list(PLUGINS)), f"entry-{self.made}"
        simulator = self.simulators[vendor_id]
        keys = [simulator.add_key(account=SimulatedAccount(10_000)) for _ in range(self.chance.choice([0, 1, 1, 2]))]
        enabled = self.chance.random() < 0.8
        self.site.add_entry(
            simulator, *keys, plugin=PLUGINS[vendor_id], id=row_id, enabled=enabled, apiKeyEnv=f"POOL{self.made}"
        )
        self.entries[row_id] = vendor_id

    def switch(self, row_id):
        self.site.switch(row_id, not self.site.entry(row_id)["enabled"])

    def block_or_unblock(self, row_id):
        blocked = self.site.entry(row_id)["obstacle"]
        self.site.configure(
            row_id, baseURL=self.simulators[self.entries[row_id]].url if blocked else "http://127.0.0.1:9"
        )

    def delete(self, row_id):
        self.site.api("DELETE", f"entries/{row_id}", {"expectedRevision": self.site.entry(row_id)["revision"]})
        del self.entries[row_id]

    def spend_or_revoke(self, row_id):
        """dshweb hears of it from the vendor, by a call that names the entry."""
        simulator, entry = self.simulators[self.entries[row_id]], self.site.entry(row_id)
        if not entry["available"]:
            return
        masks = {
            key["masked"][-4:]
            for key in self.site.pool(entry["value"]["apiKeyEnv"])["keys"]
            if key["state"] != "paused"
        }
        for value in [value for value in simulator.keys if value[-4:] in masks]:
            if self.chance.random() < 0.7:
                simulator.keys[value].account.used = simulator.keys[value].account.limit
            else:
                del simulator.keys[value]
        self.site.search(entry=row_id)

    def pause_keys(self, row_id):
        pool = self.site.entry(row_id)["value"]["apiKeyEnv"]
        for index in range(len(self.site.states(pool))):
            self.site.change_key(index, pool, paused=True)

    def pin(self, row_id):
        field = self.chance.choice(["searchProvider", "fetchProvider"])
        if self.site.mutate("web", sets(**{field: row_id})).is_success:  # DeepSeek cannot fetch
            self.pins[field] = row_id

    def unpin(self, _row_id):
        field = self.chance.choice(["searchProvider", "fetchProvider"])
        self.site.mutate("web", [{"op": "unset", "path": [field]}])
        self.pins.pop(field, None)

    def list_fallbacks(self, _row_id):
        self.site.configure("web", fallbacks=self.chance.sample(list(self.entries), min(len(self.entries), 2)))

    def change(self):
        changes = [self.switch] * 3 + [self.pin, self.list_fallbacks] * 2
        changes += [self.block_or_unblock, self.delete, self.spend_or_revoke, self.pause_keys, self.unpin]
        if len(self.entries) < 2 or self.chance.random() < 0.15:
            self.add()
        else:
            self.chance.choice(changes)(self.chance.choice(list(self.entries)))


def marked(page, operation):
    """The entries whose rows carry the badge for this operation."""
    rows = [row for row in page.split("<tr>") if re.search(rf"(Serves {operation}|{operation.title()})</span>", row)]
    return [re.search(r"<b>(.*?)</b>", row)[1] for row in rows]


@pytest.mark.parametrize("seed", range(int(os.environ.get("DSHWEB_TEST_SEEDS", 6))))
def test_pages_and_alerts_agree_with_real_calls(site, simulate, seed):
    team = Team(site, {vendor_id: simulate(vendor_id) for vendor_id in PLUGINS}, random.Random(seed))
    site.add_entry(team.simulators["tavily"], team.simulators["tavily"].add_key(), id="first", apiKeyEnv="FIRST")
    team.entries["first"] = "tavily"
    assert site.search().status_code == 200  # which ends the checklist
    browser = site.signed_in()

    for _step in range(20):
        team.change()
        incidents.review()
        listed, overview = browser.get("/entries/"), text(browser.get("/"))
        alerted = {one for alert in site.api("GET", "alerts") for one in alert["facts"].get("operations", [])}
        can_fetch = any(vendor_id != "deepseek" for vendor_id in team.entries.values())

        for operation, (noun, body) in CALLS.items():
            answer, row = site.post(f"/gateway/v1/{operation}", json=body), Call.objects.latest("pk")
            assert marked(listed.text, operation) == ([row.entry] if answer.is_success else [])
            assert row.operation == operation
            served = answer.is_success
            sentence = f"{noun} go to {row.entry} ." if served else f"{noun} fail. {answer.json()['error']['message']}"
            assert sentence in text(listed)
            headlines = [sentence] if served else [f"{noun} fail", "Searches and fetches fail"]
            assert any(headline in overview for headline in headlines)
            assert (f"{noun} go to" in overview) == served
            may_fail_without_alert = operation == "fetch" and not can_fetch and not served
            assert (operation in alerted) == (not served) or may_fail_without_alert
            assert operation not in alerted or "Nothing needs action" not in overview
        assert site.entry("web")["user"].items() >= team.pins.items()
