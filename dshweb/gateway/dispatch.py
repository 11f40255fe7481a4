"""The gateway as an ASGI app. It stands beside Django, whose middleware would cost more than a whole call."""

import logging
from math import ceil

import orjson
from django.db import Error as DatabaseError

from dshweb.core import asgi_io
from dshweb.core.causes import CallError, Cause
from dshweb.core.errors import NotFoundError, RequestError
from dshweb.core.outbound.large_replies import Lease
from dshweb.gateway import dsh_format, machine_sync, member_token, native_formats, v1_format
from dshweb.gateway.formats import CallEndpoint, ClientFormat, GatewayRequest
from dshweb.gateway.mcp_tools import McpServer
from dshweb.search.engine import CallOptions, Engine
from dshweb.team.tokens import digest
from providers import vendors
from providers.replies import Json

MAX_BODY_BYTES = 256 * 1024
BODY_SECONDS = 10

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.mcp = McpServer(engine)
        self._formats = [v1_format.FORMAT, dsh_format.FORMAT, machine_sync.FORMAT]
        self._formats += map(native_formats.format_of, vendors().values())
        self.routes = {
            (method, client_format.prefix + path): (client_format, endpoint)
            for client_format in self._formats
            for (method, path), endpoint in client_format.endpoints.items()
        }

    async def __call__(self, path: str, scope: asgi_io.Scope, receive: asgi_io.Receive, send: asgi_io.Send) -> None:
        """`path` is what follows /gateway. Stray slashes are forgiven, since these clients follow no redirect."""
        path = path.replace("//", "/").rstrip("/")
        client_format, endpoint = self.routes.get((scope["method"], path)) or (self._format_at(path), None)
        try:
            if endpoint is None and path != "/mcp":
                raise NotFoundError("The gateway has no such route. dshweb's Connect page lists its addresses.")
            body = await asgi_io.read_body(receive, MAX_BODY_BYTES, BODY_SECONDS)
            # The lease lasts until the reply has been sent, since its bytes are held until then.
            with Lease(self._engine.entry_caller.large_replies) as lease:
                options = CallOptions(lease, _wants_fresh(scope), client_format.gives_up_after)
                json = _parse_object(body)
                if endpoint is None:
                    await self.mcp.serve(options, scope, body, json, receive, send)
                    return
                token, params = member_token.extract(scope, json or {})
                makes_call = isinstance(endpoint, CallEndpoint)
                caller = await self._engine.configs.authenticate(
                    digest(token), client_format.via, from_memory=makes_call
                )
                request = GatewayRequest(self._engine, caller, options, receive, params, json)
                answer = await endpoint(request)
                content = answer if isinstance(answer, bytes) else orjson.dumps(answer)
                await asgi_io.send_json(send, 200, content, request.reply_headers)
        except asgi_io.ClientDisconnectedError:
            pass
        except RequestError as error:
            status, error_body = client_format.format_error(error.status, error.code, error.message)
            await asgi_io.send_json(send, status, orjson.dumps(error_body))
        except CallError as error:
            await _send_call_error(send, client_format, error)
        except DatabaseError as error:
            log.error("The database is unavailable", exc_info=error)
            outage = CallError(Cause.DATABASE, "dshweb cannot reach its database.", retry_after=2)
            await _send_call_error(send, client_format, outage)

    def _format_at(self, path: str) -> ClientFormat:
        """The format in which to say that there is no such route."""
        return next((each for each in self._formats if f"{path}/".startswith(f"{each.prefix}/")), v1_format.FORMAT)


async def _send_call_error(send: asgi_io.Send, client_format: ClientFormat, error: CallError) -> None:
    if client_format.is_native and error.reply:
        await asgi_io.send_json(send, error.reply.status, error.reply.body)
        return
    status, body = client_format.format_error(error.advice.status, error.advice.code, error.explanation)
    headers = [(b"x-dshweb-cause", error.cause.encode())]
    if error.retry_after is not None or status == 429:
        headers.append((b"retry-after", b"%d" % max(1, ceil(error.retry_after or 0))))
    await asgi_io.send_json(send, status, orjson.dumps(body), headers)


def _wants_fresh(scope: asgi_io.Scope) -> bool:
    return any(name == b"cache-control" and b"no-cache" in value.lower() for name, value in scope["headers"])


def _parse_object(body: bytes) -> Json | None:
    try:
        json = orjson.loads(body or b"{}")
        orjson.dumps(json)  # orjson reads deeper nesting than it can write, and this may have to be passed on
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return json if isinstance(json, dict) else None
