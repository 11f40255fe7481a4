"""/gateway/VENDOR: a vendor's own format. What it does not know passes through; its headers never do."""

from functools import partial

from dshweb.gateway.formats import ClientFormat, Endpoint, GatewayRequest
from dshweb.routing import routes
from providers import vendors
from providers.contract import NativeRoute, Vendor


async def _relay(vendor: Vendor, relay: NativeRoute, request: GatewayRequest) -> bytes:
    entry = routes.entry_for_vendor(request.errand.catalog.entries, vendor, relay.operation)
    return await request.engine.call(
        request.errand, entry, lambda _: relay.call(entry.value, request.query, request.body)
    )


def formats() -> list[ClientFormat]:
    return [
        ClientFormat(
            f"/{vendor.id}",
            vendor.id,
            {
                route: Endpoint(partial(_relay, vendor, relay), relay.operation)
                for route, relay in vendor.native_routes().items()
            },
            vendor.refusal,
            native=True,
        )
        for vendor in vendors().values()
    ]
