"""/gateway/v1: dshweb's own format, which is the same whichever vendor answers."""

from dshweb.gateway.formats import CallEndpoint, ClientFormat, GatewayRequest
from dshweb.search.call_requests import FetchRequest, SearchRequest
from providers.contract import Operation
from providers.results import FetchedPage, SearchResults


def parse_search(request: GatewayRequest) -> SearchRequest:
    return SearchRequest(request.body.get("query", ""), request.body.get("maxResults"), request.body.get("entry"))


def parse_fetch(request: GatewayRequest) -> FetchRequest:
    return FetchRequest(request.body.get("url", ""), request.body.get("entry"))


FORMAT = ClientFormat(
    prefix="/v1",
    via="v1",
    endpoints={
        ("POST", "/search"): CallEndpoint(Operation.SEARCH, parse_search, SearchResults.as_json),
        ("POST", "/fetch"): CallEndpoint(Operation.FETCH, parse_fetch, FetchedPage.as_json),
    },
)
