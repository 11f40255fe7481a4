"""What admins do with keys, and how each strategy then orders them."""

import pytest

from dshweb.core.vault.cipher import DecryptionError
from dshweb.pools.models import Key
from tests.support.site import sets


@pytest.fixture
def keys(site, tavily):
    made = [tavily.add_key(used=used) for used in (20, 10, 30)]
    site.add_entry(tavily, *made)
    return made


def order_of(site, tavily, keys, searches):
    tavily.requests.clear()
    assert site.statuses(searches) == [200] * searches
    return [keys.index(request.key) for request in tavily.calls("/search")]


@pytest.mark.parametrize(
    ("strategy", "order"),
    [
        ("round-robin", [0, 1, 2] * 4 + [0]),
        ("primary-first", [0] * 13),
        ("highest-usage", [2] * 13),
        ("lowest-usage", [1] * 10 + [0, 1, 0]),
    ],
)
def test_a_strategy_is_applied_at_each_search(site, tavily, keys, strategy, order):
    site.refresh()
    site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": strategy})

    assert order_of(site, tavily, keys, 13) == order


def test_making_primary_pausing_and_deleting_reach_the_next_search(site, tavily, keys):
    site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": "primary-first"})

    site.change_key(2, position=0, label="  Production ")
    assert order_of(site, tavily, keys, 1) == [2]
    site.change_key(0, paused=True)
    assert order_of(site, tavily, keys, 1) == [0]
    pool = site.api("DELETE", f"pools/TAVILY_API_KEY/keys/{site.pool()['keys'][1]['id']}")
    assert order_of(site, tavily, keys, 1) == [1]
    assert [(key["position"], key["label"], key["state"]) for key in pool["keys"]] == [
        (0, "Production", "paused"),
        (1, "", "active"),
    ]


def test_a_replacement_keeps_the_label_and_place_but_not_the_verdict(site, tavily, keys):
    del tavily.keys[keys[1]]
    site.change_key(1, label="Staging")
    site.refresh()
    assert site.states()[1] == "invalid"

    keys[1] = tavily.add_key()
    replaced = site.change_key(1, text=f"TAVILY_API_KEY={keys[1]}\n")["keys"][1]

    assert (replaced["label"], replaced["state"], replaced["masked"]) == (
        "Staging",
        "active",
        f"tvly-dev-…{keys[1][-4:]}",
    )
    assert order_of(site, tavily, keys, 3) == [0, 1, 2]


def test_a_change_to_a_key_is_all_or_nothing(site, keys):
    before = site.pool()
    url = f"/api/v1/pools/TAVILY_API_KEY/keys/{before['keys'][0]['id']}"

    assert site.patch(url, json={"label": "New", "text": keys[1]}).status_code == 422
    assert site.patch(url, json={"paused": True, "label": keys[0]}).status_code == 422
    assert site.pool() == before


def test_the_list_form_is_the_same_pool(site, tavily, keys):
    pool = site.api("POST", "pools/TAVILY_API_KEYS/keys", {"text": f"{keys[0]},{tavily.add_key()},oops"})
    site.configure(apiKeyEnv="TAVILY_API_KEYS")

    assert (pool["name"], len(pool["keys"]), pool["added"], pool["duplicates"]) == ("TAVILY_API_KEY", 4, 1, 1)
    assert [pool["name"] for pool in site.api("GET", "pools")] == ["TAVILY_API_KEY"]
    assert site.entry()["keySource"] == "pool"


@pytest.mark.parametrize(
    "text", ["\n".join(f"tvly-{n:032}" for n in range(40_000)), ",".join(f"tvly-{n}" for n in range(4998))], ids=len
)
def test_too_many_keys_are_refused_whole_with_the_limit_named(site, keys, text):
    answer = site.post("/api/v1/pools/TAVILY_API_KEY/keys", json={"text": text})

    assert answer.status_code == 422
    assert "5,000 keys" in answer.json()["error"]["message"]
    assert len(site.pool()["keys"]) == 3


def test_a_ciphertext_opens_only_in_its_own_row(site, keys):
    first, second, _third = Key.objects.order_by("position")
    assert first.secret.reveal() == keys[0]

    second.sealed = first.sealed
    with pytest.raises(DecryptionError):
        second.unseal_text()


@pytest.mark.parametrize("name", ["TAVILY_API_KEY", "TAVILY_API_KEYS", "YDC_API_KEY", "TEAM"])
def test_another_vendors_pool_is_refused(site, tavily, tinyfish, name):
    site.add_entry(tavily, apiKeyEnv="TEAM")
    site.add_entry(tinyfish)

    answer = site.mutate("web-search-tinyfish", sets(apiKeyEnv=name))

    assert answer.status_code == 422
    assert "not TinyFish" in answer.json()["error"]["fields"]["apiKeyEnv"]


def test_a_pool_can_be_deleted_once_it_is_empty_and_unused(site, tavily):
    site.add_entry(tavily, tavily.add_key(), apiKeyEnv="OLD")
    assert site.delete("/api/v1/pools/OLD").status_code == 409
    site.configure(apiKeyEnv="NEW")
    assert site.delete("/api/v1/pools/OLD").status_code == 422

    site.api("DELETE", f"pools/OLD/keys/{site.pool('OLD')['keys'][0]['id']}")
    site.api("DELETE", "pools/OLD")

    assert [pool["name"] for pool in site.api("GET", "pools")] == ["NEW"]


def test_where_only_accounts_are_reported_usage_strategies_go_by_them(site, tinyfish):
    site.add_entry(tinyfish, tinyfish.add_key(used=5000), idle := tinyfish.add_key(used=1))
    site.refresh("TINYFISH_API_KEY")
    site.api("PATCH", "pools/TINYFISH_API_KEY", {"strategy": "lowest-usage"})

    site.statuses(3)

    assert [request.key for request in tinyfish.calls("/")] == [idle] * 3
