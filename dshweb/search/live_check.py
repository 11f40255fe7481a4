"""`dshweb live-check` sends a vendor one request of each kind, without an entry, a pool or the ledger."""

from typing import Any, NamedTuple

from django.utils import timezone

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound import guard
from dshweb.core.outbound.http_client import HttpClient
from dshweb.entries import plugins
from dshweb.pools import paste
from dshweb.search.connection_test import DEFAULT_QUERY
from dshweb.search.sending import send_unrecorded
from providers.contract import Operation, Vendor, VendorRequest
from providers.results import FetchedPage, SearchResults, UsageReport


class LiveCheckStep(NamedTuple):
    operation: Operation
    ok: bool
    detail: str


async def check(vendor: Vendor, key: str, base: str | None) -> list[LiveCheckStep]:
    searching = (plugin for plugin in plugins.built_in().values() if plugin.offers(Operation.SEARCH))
    config = next(plugin for plugin in searching if plugin.vendor is vendor).shape.defaults | {"baseURL": base}
    secret = paste.parse_one_key(key, vendor, field="key") if vendor.takes_key else None
    requests: list[VendorRequest[Any]] = [vendor.usage(config, timezone.now())] if vendor.has_usage_call else []
    requests.append(vendor.search(config, DEFAULT_QUERY, 3))
    if vendor.fetches:
        requests.append(vendor.fetch(config, "https://example.org/"))

    client, steps = HttpClient(), []
    for request in requests:
        try:
            if problem := guard.url_problem(request.url, vendor, ()):
                raise CallError(Cause.BLOCKED_ADDRESS, problem)
            answer = await send_unrecorded(client, vendor, request, secret)
            steps.append(LiveCheckStep(request.operation, True, _describe(answer)))
        except CallError as error:
            steps.append(LiveCheckStep(request.operation, False, error.explanation))
    await client.close()
    return steps


def _describe(answer: SearchResults | FetchedPage | UsageReport) -> str:
    if isinstance(answer, SearchResults):
        return f"{len(answer.sources)} sources"
    if isinstance(answer, FetchedPage):
        return f"{len(answer.content)} characters"
    if answer.balances:
        return "a balance of " + " and ".join(f"{amount:g} {currency}" for currency, amount in answer.balances.items())
    return f"{answer.account_used} used, of {answer.account_limit or 'an unknown limit'}"
