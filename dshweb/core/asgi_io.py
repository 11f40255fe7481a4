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

PART_BYTES = 1024 * 1024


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


async def cancel_on_disconnect(receive: Receive, work: Awaitable[T], is_still_needed: Callable[[], bool]) -> T:
    """Await `work` once the body has been read. If the caller goes away, cancel it as soon as nobody else needs it."""
    try:
        async with asyncio.timeout(None) as cutoff:

            async def wait_for_disconnect() -> None:
                await receive()
                while is_still_needed():  # noqa: ASYNC110 (those who need it may be in other processes)
                    await asyncio.sleep(0.1)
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
    if len(json) <= PART_BYTES:
        await send({"type": "http.response.body", "body": json})
        return
    # Each `send` waits for the part before it to leave. So no copy is made, and this ends when the reply has gone.
    for start in range(0, len(json), PART_BYTES):
        await send({"type": "http.response.body", "body": json[start : start + PART_BYTES], "more_body": True})
    await send({"type": "http.response.body"})
