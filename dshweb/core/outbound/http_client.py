"""The one module that sends HTTP requests. It follows no redirect, keeps no cookie and logs no URL."""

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
from yarl import URL

from dshweb.core.causes import CallError, Cause
from dshweb.core.environment import origin_of
from dshweb.core.outbound import guard, proxies
from dshweb.core.outbound.large_replies import LARGE, Lease
from providers.contract import QueryParams
from providers.replies import Reply
from providers.secret import Secret

_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "dshweb"}
_JSON_HEADERS = _HEADERS | {"Content-Type": "application/json"}
_TIMEOUT = aiohttp.ClientTimeout(connect=10)  # the caller limits the time of the whole request
_SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)


class HttpClient:
    """It refuses private addresses. Whether a key belongs at a public one is for `guard.url_problem` to say."""

    def __init__(self) -> None:
        self._tls = httpx.create_ssl_context()  # honours SSL_CERT_FILE
        self._sessions: dict[str | None, aiohttp.ClientSession] = {}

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
        lease: Lease | None = None,
    ) -> Reply:
        """Send once and read at most `limit` bytes, blanking `key` wherever the reply echoes it."""
        origin, target = _parse_url(url)
        session = self._sessions.get(origin) or self._open_session(origin)
        target = URL(f"{target.with_query(None)}?{urlencode(query)}", encoded=True) if query else target
        headers = {**(_HEADERS if body is None else _JSON_HEADERS), **headers}
        try:
            sending = session.request(method, target, headers=headers, data=_to_json(body), allow_redirects=False)
            async with sending as response:
                received = await _read_body(response, limit, lease)
        except (aiohttp.ClientError, _ConnectionDroppedError, _SocksError) as error:
            raise _to_call_error(error, str(target.host)) from None
        return Reply.parse(response.status, response.headers, key.redact(received) if key else received)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _open_session(self, origin: str | None) -> aiohttp.ClientSession:
        if origin is None or not (guard.is_trusted(origin) or guard.is_public_https(origin)):
            raise CallError(Cause.BLOCKED_ADDRESS, _("Only public HTTPS addresses can be called."))
        proxy = proxies.for_origin(origin)
        connector: aiohttp.TCPConnector
        if proxy and proxy.scheme == "socks5":  # aiohttp itself speaks only to HTTP proxies
            connector, proxy = (
                aiohttp_socks.ProxyConnector.from_url(str(proxy), rdns=True, limit=0, ssl=self._tls),
                None,
            )
        else:
            guarded = not proxy and not guard.is_trusted(origin)
            connector = aiohttp.TCPConnector(limit=0, ssl=self._tls, socket_factory=_public_socket if guarded else None)
        no_cookies = aiohttp.DummyCookieJar()
        self._sessions[origin] = aiohttp.ClientSession(
            connector=connector, proxy=proxy, timeout=_TIMEOUT, cookie_jar=no_cookies, middlewares=[_send_once]
        )
        return self._sessions[origin]


class _PrivateAddressError(OSError):
    pass


class _ConnectionDroppedError(Exception):
    pass


class _SocksError(Exception):
    pass


@lru_cache(maxsize=256)
def _parse_url(url: str) -> tuple[str | None, URL]:
    """The origin is taken from the URL as aiohttp parses it, so that what is judged is what is called."""
    try:
        target = URL(url)
    except ValueError:
        return None, URL()
    origin = origin_of(str(target))
    return (origin if origin == origin_of(url) else None), target


def _to_json(body: Any) -> bytes | None:
    try:
        return None if body is None else orjson.dumps(body)
    except orjson.JSONEncodeError:
        message = _("A number in the request is too large, or it is nested too deeply.")
        raise CallError(Cause.BAD_REQUEST, message) from None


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


async def _read_body(response: aiohttp.ClientResponse, limit: int, lease: Lease | None) -> bytes:
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding not in ("", "identity", "gzip"):
        raise CallError(Cause.NOT_VENDOR_API, _("The reply came in an encoding that was not asked for."))
    chunks, size, is_large = [], 0, False
    while chunk := await response.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise CallError(Cause.TOO_LARGE, _("The reply is over the limit of %(mib)g MiB.") % {"mib": limit / 2**20})
        if lease and size > LARGE and not is_large:
            is_large = True
            await lease.take(limit if encoding == "gzip" else min(response.content_length or limit, limit))
    if lease and is_large:
        await lease.wait_to_parse(size)
    return b"".join(chunks)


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
