"""What a client's format provides: its routes, how each reads a call and writes the answer, and its errors."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic

from dshweb.core.causes import CallError, Cause
from dshweb.search.call_requests import Answer, CallRequest
from dshweb.search.callers import Caller
from dshweb.search.engine import Engine
from providers.contract import Operation, QueryParams
from providers.replies import Json, plain_error


@dataclass(slots=True)
class GatewayRequest:
    """An authenticated request. The member's token has been taken out of its parameters and its body."""

    engine: Engine
    caller: Caller
    params: QueryParams
    json: Json | None  # None if the body is not a JSON object

    @property
    def body(self) -> Json:
        if self.json is None:
            raise CallError(Cause.BAD_REQUEST, "The body must be a JSON object.")
        return self.json


Endpoint = Callable[[GatewayRequest], Awaitable[Json | bytes]]


@dataclass(frozen=True)
class CallEndpoint(Generic[Answer]):
    """An endpoint that makes a call. This is the only place where the gateway enters the pipeline."""

    operation: Operation
    parse: Callable[[GatewayRequest], CallRequest[Answer]]
    render: Callable[[Answer], Json | bytes]

    async def __call__(self, request: GatewayRequest) -> Json | bytes:
        async with request.engine.record_call(request.caller, self.operation) as record:
            answer = await request.engine.run(record, self.parse(request))
        return self.render(answer)


@dataclass(frozen=True)
class ClientFormat:
    prefix: str  # the path after /gateway
    via: str  # its name in the ledger
    endpoints: dict[tuple[str, str], Endpoint]  # by method and path; nothing else is served
    format_error: Callable[[int, str, str], tuple[int, Json]] = plain_error
    is_native: bool = False  # the client speaks a vendor's format, and can read that vendor's own errors
