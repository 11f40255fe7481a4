"""The gateway as an ASGI app. It stands beside Django, whose middleware would cost more than a whole call."""

import logging
from contextlib import nullcontext
from math import ceil
from typing import Any

import orjson
from django.db import Error as DatabaseError

from dshweb.core import asgi_io
from dshweb.core.causes import CallError, Cause
from dshweb.core.errors import NotFoundError, RequestError
from dshweb.gateway import dsh_format, machine_sync, member_token, v1_format, vendor_formats
from dshweb.gateway.formats import ClientFormat, Endpoint, GatewayRequest
from dshweb.gateway.mcp_tools import Mcp
from dshweb.search.engine import Engine
from providers.replies import Json

MAX_BODY_BYTES = 256 * 1024
BODY_SECONDS = 10

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.mcp = Mcp(engine)
        self._formats = [v1_format.FORMAT, dsh_format.FORMAT, machine_sync.FORMAT, *vendor_formats.formats()]
        self.routes = {
            (method, form.base + path): (form, endpoint)
            for form in self._formats
            for (method, path), endpoint in form.routes.items()
        }

    async def __call__(self, path: str, scope: asgi_io.Scope, receive: asgi_io.Receive, send: asgi_io.Send) -> None:
        """`path` follows /gateway. Stray slashes are forgiven, since these clients follow no redirect."""
        path = path.replace("//", "/").rstrip("/")
        form, endpoint = self.routes.get((scope["method"], path)) or (self._format_of(path), None)
        try:
            if endpoint is None and path != "/mcp":
                raise NotFoundError("The gateway has no such route. dshweb's Connect page lists its addresses.")
            body = await asgi_io.read_body(receive, MAX_BODY_BYTES, BODY_SECONDS)
            if endpoint is None:
                errand = await self._engine.admit(member_token.split(scope, {})[0], "mcp")
                await self.mcp.serve(errand, scope, asgi_io.replay_body(body, receive), send)
                return
            answer = await asgi_io.cancel_on_disconnect(receive, self._serve(form, endpoint, scope, body))
            await asgi_io.send_json(send, 200, answer if isinstance(answer, bytes) else orjson.dumps(answer))
        except asgi_io.ClientDisconnectedError:
            pass
        except RequestError as refusal:
            status, error = form.refusal(refusal.status, refusal.code, refusal.message)
            await asgi_io.send_json(send, status, orjson.dumps(error))
        except CallError as failure:
            await refuse(send, form, failure)
        except DatabaseError as error:
            log.error("The database is unavailable", exc_info=error)
            await refuse(send, form, CallError(Cause.DATABASE, "dshweb cannot reach its database.", retry_after=2))

    async def _serve(self, form: ClientFormat, endpoint: Endpoint, scope: asgi_io.Scope, raw: bytes) -> Any:
        body = _object_in(raw)
        token, query = member_token.split(scope, body or {})
        errand = await self._engine.admit(token, form.via)
        async with self._engine.counting(errand, endpoint.operation) if endpoint.operation else nullcontext():
            if body is None:
                raise CallError(Cause.BAD_REQUEST, "The body must be a JSON object.")
            return await endpoint.handler(GatewayRequest(self._engine, errand, query, body))

    def _format_of(self, path: str) -> ClientFormat:
        return next((form for form in self._formats if f"{path}/".startswith(f"{form.base}/")), v1_format.FORMAT)


async def refuse(send: asgi_io.Send, form: ClientFormat, failure: CallError) -> None:
    if form.native and failure.reply:
        await asgi_io.send_json(send, failure.reply.status, failure.reply.body)
        return
    status, error = form.refusal(failure.advice.status, failure.advice.code, failure.explanation)
    wait = failure.retry_after if failure.retry_after is not None else 1 if status == 429 else None
    headers = [] if wait is None else [(b"retry-after", b"%d" % max(1, ceil(wait)))]
    await asgi_io.send_json(send, status, orjson.dumps(error), [*headers, (b"x-dshweb-cause", failure.cause.encode())])


def _object_in(raw: bytes) -> Json | None:
    try:
        body = orjson.loads(raw or b"{}")
        orjson.dumps(body)  # orjson reads deeper nesting than it can write, and this may have to be passed on
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return body if isinstance(body, dict) else None
