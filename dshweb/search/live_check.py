"""One of each kind of call to a vendor, with no entry, pool or ledger."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from django.utils import timezone

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound import guard
from dshweb.core.outbound.http_client import HttpClient
from dshweb.entries import plugins
from dshweb.pools import paste
from dshweb.search.connection_test import DEFAULT_QUERY
from dshweb.search.sending import read, send
from providers.contract import Operation, Vendor, VendorRequest
from providers.results import UsageReport


def _describe(reading: UsageReport) -> str:
    if reading.balances:
        return "a balance of " + " and ".join(f"{amount:g} {currency}" for currency, amount in reading.balances.items())
    return f"{reading.account_used} used, of {reading.account_limit or 'an unknown limit'}"


class LiveCheckStep(NamedTuple):
    operation: Operation
    ok: bool
    detail: str


async def check(vendor: Vendor, key: str, base: str | None) -> list[LiveCheckStep]:
    plugin = next(p for p in plugins.built_in().values() if p.vendor is vendor and p.offers(Operation.SEARCH))
    config, secret = plugin.shape.defaults | {"baseURL": base}, paste.parse_one_key(key, vendor, field="key")
    calls: list[tuple[VendorRequest[Any], Callable[[Any], str]]] = [
        (vendor.usage(config, timezone.now()), _describe),
        (vendor.search(config, DEFAULT_QUERY, 3), lambda results: f"{len(results.sources)} sources"),
    ]
    if vendor.fetches:
        calls.append((vendor.fetch(config, "https://example.org/"), lambda page: f"{len(page.content)} characters"))
    client, steps = HttpClient(), []
    for call, describe in calls:
        try:
            if obstacle := guard.url_problem(call.url, vendor, ()):
                raise CallError(Cause.BLOCKED_ADDRESS, obstacle)
            reply = await send(client, vendor, call, secret, asyncio.get_running_loop().time() + call.limits.seconds)
            steps.append(LiveCheckStep(call.operation, True, describe(read(vendor, call, reply))))
        except CallError as failure:
            steps.append(LiveCheckStep(call.operation, False, failure.explanation))
    await client.close()
    return steps
