"""Which proxy a request goes through, by HTTPS_PROXY, ALL_PROXY and NO_PROXY."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause


def for_origin(origin: str) -> httpx.Proxy | None:
    """Plain HTTP is never sent through a proxy, which could read the key."""
    variables = getproxies_environment()
    proxy = variables.get("https") or variables.get("all")
    if not proxy or not origin.startswith("https://") or _is_exempt(origin, variables.get("no", "")):
        return None
    try:
        return httpx.Proxy(proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}")
    except (httpx.InvalidURL, ValueError):
        message = _("HTTPS_PROXY or ALL_PROXY must be the address of an HTTP, HTTPS or SOCKS5 proxy.")
        raise CallError(Cause.UNREACHABLE, message) from None


def _is_exempt(origin: str, no_proxy: str) -> bool:
    """The standard library compares NO_PROXY only as text, which misses networks such as fd00::/8."""
    parts = urlsplit(origin)
    for exemption in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(exemption.strip(" []"), strict=False):
                return True
    return bool(proxy_bypass_environment(parts.netloc))
