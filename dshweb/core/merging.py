"""The one deep merge. It is here, without Django, because the server and `dshweb sync` must layer configs alike."""

from typing import Any


def merge(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers win. Objects merge field by field; anything else, a list included, is replaced whole."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            below = merged.get(name)
            merged[name] = merge(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged
