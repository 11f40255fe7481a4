"""The vendors' own SDKs accept what the simulators say, so the simulators are more than our own belief."""

import pytest
import tavily as tavily_sdk
import tinyfish as tinyfish_sdk
import youdotcom
from tavily import errors as tavily_errors
from youdotcom import errors as youcom_errors

PAGE, GONE = "https://example.org/o", "https://example.org/missing"


def test_tavily(tavily):
    def client(key):
        return tavily_sdk.TavilyClient(key, api_base_url=tavily.url)

    good, limited = client(tavily.add_key()), tavily.add_key()
    tavily.keys[limited].retry_after = 1

    assert len(good.search("otters", max_results=3)["results"]) == 3
    assert [len(good.extract([PAGE, GONE])[part]) for part in ("results", "failed_results")] == [1, 1]
    assert len(good.map(PAGE, limit=4)["results"]) == len(good.crawl(PAGE, limit=4)["results"]) == 4
    assert client(None).search("otters")["results"]
    with pytest.raises(tavily_errors.InvalidAPIKeyError):
        client("tvly-wrong").search("otters")
    with pytest.raises(tavily_errors.ForbiddenError, match="usage limit"):
        client(tavily.add_key(used=1000)).search("otters")
    with pytest.raises(tavily_errors.UsageLimitExceededError):
        client(limited).search("otters")
    with pytest.raises(tavily_errors.BadRequestError):
        good.search("o" * 1600)
    tavily.keyless.account.limit = 0
    with pytest.raises(tavily_errors.TavilyKeylessLimitError):
        client(None).search("otters")


def test_tinyfish(tinyfish):
    def client(key):
        return tinyfish_sdk.TinyFish(api_key=key, base_url=tinyfish.url, max_retries=0)

    good = client(tinyfish.add_key())
    fetched = good.fetch.get_contents([PAGE, GONE])

    assert good.search.query("otters").results[0].site_name == "example.org"
    assert (fetched.results[0].url, fetched.errors[0].error) == (PAGE, "page_not_found")
    with pytest.raises(tinyfish_sdk.AuthenticationError):
        client("sk-tinyfish-wrong").search.query("otters")
    with pytest.raises(tinyfish_sdk.RateLimitError):
        client(tinyfish.add_key(used=tinyfish.allowance)).search.query("otters")


def test_youcom(youcom):
    def search(key):
        return youdotcom.You(api_key_auth=key).search(query="otters", count=3, server_url=youcom.url)

    key = youcom.add_key()
    results = search(key).results
    pages = youdotcom.You(api_key_auth=key).contents(urls=[PAGE, GONE], server_url=youcom.url)

    assert (len(results.web), len(results.news), results.web[0].page_age.year) == (3, 2, 2026)
    assert [bool(page.markdown) for page in pages] == [True, False]
    for refused, status in ("ydc-sk-wrong", 403), (youcom.add_key(used=youcom.allowance), 402):
        with pytest.raises(youcom_errors.YouError) as raised:
            search(refused)
        assert raised.value.status_code == status
        assert not isinstance(raised.value, youcom_errors.ResponseValidationError)
