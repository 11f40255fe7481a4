"""What a client's format provides: its routes, how each reads a call and writes the answer, and its errors."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic

from dshweb.core.asgi_io import Receive, cancel_on_disconnect
from dshweb.core.causes import CallError, Cause
from dshweb.search.call_requests import Answer, CallRequest
from dshweb.search.callers import Caller
from dshweb.search.engine import CallOptions, CallRun, Engine
from providers.contract import Operation, QueryParams
from providers.replies import Json, plain_error
from providers.results import SearchResults


@dataclass(slots=True)
class GatewayRequest:
    """An authenticated request. The member's token has been taken out of its parameters and its body."""

    engine: Engine
    caller: Caller
    options: CallOptions
    receive: Receive
    params: QueryParams
    json: Json | None  # None if the body is not a JSON object
    reply_headers: list[tuple[bytes, bytes]] = field(default_factory=list)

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
        call: CallRun[Answer] = CallRun(request.engine, request.caller, self.operation, request.options)
        running = call.run(lambda: self.parse(request))
        answer = await cancel_on_disconnect(request.receive, running, call.is_awaited_by_others)
        request.reply_headers.append((b"x-dshweb-entry", answer.entry_id.encode()))
        if answer.from_cache:
            request.reply_headers.append((b"x-dshweb-cache", b"hit"))
        if isinstance(answer.value, SearchResults) and answer.value.shortened_query:
            request.reply_headers.append((b"x-dshweb-query", b"shortened"))
        return self.render(answer.value)


@dataclass(frozen=True)
class ClientFormat:
    prefix: str  # the path after /gateway
    via: str  # its name in the ledger
    endpoints: dict[tuple[str, str], Endpoint]  # by method and path; nothing else is served
    format_error: Callable[[int, str, str], tuple[int, Json]] = plain_error
    is_native: bool = False  # the client speaks a vendor's format, and can read that vendor's own errors
    gives_up_after: float | None = None  # the seconds within which its clients need an answer
