"""/gateway/VENDOR: each vendor's own format. Fields that dshweb does not know pass through; headers never do."""

from dshweb.gateway.formats import CallEndpoint, ClientFormat, Endpoint, GatewayRequest
from dshweb.search.call_requests import NativeRequest
from providers.contract import NativeRoute, Vendor


def format_of(vendor: Vendor) -> ClientFormat:
    endpoints = {address: _endpoint(vendor, route) for address, route in vendor.native_routes().items()}
    return ClientFormat(f"/{vendor.id}", vendor.id, endpoints, vendor.format_error, is_native=True)


def _endpoint(vendor: Vendor, route: NativeRoute) -> Endpoint:
    def parse(request: GatewayRequest) -> NativeRequest:
        return NativeRequest(vendor, route, request.params, request.body)

    return CallEndpoint(route.operation, parse, bytes)
