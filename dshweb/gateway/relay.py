"""/gateway/VENDOR: a vendor's own format. What it does not know passes through; its headers never do."""

from functools import partial

from dshweb.entries import routing
from dshweb.gateway.routes import Endpoint, Format, Request
from providers import vendors
from providers.contract import Relay, Vendor


async def _relay(vendor: Vendor, relay: Relay, request: Request) -> bytes:
    entry = routing.for_vendor(request.errand.catalog.entries, vendor, relay.operation)
    return await request.engine.call(
        request.errand, entry, lambda _: relay.call(entry.value, request.query, request.body)
    )


def formats() -> list[Format]:
    return [
        Format(
            f"/{vendor.id}",
            vendor.id,
            {
                route: Endpoint(partial(_relay, vendor, relay), relay.operation)
                for route, relay in vendor.relays().items()
            },
            vendor.refusal,
            native=True,
        )
        for vendor in vendors().values()
    ]
