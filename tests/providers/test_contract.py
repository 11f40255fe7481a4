"""What must hold for every vendor, including any that is added later."""

from contextlib import suppress
from datetime import UTC, datetime

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from dshweb.core.outbound import guard
from dshweb.entries import plugins
from providers import vendors
from providers.contract import Operation, Verdict
from providers.replies import BadRequestError, MalformedReplyError, Reply
from providers.secret import Secret

NOW = datetime(2027, 3, 14, 15, tzinfo=UTC)
EVERY_VENDOR = pytest.mark.parametrize("vendor", vendors().values(), ids=vendors())
VENDORS_PLUGINS = {name: plugin for name, plugin in plugins.built_in().items() if plugin.vendor}


def config_of(vendor, **changes):
    plugin = next(p for p in VENDORS_PLUGINS.values() if p.vendor is vendor and not p.tools_only)
    return plugin.shape.defaults | changes


def calls_of(vendor, config):
    calls = [vendor.search(config, "otter diet", 3), vendor.usage(config, NOW)]
    calls += [vendor.fetch(config, "https://example.org/o")] if vendor.fetches else []
    return calls + [relay.call(config, [], {}) for relay in vendor.native_routes().values()]


def send(vendor, call, key):
    headers = vendor.headers(Secret(key)) | dict(call.headers or {})
    answer = httpx.request(call.method, call.url, params=list(call.query), json=call.body, headers=headers)
    return Reply.parse(answer.status_code, answer.headers, answer.content)


@pytest.mark.parametrize("plugin", VENDORS_PLUGINS.values(), ids=VENDORS_PLUGINS)
def test_a_plugin_has_the_common_fields_and_help_in_both_languages(plugin):
    Draft202012Validator.check_schema(plugin.schema)
    fields = plugin.schema["properties"]
    assert fields["apiKeyEnv"]["default"] == plugin.vendor.key_variables[0]
    assert fields["baseURL"]["default"] == plugin.vendor.default_base
    assert fields["apiKey"]["writeOnly"]
    for described in plugin.schema, *fields.values():
        assert all(words[keyword] for words in (described, described["x-zh"]) for keyword in ("title", "description"))


@EVERY_VENDOR
def test_search_fetch_and_usage_read_the_simulator(vendor, simulate):
    simulator = simulate(vendor.id)
    key, config = simulator.add_key(used=40), config_of(vendor, baseURL=simulator.url)
    search, usage, *others = calls_of(vendor, config)

    reading = usage.read(send(vendor, usage, key))
    assert reading.account_used == 40 or max(reading.balances.values()) == (simulator.allowance - 40) / 100
    sources = search.read(send(vendor, search, key)).sources
    assert len(sources) == 3
    assert (sources[0].url, sources[0].title) == ("https://example.org/otter-diet/1", "otter diet: result 1")
    assert sources[0].snippet == "Simulated excerpt 1 about otter diet."
    if vendor.fetches:
        assert "The content of https://example.org/o" in others[0].read(send(vendor, others[0], key)).content


@EVERY_VENDOR
def test_the_three_verdicts_on_a_key(vendor, simulate):
    simulator = simulate(vendor.id)
    limited = simulator.add_key()
    simulator.keys[limited].retry_after = 7
    search = vendor.search(config_of(vendor, baseURL=simulator.url), "otter diet", None)

    keys = "never-issued", simulator.add_key(used=simulator.allowance), limited
    failures = [vendor.classify_failure(Operation.SEARCH, send(vendor, search, key)) for key in keys]

    assert [failure.verdict for failure in failures] == [Verdict.WRONG_KEY, Verdict.NO_CREDIT, Verdict.RATE_LIMIT]
    assert all(failure.whole_key and failure.message for failure in failures)
    assert failures[2].retry_after == 7


@EVERY_VENDOR
@pytest.mark.parametrize("status", [301, 400, 401, 402, 403, 404, 429, 432, 500, 503])
def test_a_proxys_page_never_blames_a_key(vendor, status):
    failure = vendor.classify_failure(Operation.SEARCH, Reply.parse(status, {}, b"<html>Access denied</html>"))

    assert failure.verdict in (Verdict.OUTAGE, Verdict.NOT_VENDOR_API) or not failure.whole_key


@EVERY_VENDOR
def test_by_default_every_call_goes_to_the_vendors_own_hosts_and_otherwise_under_the_custom_base(vendor):
    assert [guard.url_problem(call.url, vendor, ()) for call in calls_of(vendor, config_of(vendor))] == [
        "" for _ in calls_of(vendor, config_of(vendor))
    ]
    custom = calls_of(vendor, config_of(vendor, baseURL="https://proxy.example/mount/"))
    assert all(call.url.startswith("https://proxy.example/mount") and "//" not in call.url[8:] for call in custom)


NAMES = """results web news url title content snippets text data attributes balance key account plan_usage total error
detail code message usage credits citations type balance_infos total_balance currency failed_results errors"""
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 2**62) | st.sampled_from(["", "x", "https://a.example", "nan"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4),
    max_leaves=12,
)


@EVERY_VENDOR
@given(body=ANY_JSON, status=st.sampled_from([400, 401, 403, 429, 500]))
def test_a_reply_of_any_shape_is_read_or_refused_but_never_crashes(vendor, body, status):
    for call in calls_of(vendor, config_of(vendor)):
        assert isinstance(vendor.classify_failure(call.operation, Reply(status, {}, b"{}", body)).message, str)
        with suppress(MalformedReplyError, BadRequestError):
            call.read(Reply(200, {}, b"{}", body))
            assert call.billed is None or call.billed(Reply(200, {}, b"{}", body)) >= 0
