"""What the vendors' simulators share: an HTTP server on loopback that keeps credit per key and per account."""

import re
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ssl import SSLContext
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import orjson


@dataclass
class SimulatedRate:
    """A limit of `calls` in any `seconds`. A refused call does not count, and is not told how long to wait."""

    calls: int
    seconds: float = 1
    _admitted: deque[float] = field(default_factory=deque)

    def admits(self, now: float) -> bool:
        while self._admitted and self._admitted[0] <= now - self.seconds:
            self._admitted.popleft()
        if len(self._admitted) < self.calls:
            self._admitted.append(now)
            return True
        return False


@dataclass
class SimulatedAccount:
    limit: float
    used: float = 0
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    disabled: bool = False  # over an unpaid bill, which its usage does not show


@dataclass
class SimulatedKey:
    account: SimulatedAccount
    used: float = 0
    limit: float | None = None
    retry_after: int | None = None  # while set, the key is rate-limited
    rate: SimulatedRate | None = None  # keys that share one share its limit

    def can_pay(self, amount: float) -> bool:
        within_key_limit = self.limit is None or self.used + amount <= self.limit
        return within_key_limit and self.account.used + amount <= self.account.limit

    def pay(self, amount: float) -> None:
        self.used += amount
        self.account.used += amount


@dataclass
class SimulatedRequest:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: Any
    key: str = ""


@dataclass
class SimulatedResponse:
    """`body` is sent as JSON, or as it is if bytes; `chunks` is streamed instead. Status 0 drops the connection."""

    status: int
    body: Any = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] | None = None


Routes = Mapping[tuple[str, str], Callable[[SimulatedRequest], SimulatedResponse]]  # by method and path


class Simulator(ABC):
    key_prefix = ""
    allowance: float = 1000  # of a new account

    def __init__(self) -> None:
        self.keys: dict[str, SimulatedKey] = {}
        self.requests: deque[SimulatedRequest] = deque(maxlen=10_000)
        self.answered = 0  # billable calls that succeeded
        self.too_fast = 0  # calls that a key's rate refused
        self.delay = 0.0
        self.refusal_delay = 0.0  # a vendor's limiter stands in front of its search, and so answers sooner
        self.prefix = ""  # the path that a proxy mounts it under
        self.url = ""
        self._scripted: deque[tuple[str | None, SimulatedResponse]] = deque()
        self._reported: dict[str, SimulatedKey] = {}
        self._lock = threading.Lock()

    @abstractmethod
    def routes(self) -> Routes: ...

    def rate_limit_error(self) -> SimulatedResponse:
        return SimulatedResponse(429)

    def unknown_path(self) -> SimulatedResponse:
        return SimulatedResponse(404, {"detail": "Not Found"})

    def add_key(
        self, value: str = "", *, account: SimulatedAccount | None = None, used: float = 0, limit: float | None = None
    ) -> str:
        """Issue a key, on an account of its own unless given one, and return it."""
        value = value or self.key_prefix + secrets.token_hex(16)
        self.keys[value] = SimulatedKey(account or SimulatedAccount(self.allowance), limit=limit)
        self.keys[value].pay(used)
        return value

    def script(self, *responses: SimulatedResponse, key: str | None = None) -> None:
        """Give these to the next requests (with that key, if named) in place of the usual answers."""
        self._scripted.extend((key, response) for response in responses)

    def lag(self, lagging: bool = True) -> None:
        """Keep reporting usage as it stands now, however much is spent. With False, report real usage again."""
        self._reported = {
            value: replace(key, account=replace(key.account)) for value, key in self.keys.items() if lagging
        }

    def reported(self, value: str) -> SimulatedKey:
        return self._reported.get(value, self.keys[value])

    def calls(self, path: str) -> list[SimulatedRequest]:
        return [request for request in list(self.requests) if request.path == path]

    def respond(self, request: SimulatedRequest) -> SimulatedResponse:
        request.key = request.headers.get("x-api-key") or request.headers.get("authorization", "")[len("Bearer ") :]
        mounted = request.path.startswith(self.prefix)
        request.path = request.path.removeprefix(self.prefix) or "/"
        self.requests.append(request)
        if refusal := self._refuse_if_too_fast(request):
            time.sleep(self.refusal_delay)
            return refusal
        time.sleep(self.delay)
        with self._lock:
            for key, response in self._scripted:
                if key in (None, request.key):
                    self._scripted.remove((key, response))
                    return response
            route = self.routes().get((request.method, request.path))
            return route(request) if route and mounted else self.unknown_path()

    def _refuse_if_too_fast(self, request: SimulatedRequest) -> SimulatedResponse | None:
        key = self.keys.get(request.key)
        if key is None or request.path.endswith(("/usage", "balance")):
            return None
        if key.retry_after is not None:
            return replace(self.rate_limit_error(), headers={"Retry-After": str(key.retry_after)})
        with self._lock:
            if key.rate is None or key.rate.admits(time.monotonic()):
                return None
            self.too_fast += 1
        return self.rate_limit_error()

    def start(self, port: int = 0, tls: SSLContext | None = None) -> Self:
        self._server = _SimulatorServer(("127.0.0.1", port), _SimulatorHandler)
        self._server.simulator = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def made_up_pages(query: str, count: int) -> list[tuple[str, str, str]]:
    """The address, title and excerpt of each of `count` results for a query."""
    slug = re.sub(r"[^a-z0-9]+", "-", query.lower()).strip("-")[:40] or "page"
    return [
        (f"https://example.org/{slug}/{n}", f"{query}: result {n}", f"Simulated excerpt {n} about {query}.")
        for n in range(1, count + 1)
    ]


def made_up_text(url: str) -> str | None:
    """A page's content. An address with "missing" in it has none."""
    return None if "missing" in url else f"# Simulated page\n\nThe content of {url}."


class _SimulatorServer(ThreadingHTTPServer):
    request_queue_size = 1024
    simulator: Simulator


class _SimulatorHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _SimulatorServer

    def handle(self) -> None:
        with suppress(OSError):  # a caller may hang up at any moment
            super().handle()

    def _serve(self) -> None:
        target = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = orjson.loads(raw) if raw else {}
        request = SimulatedRequest(self.command, target.path, dict(parse_qsl(target.query)), headers, body)
        self._send(self.server.simulator.respond(request))

    do_GET = do_POST = _serve

    def _send(self, response: SimulatedResponse) -> None:
        self.close_connection = not response.status or response.chunks is not None
        if not response.status:
            return
        is_json = not isinstance(response.body, bytes)
        body = orjson.dumps(response.body) if is_json else response.body
        framing = {"Connection": "close"} if self.close_connection else {"Content-Length": str(len(body))}
        self.send_response(response.status)
        content_type = {"Content-Type": "application/json" if is_json else "text/html"}
        for name, value in {**content_type, **framing, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in response.chunks or [body]:
            self.wfile.write(chunk)

    def log_message(self, *args: Any) -> None:
        """Stay quiet: `Simulator.requests` is the record."""
