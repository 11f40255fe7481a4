"""The DSHWEB_* variables, read and checked in one place."""

import os
import re
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import dj_database_url
import platformdirs

from dshweb.core.errors import InstallationError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_URL_LENGTH = 4096  # normalising a host with a long run of combining marks takes many seconds
_SUB_PATH = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)


def origin_of(url: str) -> str | None:
    """`scheme://host[:port]` in its normal spelling, or None unless the URL is plain HTTP(S) without credentials."""
    if len(url) > _MAX_URL_LENGTH:
        return None
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not host or "@" in parts.netloc or "\\" in url:
        return None
    if not url.isprintable() or " " in url:
        return None
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}")


class PublicURL(NamedTuple):
    origin: str
    host: str
    prefix: str  # the sub-path, without a closing slash

    def __str__(self) -> str:
        return self.origin + self.prefix


def data_dir() -> Path:
    return Path(os.environ.get("DSHWEB_DATA_DIR") or platformdirs.user_data_dir("dshweb")).expanduser().absolute()


def public_url() -> PublicURL | None:
    url = os.environ.get("DSHWEB_PUBLIC_URL", "").strip()
    if not url:
        return None
    origin = _origin_in("DSHWEB_PUBLIC_URL", url)
    host, parts = urlsplit(origin).hostname or "", urlsplit(url)
    prefix = parts.path.rstrip("/")
    if parts.query or parts.fragment or not _SUB_PATH.fullmatch(prefix):
        raise InstallationError(
            "The sub-path in DSHWEB_PUBLIC_URL may hold only letters, digits and . _ - ~, as in /dsh/."
        )
    return PublicURL(origin, f"[{host}]" if ":" in host else host, prefix)


def trusted_upstreams() -> frozenset[str]:
    return frozenset(_origin_in("DSHWEB_TRUSTED_UPSTREAMS", url) for url in _list_in("DSHWEB_TRUSTED_UPSTREAMS"))


def trusted_proxies() -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(address) for address in _list_in("DSHWEB_TRUSTED_PROXIES")]
    except ValueError:
        raise InstallationError(
            "DSHWEB_TRUSTED_PROXIES must hold addresses or networks: 127.0.0.1, 10.0.0.0/24."
        ) from None


def postgresql() -> dict[str, Any] | None:
    """DSHWEB_DATABASE_URL as Django's settings. No message quotes it, since it holds a password."""
    url = os.environ.get("DSHWEB_DATABASE_URL", "").strip()
    if not url:
        return None
    with suppress(ValueError):
        if url.startswith(("postgres://", "postgresql://")) and (database := dj_database_url.parse(url))["NAME"]:
            return dict(database)
    raise InstallationError(
        "DSHWEB_DATABASE_URL must look like postgresql://user:password@host/name, with any special character in the "
        "password percent-encoded. Leave it unset for SQLite."
    )


def _list_in(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def _origin_in(variable: str, url: str) -> str:
    origin = origin_of(url)
    if origin is None:
        raise InstallationError(f"{variable} must hold addresses like https://search.example.com, without credentials.")
    return origin
