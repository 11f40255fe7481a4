"""/gateway/VENDOR: each vendor's own format. Fields that dshweb does not know pass through; headers never do."""

from dshweb.gateway.formats import CallEndpoint, ClientFormat, Endpoint
from dshweb.search.call_requests import NativeRequest
from providers.contract import NativeEndpoint, Vendor


def format_of(vendor: Vendor) -> ClientFormat:
    natives = vendor.native_endpoints()
    endpoints = {address: relay_to(vendor, native, " ".join(address)) for address, native in natives.items()}
    return ClientFormat(f"/{vendor.id}", vendor.id, endpoints, vendor.format_error, is_native=True)


def relay_to(vendor: Vendor, native: NativeEndpoint, name: str, kind: type[NativeRequest] = NativeRequest) -> Endpoint:
    return CallEndpoint(native.operation, lambda asked: kind(vendor, native, name, asked.params, asked.body), bytes)
