"""An entry's own key is read like a key that is pasted into a pool."""

import pytest

from tests.support.site import sets


@pytest.mark.parametrize("pasted", ["1.{}", "_{}_", '"{}",', "export TAVILY_API_KEY={}", "in #infra: {}"])
def test_the_key_is_found_in_what_was_pasted(site, tavily, pasted):
    key = tavily.add_key()
    site.add_entry(tavily)

    site.configure(apiKey=pasted.format(key))

    assert site.statuses(1) == [200]
    assert tavily.calls("/search")[-1].key == key


@pytest.mark.parametrize(
    ("pasted", "reason"),
    [
        ("tvly-YOUR_API_KEY", "placeholder"),
        ("tvly-first0001/tvly-second0002", "exactly one key"),
        ("sk-tinyfish-0123456789abcdef", "for TinyFish"),
    ],
)
def test_anything_but_one_key_for_this_vendor_is_refused(site, tavily, pasted, reason):
    before = site.api("POST", "entries", {"id": "web-search-tavily", "plugin": "web-search-tavily"})

    answer = site.mutate("web-search-tavily", sets(apiKey=pasted))

    assert answer.status_code == 422
    assert reason in answer.json()["error"]["fields"]["apiKey"]
    assert site.entry() == before


@pytest.mark.parametrize("key", ["sk-relay0123456789abcdef", "dshw_" + "ab12" * 12, "my-api-key-2024abc"])
def test_a_relay_at_a_custom_base_url_may_have_any_key(site, tavily, key):
    site.add_entry(tavily)
    site.configure(apiKey=tavily.add_key(key))

    assert site.statuses(1) == [200]
    assert site.probe(key=key)["ok"]
