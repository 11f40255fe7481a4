"""/gateway/v1: dshweb's own format, the same whichever vendor serves."""

from dshweb.gateway.formats import ClientFormat, Endpoint, GatewayRequest
from providers.contract import Operation
from providers.replies import Json


async def search(request: GatewayRequest) -> Json:
    query, limit = request.body.get("query"), request.body.get("maxResults")
    results = await request.engine.search(request.errand, query, limit, request.named_entry(Operation.SEARCH))
    return results.as_json()


async def fetch(request: GatewayRequest) -> Json:
    page = await request.engine.fetch(request.errand, request.body.get("url"), request.named_entry(Operation.FETCH))
    return page.as_json()


def refusal(status: int, code: str, message: str) -> tuple[int, Json]:
    return status, {"error": {"code": code, "message": message}}


_ROUTES = {
    ("POST", "/search"): Endpoint(search, Operation.SEARCH),
    ("POST", "/fetch"): Endpoint(fetch, Operation.FETCH),
}
FORMAT = ClientFormat("/v1", "v1", _ROUTES, refusal)
