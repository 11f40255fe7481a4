"""Deep merging of configs. The server and `dshweb sync` must do it alike, so this module needs no Django."""

from typing import Any


def merge(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers win. Objects merge field by field; anything else, a list included, is replaced whole."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            below = merged.get(name)
            merged[name] = merge(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged
