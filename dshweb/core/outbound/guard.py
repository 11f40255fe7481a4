"""Where a request, and so a key, may go. Nothing here touches the network."""

import ipaddress
import socket
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.translation import gettext as _

from dshweb.core.environment import origin_of
from providers.contract import Vendor

_LOCAL_NAMES = (".localhost", ".local", ".internal", ".lan", ".corp", ".home.arpa")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
_IETF_ASSIGNMENTS = ipaddress.ip_network("192.0.0.0/24")  # older Pythons call most of it global
_FAKE_IP = ipaddress.ip_network("198.18.0.0/15")


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet. An IPv6 address that wraps an IPv4 one is judged as that."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else (ip.ipv4_mapped or ip.sixtofour)
        return is_public(str(wrapped)) if wrapped else (ip in _GLOBAL_IPV6 and ip.is_global)
    return ip.is_global and not ip.is_multicast and ip not in _IETF_ASSIGNMENTS


def may_connect(address: str) -> bool:
    """Whether to connect to an address that a public HTTPS name led to.

    A proxy in fake-IP mode, such as Clash, answers every name from 198.18.0.0/15, and passes the connection on. The
    key is safe there, since nothing is sent until the name's certificate has been checked.
    """
    return is_public(address) or ipaddress.ip_address(address) in _FAKE_IP


def is_public_https(origin: str) -> bool:
    """Judge an origin by its spelling alone. The address that its name leads to is judged when connecting."""
    parts = urlsplit(origin)
    host = (parts.hostname or "").rstrip(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 0x7f.1 and 2130706433 are addresses too
    try:
        public = is_public(host)
    except ValueError:
        public = "." in host and not host.endswith(_LOCAL_NAMES)
    return public and parts.scheme == "https"


def is_trusted(origin: str) -> bool:
    return origin in settings.TRUSTED_UPSTREAMS


def url_problem(url: str, vendor: Vendor, approved: Collection[tuple[str, str]]) -> str:
    """Why this vendor's keys may not be sent to `url`, or "" if they may."""
    origin = origin_of(url)
    if origin is None:
        return _("The base URL is not an HTTP(S) address.")
    if origin == origin_of(vendor.default_base) or origin in vendor.other_hosts or is_trusted(origin):
        return ""
    if not is_public_https(origin):
        message = _("%(origin)s is plain HTTP or a private address, and is not in DSHWEB_TRUSTED_UPSTREAMS.")
        return message % {"origin": origin}
    if (vendor.id, origin) not in approved:
        return _("No admin has approved %(origin)s for %(vendor)s keys.") % {"origin": origin, "vendor": vendor.name}
    return ""
