"""Recognising a plain MCP tool call, which the gateway answers itself.

The `mcp` library sets up streams and tasks for each request, and that costs more than a whole search. Every other
request goes to the library, and so does any tool call that is in some way unusual, for the library to judge.
"""

from typing import NamedTuple

import orjson
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from dshweb.core.asgi_io import Scope
from providers.replies import Json

_VERSIONS = {None, *(version.encode() for version in HANDSHAKE_PROTOCOL_VERSIONS)}


class PlainCall(NamedTuple):
    id: int | str
    name: str
    arguments: Json

    def reply(self, result: Json) -> bytes:
        return orjson.dumps({"jsonrpc": "2.0", "id": self.id, "result": result})


def parse_plain_call(scope: Scope, message: Json | None) -> PlainCall | None:
    headers = dict(scope["headers"])
    is_json = headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"
    takes_json = b"application/json" in headers.get(b"accept", b"")
    if (
        scope["method"] != "POST"
        or not (is_json and takes_json)
        or headers.get(b"mcp-protocol-version") not in _VERSIONS
    ):
        return None
    match message:
        case {"jsonrpc": "2.0", "id": int(call_id) | str(call_id), "method": "tools/call", "params": dict(params)}:
            name, arguments = params.get("name"), params.get("arguments")
            if isinstance(name, str) and isinstance(arguments, dict) and not isinstance(call_id, bool):
                return PlainCall(call_id, name, arguments)
    return None
