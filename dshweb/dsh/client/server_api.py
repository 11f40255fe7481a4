"""Calling /gateway/harness from a member's machine. Each answer is checked before anything is written from it."""

import ipaddress
import json
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx2

from dshweb.core.environment import origin_of
from dshweb.dsh.client.command_errors import CommandError
from dshweb.dsh.client.patch_rows import digest
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.yaml_dialect import EXPRESSION_KEY
from providers.secret import TOKEN_PREFIX

SEARCH_BASE = "/gateway/dsh/v1"
MCP_PATH = "/gateway/mcp"

_PAGE_SUFFIX = re.compile(r"(/gateway/(dsh/v1|v1|mcp)|/connect|/accounts/login)?/*$")


@dataclass(frozen=True)
class SharedEntry:
    id: str
    package: str
    revision: int
    config: dict[str, Any]
    defaults: dict[str, Any]  # the defaults of the objects that `config` sets in part, which DSH would not fill in
    withheld: list[list[str]]  # the paths of the team's secrets, which the server never sends
    valid: bool  # whether the plugin starts without those
    digest: str  # of all that the server sent, which a newer schema can change within one revision


@dataclass(frozen=True)
class TeamSettings:
    member: str
    tools: bool
    shared: list[SharedEntry]


def parse_address(typed: str) -> str:
    """The server's own address. People also paste that of its Connect page, its sign-in page or its gateway."""
    origin = origin_of(typed.strip())
    if origin is None:
        raise CommandError(
            "Give dshweb's address in full, like https://search.example.com, without a name or password."
        )
    return origin + _PAGE_SUFFIX.sub("", urlsplit(typed.strip()).path)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class ServerClient:
    def __init__(self, url: str, pasted_token: str) -> None:
        self.url = url
        self.token = _find_token(pasted_token)

    def fetch_team(self) -> TeamSettings:
        match self._call("GET", "/gateway/harness/team"):
            case {"member": str(member), "tools": bool(tools), "shared": list(shared)}:
                return TeamSettings(member, tools, [self._parse_entry(entry) for entry in shared])
        raise self._not_dshweb_error()

    def report(
        self, machine: str, *, tools: bool, shared: Sequence[SharedEntry] | None, reasons: Mapping[str, SkipReason]
    ) -> None:
        """With `shared` None, the server keeps what the last report said of the shared entries."""
        body = {
            "machine": machine,
            "name": platform.node(),
            "tools": tools,
            "revisions": None if shared is None else {entry.id: entry.revision for entry in shared},
            "digests": {entry.id: entry.digest for entry in shared or ()},
            "skipped": [row_id for row_id, reason in reasons.items() if reason is not SkipReason.UNCHECKED],
            "reasons": dict(reasons),
        }
        self._call("POST", "/gateway/harness/report", body)

    def leave(self, machine: str) -> None:
        self._call("POST", "/gateway/harness/leave", {"machine": machine}, seconds=5)

    def search(self, query: str) -> int:
        """Search exactly as DSH does, and return the number of results."""
        prompt = [{"type": "text", "text": f"Perform a web search for the query: {query}"}]
        match self._call("POST", f"{SEARCH_BASE}/messages", {"messages": [{"role": "user", "content": prompt}]}, 60):
            case {"content": [{"content": list(results)}, *_]}:
                return len(results)
        raise self._not_dshweb_error()

    def _parse_entry(self, entry: Any) -> SharedEntry:
        if _holds_expression(entry):
            raise CommandError("The server sent an expression, which DSH would run. Nothing was written.")
        match entry:
            case {
                "id": str(row_id),
                "package": str(package),
                "revision": int(revision),
                "config": dict(config),
                "defaults": dict(defaults),
                "withheld": list(withheld),
                "valid": bool(valid),
            }:
                return SharedEntry(row_id, package, revision, config, defaults, withheld, valid, digest(entry))
        raise self._not_dshweb_error()

    def _call(self, method: str, path: str, body: Any = None, seconds: float = 15) -> Any:
        try:
            with self._open_client() as client:
                reply = client.request(method, self.url + path, json=body, timeout=seconds)
        except httpx2.HTTPError as error:
            private = " For a private certificate authority, set SSL_CERT_FILE." if "CERTIFICATE" in str(error) else ""
            proxy = " Check this shell's proxy too." if getproxies() and not is_loopback(self.url) else ""
            raise CommandError(f"Cannot reach {self.url}: {error or type(error).__name__}.{private or proxy}") from None
        if reply.has_redirect_location:
            target = reply.headers["Location"].removesuffix(path)
            raise CommandError(
                f"{self.url} redirects to {target}, and DSH follows no redirect. Give dshweb's own address."
            )
        try:
            answer = json.loads(reply.content)
        except (ValueError, RecursionError):
            raise self._not_dshweb_error(reply.status_code) from None
        if reply.is_success:
            return answer
        match answer:
            case {"error": {"message": str(message)}}:
                raise CommandError(message)
        raise self._not_dshweb_error(reply.status_code)

    def _open_client(self) -> httpx2.Client:
        """This uses httpx2, which reads proxy variables as curl does. httpx fails on an IPv6 range in NO_PROXY."""
        headers = {"Authorization": f"Bearer {self.token}"}
        authorities = httpx2.create_ssl_context()  # so that SSL_CERT_FILE counts on loopback too
        try:
            return httpx2.Client(headers=headers, verify=authorities, trust_env=not is_loopback(self.url))
        except (ValueError, httpx2.InvalidURL):  # its message may quote the proxy's password
            raise CommandError(
                "ALL_PROXY, HTTPS_PROXY and HTTP_PROXY must name an HTTP(S) or socks5:// proxy."
            ) from None

    def _not_dshweb_error(self, status: int = 200) -> CommandError:
        return CommandError(
            f"{self.url} does not answer as dshweb does (HTTP {status}). Its Connect page gives the address."
        )


def _find_token(pasted: str) -> str:
    """Only a dshweb token is ever sent, and never something else, such as a model key pasted by mistake."""
    if token := re.search(rf"{TOKEN_PREFIX}[A-Za-z0-9_-]+", pasted):
        return token[0]
    raise CommandError("That is not a dshweb token, which starts with dshw_. Make one on dshweb's Connect page.")


def _holds_expression(value: Any) -> bool:
    if isinstance(value, dict):
        return EXPRESSION_KEY in value or any(map(_holds_expression, value.values()))
    return isinstance(value, list) and any(map(_holds_expression, value))
