"""A vendor's reply, and careful ways to read JSON that may be of any shape."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import orjson

T = TypeVar("T")
Json = dict[str, Any]

# A snippet cut in the middle of an emoji ends in half of a surrogate pair. The group holds the escapes that are valid.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.I)


class MalformedReplyError(Exception):
    """The reply is not in this vendor's format."""


class BadRequestError(Exception):
    """The caller asked for something that cannot be done; the message says what."""


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    json: Any  # None when the body is not JSON

    @classmethod
    def parse(cls, status: int, headers: Mapping[str, str], body: bytes) -> "Reply":
        with suppress(orjson.JSONDecodeError):
            return cls(status, headers, body, orjson.loads(body))
        with suppress(orjson.JSONDecodeError):
            return cls(status, headers, body, orjson.loads(_ESCAPE.sub(lambda match: match[1] or rb"\ufffd", body)))
        return cls(status, headers, body, None)

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_client_error(self) -> bool:
        return 400 <= self.status < 500

    @property
    def retry_after(self) -> float | None:
        """Seconds to wait, from a `Retry-After` header in either of its forms, or else from `X-RateLimit-Reset`."""
        header = self.headers.get("retry-after")
        if header is None:
            return self.seconds_to_reset
        try:
            seconds = float(header)
        except ValueError:
            try:
                seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
            except (ValueError, TypeError):
                return None
        return max(0.0, seconds) if math.isfinite(seconds) else None

    @property
    def seconds_to_reset(self) -> float | None:
        """How long until the vendor takes another call, if its `X-RateLimit` headers say that it takes none now."""
        if self.headers.get("x-ratelimit-remaining") != "0":
            return None
        try:
            seconds = float(self.headers.get("x-ratelimit-reset", "")) - time.time()
        except ValueError:
            return None
        return seconds if 0 < seconds < math.inf else None


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None if anything on the way is missing or is not an object."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def required(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise MalformedReplyError
    return value


def objects(value: Any) -> list[Json]:
    """The objects in `value`, which must be a list. Its other items are skipped."""
    return [item for item in required(value, list) if isinstance(item, dict)]


def text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15 else None


def required_number(value: Any) -> float:
    if (result := number(value)) is None:
        raise MalformedReplyError
    return result


def count_urls(body: Json) -> int:
    urls = body.get("urls")
    return max(1, len(urls)) if isinstance(urls, list) else 1


def error_text(body: Any, depth: int = 4) -> str:
    """The sentence in an error body, from whichever of the usual fields holds one."""
    if depth and isinstance(body, list):
        return "; ".join(filter(None, (error_text(item, depth - 1) for item in body[:5])))
    if depth and isinstance(body, dict):
        fields = ("message", "detail", "error", "errors", "msg", "title")
        return next(filter(None, (error_text(body.get(field), depth - 1) for field in fields)), "")
    return " ".join(text(body)[:300].replace("\0", "").split())


def plain_error(status: int, code: str, message: str) -> tuple[int, Json]:
    """The status and body of one of dshweb's own errors, for a client that expects no other shape."""
    return status, {"error": {"code": code, "message": message}}
