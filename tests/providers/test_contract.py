"""What must hold for every vendor, including any that is added later."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import httpx
import orjson
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from dshweb.core.outbound import guard
from providers.contract import VendorFailure, Verdict, read_reply
from providers.replies import Reply
from providers.secret import Secret
from tests.providers import made_up

with made_up.installed() as installed:
    VENDORS = installed

NOW = datetime(2027, 3, 14, 15, tzinfo=UTC)
KEY_FAULTS = (Verdict.WRONG_KEY, Verdict.NO_CREDIT, Verdict.RATE_LIMIT)


def for_vendors(condition=lambda vendor: True):
    chosen = {vendor.id: vendor for vendor in VENDORS.values() if condition(vendor)}
    assert chosen
    return pytest.mark.parametrize("vendor", chosen.values(), ids=chosen)


def schemas_of(vendor):
    return [json.loads(file.read_bytes()) for file in sorted(vendor.folder.glob("plugins/*.json"))]


def config_of(vendor, **changes):
    schema = next(schema for schema in schemas_of(vendor) if not schema.get("x-dshweb", {}).get("toolsOnly"))
    return {name: field["default"] for name, field in schema["properties"].items() if "default" in field} | changes


def requests_of(vendor, config):
    requests = [vendor.search(config, "otter diet", 3)]
    requests += [vendor.usage(config, NOW)] if vendor.has_usage_call else []
    requests += [vendor.fetch(config, "https://example.org/o")] if vendor.fetches else []
    return requests + [endpoint.build_request(config, [], {}) for endpoint in vendor.native_endpoints().values()]


def exchange(vendor, request, key):
    """Send the request to a simulator, and return the result or the failure."""
    headers = vendor.headers(Secret(key) if vendor.takes_key else None) | dict(request.headers or {})
    answer = httpx.request(request.method, request.url, params=list(request.query), json=request.body, headers=headers)
    return read_reply(vendor, request, Reply.parse(answer.status_code, answer.headers, answer.content))


@pytest.fixture
def simulator(vendor, made_up_vendors, simulate):
    return simulate(vendor.id)


@pytest.fixture
def config(vendor, simulator):
    return config_of(vendor, baseURL=simulator.url)


@for_vendors()
def test_each_plugin_has_the_common_fields_and_help_in_both_languages(vendor):
    schemas = schemas_of(vendor)
    assert schemas
    assert vendor.folder.name == vendor.id
    for schema in schemas:
        Draft202012Validator.check_schema(schema)
        fields = schema["properties"]
        assert fields["baseURL"]["default"] == vendor.default_base
        assert fields.get("apiKeyEnv", {}).get("default") == (vendor.key_variables[0] if vendor.takes_key else None)
        assert fields.get("apiKey", {}).get("writeOnly", False) == vendor.takes_key
        for part in schema, *fields.values():
            assert all(texts["title"] and texts["description"] for texts in (part, part["x-zh"]))


@for_vendors()
def test_a_search_reads_the_simulator(vendor, simulator, config):
    sources = exchange(vendor, vendor.search(config, "otter diet", 3), simulator.add_key()).sources

    assert len(sources) == 3
    assert (sources[0].url, sources[0].title) == ("https://example.org/otter-diet/1", "otter diet: result 1")
    assert sources[0].snippet == "Simulated excerpt 1 about otter diet."


@for_vendors(lambda vendor: vendor.fetches)
def test_a_fetch_reads_a_page_and_a_dead_page_blames_neither_key_nor_vendor(vendor, simulator, config):
    key = simulator.add_key()

    page = exchange(vendor, vendor.fetch(config, "https://example.org/o"), key)
    failure = exchange(vendor, vendor.fetch(config, "https://example.org/missing"), key)

    assert "The content of https://example.org/o" in page.content
    assert failure.verdict is Verdict.BAD_REQUEST
    assert failure.message


@for_vendors(lambda vendor: vendor.has_usage_call)
def test_a_usage_check_reads_the_simulator(vendor, simulator, config):
    report = exchange(vendor, vendor.usage(config, NOW), simulator.add_key(used=40))

    assert report.account_used == 40 or max(report.balances.values()) == (simulator.allowance - 40) / 100


@for_vendors(lambda vendor: vendor.takes_key)
def test_the_three_verdicts_on_a_key(vendor, simulator, config):
    limited = simulator.add_key()
    simulator.keys[limited].retry_after = 7
    keys = "never-issued", simulator.add_key(used=simulator.allowance), limited

    failures = [exchange(vendor, vendor.search(config, "otter diet", None), key) for key in keys]

    assert tuple(failure.verdict for failure in failures) == KEY_FAULTS
    assert all(failure.may_suspend_key and failure.message for failure in failures)
    assert failures[2].retry_after == 7


@for_vendors()
@pytest.mark.parametrize("status", [200, 301, 400, 401, 402, 403, 404, 429, 432, 500, 503])
def test_a_proxys_page_never_blames_a_key(vendor, status):
    page = Reply.parse(status, {}, b"<html>Access denied</html>")

    failures = [read_reply(vendor, request, page) for request in requests_of(vendor, config_of(vendor))]

    usual = Verdict.OUTAGE if status >= 500 else Verdict.NOT_VENDOR_API
    expected = (Verdict.RATE_LIMIT, False) if status == 429 else (usual, True)
    assert {(failure.verdict, failure.may_suspend_key) for failure in failures} == {expected}


@for_vendors()
def test_an_error_page_at_a_custom_base_url_is_not_the_vendors_outage(vendor):
    search = vendor.search(config_of(vendor, baseURL="https://proxy.example"), "otter diet", None)

    failures = [read_reply(vendor, search, Reply.parse(502, {}, body)) for body in (b"<html></html>", b"{}", b"")]

    assert [failure.verdict for failure in failures] == [Verdict.NOT_VENDOR_API, Verdict.OUTAGE, Verdict.OUTAGE]


@for_vendors()
def test_every_request_goes_to_the_vendors_own_hosts_or_under_the_custom_base_url(vendor):
    by_default = requests_of(vendor, config_of(vendor))
    custom = requests_of(vendor, config_of(vendor, baseURL="https://proxy.example/mount/"))

    assert {guard.url_problem(request.url, vendor, ()) for request in by_default} == {""}
    assert {request.url.startswith("https://proxy.example/mount") for request in custom} == {True}
    assert {request.url.count("//") for request in custom} == {1}


@for_vendors(lambda vendor: vendor.meter.list_prices)
def test_list_prices_are_exact_and_in_one_currency(vendor):
    prices = vendor.meter.list_prices.values()

    assert all(isinstance(price.amount, Decimal) and price.amount >= 0 for price in prices)
    assert len({price.currency for price in prices}) == 1


NAMES = """results web news url title content snippets text data attributes balance key account plan_usage total error
detail code message usage credits citations type balance_infos total_balance currency failed_results errors"""
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 2**62) | st.sampled_from(["", "x", "https://a.example", "nan"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4),
    max_leaves=12,
)
# Every vendor reads this as a search that found nothing.
NO_RESULTS = {"results": [], "content": [{"type": "web_search_tool_result", "content": []}], "usage": {"credits": -5}}


@for_vendors()
def test_a_reply_of_any_shape_is_read_or_refused_but_never_crashes(vendor):
    requests = requests_of(vendor, config_of(vendor))
    costs, failures = [], []

    @given(body=ANY_JSON, error_status=st.sampled_from([400, 401, 403, 429, 500]))
    @example(body=NO_RESULTS, error_status=400)
    def read_all(body, error_status):
        for status in 200, error_status:
            reply = Reply(status, {}, orjson.dumps(body), body)
            for request in requests:
                outcome = read_reply(vendor, request, reply)
                if isinstance(outcome, VendorFailure):
                    failures.append(outcome)
                if not isinstance(outcome, VendorFailure) or outcome.was_billed:
                    costs.append(request.cost(reply))

    read_all()

    assert min(costs) >= 0
    assert {type(failure.message) for failure in failures} == {str}
