"""Finding the member's token wherever a client puts a key, and taking it out of what goes on to the vendor."""

from typing import Any
from urllib.parse import parse_qsl

from dshweb.core.asgi_io import Scope
from providers import vendors
from providers.contract import QueryParams
from providers.replies import Json

_FIELDS = ("api_key", "apiKey", *(name for vendor in vendors().values() for name in vendor.client_key_fields))


def _find_in_headers(scope: Scope) -> str:
    bearer = ""
    for name, value in scope["headers"]:
        if name == b"x-api-key" and value:
            return str(value.decode("latin-1").strip())
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            bearer = value[7:].decode("latin-1").strip()
    return bearer


def remove_from_body(body: Json) -> list[Any]:
    return [body.pop(name) for name in _FIELDS if name in body]


def extract(scope: Scope, body: Json) -> tuple[str, QueryParams]:
    """Return the token, and the query string's parameters without it. It is also removed from `body`."""
    pairs = parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)
    candidates = remove_from_body(body) + [value for name, value in pairs if name in _FIELDS]
    token = _find_in_headers(scope) or next((value for value in candidates if isinstance(value, str) and value), "")
    return token.strip(), [(name, value) for name, value in pairs if name not in _FIELDS]
