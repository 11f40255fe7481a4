"""One of each kind of call to a vendor, with no entry, pool or ledger."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from django.utils import timezone

from dshweb.causes import Cause, Failed
from dshweb.entries import plugins
from dshweb.outbound import guard
from dshweb.outbound.client import Client
from dshweb.pools import paste
from dshweb.search.probe import DEFAULT_QUERY
from dshweb.search.sending import read, send
from providers.contract import Call, Operation, Vendor
from providers.results import Reading


def _describe(reading: Reading) -> str:
    if reading.balances:
        return "a balance of " + " and ".join(f"{amount:g} {currency}" for currency, amount in reading.balances.items())
    return f"{reading.account_used} used, of {reading.account_limit or 'an unknown limit'}"


class Step(NamedTuple):
    operation: Operation
    ok: bool
    detail: str


async def check(vendor: Vendor, key: str, base: str | None) -> list[Step]:
    plugin = next(p for p in plugins.built_in().values() if p.vendor is vendor and p.offers(Operation.SEARCH))
    config, secret = plugin.shape.defaults | {"baseURL": base}, paste.one_key(key, vendor, field="key")
    calls: list[tuple[Call[Any], Callable[[Any], str]]] = [
        (vendor.usage(config, timezone.now()), _describe),
        (vendor.search(config, DEFAULT_QUERY, 3), lambda results: f"{len(results.sources)} sources"),
    ]
    if vendor.fetches:
        calls.append((vendor.fetch(config, "https://example.org/"), lambda page: f"{len(page.content)} characters"))
    client, steps = Client(), []
    for call, describe in calls:
        try:
            if obstacle := guard.obstacle(call.url, vendor, ()):
                raise Failed(Cause.BLOCKED_ADDRESS, obstacle)
            reply = await send(client, vendor, call, secret, asyncio.get_running_loop().time() + call.limits.seconds)
            steps.append(Step(call.operation, True, describe(read(vendor, call, reply))))
        except Failed as failure:
            steps.append(Step(call.operation, False, failure.explanation))
    await client.close()
    return steps
