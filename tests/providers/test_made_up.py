"""The parts of the contract that only the made-up vendors use."""

from decimal import Decimal

import pytest

import providers
from dshweb.pools import paste
from providers.contract import Money, Operation, VendorFailure, VendorRequest, Verdict, read_reply
from providers.replies import BadRequestError, Reply
from providers.secret import Secret, key_prefix_pattern, mask_secrets
from tests.providers import made_up
from tests.providers.test_contract import NOW, VENDORS, config_of, requests_of

NOKEY, NOPREFIX = VENDORS["nokey"], VENDORS["noprefix"]
KEY = "9f2c41d07be3a5c8e6104b7d2f93a1c5"


def test_they_are_found_only_while_installed():
    with made_up.installed():
        assert {"nokey", "noprefix", "tavily"} <= providers.vendors().keys()

    assert not {"nokey", "noprefix"} & providers.vendors().keys()


def test_without_a_key_every_operation_is_keyless():
    assert (NOKEY.takes_key, NOKEY.keyless, NOKEY.headers(None)) == (False, set(Operation), {})
    assert (NOPREFIX.takes_key, NOPREFIX.keyless) == (True, set())


def test_a_vendor_without_a_usage_call_says_so():
    assert not NOPREFIX.has_usage_call
    with pytest.raises(BadRequestError, match="does not report usage"):
        NOPREFIX.usage(config_of(NOPREFIX), NOW)


def test_a_failure_inside_a_200_is_found_for_every_kind_of_request():
    usage = VendorRequest(Operation.USAGE, "GET", NOPREFIX.default_base, bytes)
    reply = Reply.parse(200, {}, b'{"code": "NO_MONEY", "message": "why", "results": [], "text": ""}')

    outcomes = [
        read_reply(NOPREFIX, request, reply) for request in [*requests_of(NOPREFIX, config_of(NOPREFIX)), usage]
    ]

    assert outcomes == [VendorFailure(Verdict.NO_CREDIT, "why")] * 4


@pytest.mark.parametrize(("code", "verdict"), [(b"DEAD_PAGE", Verdict.BAD_REQUEST), (b"OTHER", Verdict.OUTAGE)])
def test_a_5xx_is_an_outage_unless_the_vendor_says_otherwise(code, verdict):
    fetch = NOKEY.fetch(config_of(NOKEY), "https://example.org/o")

    failure = read_reply(NOKEY, fetch, Reply.parse(500, {}, b'{"code": "%s", "message": "why"}' % code))

    assert failure == VendorFailure(verdict, "why")


def test_each_credit_of_a_search_has_the_price_of_a_search():
    assert NOPREFIX.meter.list_cost(Operation.SEARCH, 3) == Money(Decimal("0.108"), "CNY")


def test_a_vendor_without_a_prefix_does_not_make_every_word_a_key(made_up_vendors):
    text = f"here is the key {KEY}"

    assert key_prefix_pattern().search(text) is None
    assert [item.secret for item in paste.parse(text, NOPREFIX)] == [Secret(KEY)]
    assert mask_secrets(f"commit {KEY}") == f"commit {KEY}"


def test_a_key_without_a_prefix_is_masked(made_up_vendors):
    assert [Secret(key).mask for key in (KEY, f"dev-{KEY}", f"-{KEY}", "1234567")] == ["…a1c5"] * 3 + ["…"]
    assert mask_secrets(f"old: {KEY}, new: tvly-{KEY[::-1]}", [Secret(KEY)]) == "old: …a1c5, new: tvly-…c2f9"
