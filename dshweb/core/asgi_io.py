"""ASGI helpers for the code in front of Django: reading a body within limits, and sending JSON."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any, TypeVar

from dshweb.core.errors import RequestError

T = TypeVar("T")
Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class BodyTooLargeError(RequestError):
    status = 413
    code = "too_large"


class BodyTooSlowError(RequestError):
    status = 408
    code = "too_slow"


class ClientDisconnectedError(Exception):
    pass


async def read_body(receive: Receive, limit: int, seconds: float) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            while True:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnectedError
                body += message.get("body", b"")
                if len(body) > limit:
                    raise BodyTooLargeError(
                        f"The request is over the limit of {limit // 1024:,} KiB. Nothing was changed."
                    )
                if not message.get("more_body"):
                    return bytes(body)
    except TimeoutError:
        raise BodyTooSlowError(f"The request did not arrive within {seconds:g} seconds. Nothing was changed.") from None


async def cancel_on_disconnect(receive: Receive, work: Awaitable[T]) -> T:
    """Await `work` once the body has been read, and cancel it if the caller goes away first."""
    try:
        async with asyncio.timeout(None) as cutoff:

            async def wait_for_disconnect() -> None:
                await receive()
                cutoff.reschedule(0)

            watcher = asyncio.create_task(wait_for_disconnect())
            try:
                return await work
            finally:
                watcher.cancel()
    except TimeoutError:
        if cutoff.expired():
            raise ClientDisconnectedError from None
        raise


def replay_body(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives a body that has already been read, and then carries on as the original."""
    pending = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay


async def send_json(send: Send, status: int, json: bytes, headers: Sequence[tuple[bytes, bytes]] = ()) -> None:
    all_headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(json)), *headers]
    await send({"type": "http.response.start", "status": status, "headers": all_headers})
    await send({"type": "http.response.body", "body": json})
