"""One worker's ASGI app: the gateway under /gateway, and Django for everything else."""

import asyncio
from contextlib import AsyncExitStack

import orjson
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler

from dshweb.core import asgi_io
from dshweb.core.asgi_io import Receive, Scope, Send
from dshweb.core.db.threads import in_thread
from dshweb.core.errors import RequestError
from dshweb.core.vault import unlock
from dshweb.gateway.dispatch import Gateway
from dshweb.search.engine import Engine
from dshweb.server import background
from providers.replies import plain_error

BODY_LIMITS = (settings.MAX_BODY_BYTES, 60)  # bytes and seconds
CONNECTION_TEST_BODY_LIMITS = (16 * 1024, 5)


class App:
    def __init__(self, *, with_background: bool = True) -> None:
        self._with_background = with_background
        self._django = ASGIHandler()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._run_lifespan(receive, send)
            return
        path = scope["path"]
        if f"{path}/".startswith(f"{settings.PREFIX}/"):  # a proxy may pass the sub-path on, or strip it
            path = path.removeprefix(settings.PREFIX) or "/"
        if path.startswith("/gateway/"):
            await self._gateway(path.removeprefix("/gateway"), scope, receive, send)
        else:
            await self._serve_django(path, scope, receive, send)

    async def _serve_django(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Django would read a body of any size before looking at it, so the limits are applied here."""
        limits = CONNECTION_TEST_BODY_LIMITS if path.rstrip("/").endswith("/probe") else BODY_LIMITS
        try:
            body = await asgi_io.read_body(receive, *limits)
        except asgi_io.ClientDisconnectedError:
            return
        except RequestError as error:
            status, error_body = plain_error(error.status, error.code, error.message)
            await asgi_io.send_json(send, status, orjson.dumps(error_body), [(b"connection", b"close")])
            return
        scope = {**scope, "path": settings.PREFIX + path, "engine": self.engine}
        await self._django(scope, asgi_io.replay_body(body, receive), send)  # type: ignore[arg-type]

    async def _run_lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        async with AsyncExitStack() as stack:
            await in_thread(unlock.load_session_secret)
            self.engine = Engine()
            stack.push_async_callback(self.engine.close)
            self._gateway = Gateway(self.engine)
            await stack.enter_async_context(self._gateway.mcp.running())
            if self._with_background:
                stack.callback(asyncio.create_task(background.run(self.engine)).cancel)
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})
