"""The one module that sends HTTP requests: httpx's requests over aiohttp's connection pool.

It speaks to the transport directly. httpx's client would add only what must not happen here: following redirects,
keeping cookies, and logging URLs, which hold queries.
"""

import socket
import ssl
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import aiohttp
import aiohttp_socks
import httpx
import orjson
from django.utils.translation import gettext as _
from httpx_aiohttp import AiohttpTransport

from dshweb.core.causes import CallError, Cause
from dshweb.core.environment import origin_of
from dshweb.core.outbound import guard, proxies
from providers.contract import QueryParams
from providers.replies import Reply
from providers.secret import Secret

_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "dshweb"}
_JSON_HEADERS = _HEADERS | {"Content-Type": "application/json"}
_EXTENSIONS = {"timeout": {"connect": 10}}
_SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)


class HttpClient:
    """It refuses private addresses. Whether a key belongs at a public one is for `guard.url_problem` to say."""

    def __init__(self) -> None:
        self._tls = httpx.create_ssl_context()  # honours SSL_CERT_FILE
        self._transports: dict[str | None, AiohttpTransport] = {}

    async def send(
        self,
        method: str,
        url: str,
        *,
        limit: int,
        headers: Mapping[str, str],
        query: QueryParams = (),
        body: Any = None,
        key: Secret | None = None,
    ) -> Reply:
        """Send once and read at most `limit` bytes, blanking `key` wherever the reply echoes it."""
        origin, target = _parse_url(url)
        transport = self._transports.get(origin) or self._open_transport(origin)
        try:
            response = await transport.handle_async_request(_build_request(method, target, headers, query, body))
            try:
                received = await _read_body(response, limit)
            finally:
                await response.aclose()
        except (httpx.HTTPError, aiohttp.ClientError, _ConnectionDroppedError, _SocksError) as error:
            raise _to_call_error(error.__cause__ or error, target.host) from None
        return Reply.parse(response.status_code, response.headers, key.redact(received) if key else received)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _open_transport(self, origin: str | None) -> AiohttpTransport:
        if origin is None or not (guard.is_trusted(origin) or guard.is_public_https(origin)):
            raise CallError(Cause.BLOCKED_ADDRESS, _("Only public HTTPS addresses can be called."))
        proxy = proxies.for_origin(origin)
        connector: aiohttp.TCPConnector
        if proxy and proxy.url.scheme.startswith("socks"):  # aiohttp itself speaks only to HTTP proxies
            connector, proxy = _socks_connector(proxy, self._tls), None
        else:
            guarded = not proxy and not guard.is_trusted(origin)
            connector = aiohttp.TCPConnector(limit=0, ssl=self._tls, socket_factory=_public_socket if guarded else None)
        session = aiohttp.ClientSession(
            connector=connector, cookie_jar=aiohttp.DummyCookieJar(), middlewares=[_send_once]
        )
        self._transports[origin] = AiohttpTransport(client=session, proxy=proxy, verify=self._tls)
        return self._transports[origin]


class _PrivateAddressError(OSError):
    pass


class _ConnectionDroppedError(Exception):
    pass


class _SocksError(Exception):
    pass


@lru_cache(maxsize=256)
def _parse_url(url: str) -> tuple[str | None, httpx.URL]:
    """The origin is taken from the URL as httpx parses it, so that what is judged is what is called."""
    try:
        target = httpx.URL(url)
    except httpx.InvalidURL:
        return None, httpx.URL()
    origin = origin_of(str(target))
    return (origin if origin == origin_of(url) else None), target


def _build_request(
    method: str, target: httpx.URL, headers: Mapping[str, str], query: QueryParams, body: Any
) -> httpx.Request:
    try:
        content = b"" if body is None else orjson.dumps(body)
    except orjson.JSONEncodeError:
        message = _("A number in the request is too large, or it is nested too deeply.")
        raise CallError(Cause.BAD_REQUEST, message) from None
    request = httpx.Request(
        method,
        target.copy_with(query=urlencode(query).encode()) if query else target,
        headers={**(_HEADERS if body is None else _JSON_HEADERS), **headers},
        stream=httpx.ByteStream(content),  # with `content=`, httpx would work out headers that aiohttp sets anyway
        extensions=_EXTENSIONS,
    )
    request.read()
    return request


def _socks_connector(proxy: httpx.Proxy, tls: ssl.SSLContext) -> aiohttp.TCPConnector:
    """The proxy looks the name up, as an HTTP proxy does."""
    username, password = proxy.auth or (None, None)
    return aiohttp_socks.ProxyConnector(
        host=proxy.url.host,
        port=proxy.url.port or 1080,
        username=username,
        password=password,
        rdns=True,
        limit=0,
        ssl=tls,
    )


def _public_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Judge the very address about to be connected to, whether it came from DNS or was written in the URL."""
    family, kind, protocol, _name, target = address
    if not guard.may_connect(str(target[0])):
        raise _PrivateAddressError
    return socket.socket(family, kind, protocol)


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would silently repeat a GET whose connection dropped, and the vendor would charge for both."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise _ConnectionDroppedError from None
    except aiohttp.ClientError:
        raise
    # The SOCKS connector does not wrap its errors as aiohttp's, so they would be reported as a dropped connection.
    except ssl.SSLError as error:
        raise aiohttp.ClientConnectorSSLError(request.connection_key, error) from None
    except (ConnectionError, *_SOCKS_ERRORS):
        raise _SocksError from None


async def _read_body(response: httpx.Response, limit: int) -> bytes:
    if response.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise CallError(Cause.NOT_VENDOR_API, _("The reply came in an encoding that was not asked for."))
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise CallError(Cause.TOO_LARGE, _("The reply is over the limit of %(mib)g MiB.") % {"mib": limit / 2**20})
    return bytes(body)


def _to_call_error(error: BaseException, host: str) -> CallError:
    """Name the cause in our own words: an exception's text may quote the request."""
    match error:
        case aiohttp.ClientConnectorError(os_error=_PrivateAddressError()):
            cause, message = Cause.BLOCKED_ADDRESS, _("%(host)s leads to a private address.")
        case aiohttp.ClientConnectorDNSError():
            cause, message = Cause.DNS, _("The name %(host)s could not be resolved.")
        case aiohttp.ClientSSLError() | ssl.SSLError():
            cause, message = Cause.TLS, _("No trusted TLS connection could be made to %(host)s.")
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError() | _SocksError():
            cause = Cause.UNREACHABLE
            message = _("The proxy in HTTPS_PROXY or ALL_PROXY gave no connection to %(host)s.")
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError() | aiohttp.InvalidURL():
            cause, message = Cause.UNREACHABLE, _("%(host)s did not accept a connection.")
        case aiohttp.ClientResponseError():
            cause, message = Cause.NOT_VENDOR_API, _("%(host)s did not answer in HTTP.")
        case _:
            cause, message = Cause.DROPPED, _("The reply from %(host)s was cut short or damaged.")
    return CallError(cause, message % {"host": host})
