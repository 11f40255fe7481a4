"""Which proxy a request goes through, by HTTPS_PROXY, ALL_PROXY and NO_PROXY."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from django.utils.translation import gettext as _
from yarl import URL

from dshweb.core.causes import CallError, Cause


def for_origin(origin: str) -> URL | None:
    """Plain HTTP is never sent through a proxy, which could read the key."""
    variables = getproxies_environment()
    proxy = variables.get("https") or variables.get("all")
    if not proxy or not origin.startswith("https://") or _is_exempt(origin, variables.get("no", "")):
        return None
    with suppress(ValueError):
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
        if url.host and url.scheme in ("socks", "socks5", "socks5h"):
            return url.with_scheme("socks5").with_port(url.port or 1080)
        if url.host and url.scheme in ("http", "https"):
            return url
    message = _("HTTPS_PROXY or ALL_PROXY must be the address of an HTTP, HTTPS or SOCKS5 proxy.")
    raise CallError(Cause.UNREACHABLE, message)


def _is_exempt(origin: str, no_proxy: str) -> bool:
    """The standard library compares NO_PROXY only as text, which misses networks such as fd00::/8."""
    parts = urlsplit(origin)
    for exemption in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(exemption.strip(" []"), strict=False):
                return True
    return bool(proxy_bypass_environment(parts.netloc))
