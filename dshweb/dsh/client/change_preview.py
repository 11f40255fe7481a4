"""Describing, field by field, how a new home patch would change the values in effect."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dshweb.dsh.client.config_paths import ABSENT, children
from dshweb.dsh.client.layers import Layers
from dshweb.dsh.client.patch_rows import Row, digest
from dshweb.dsh.client.patches import Patch
from dshweb.dsh.client.yaml_dialect import Expression

_SECRET_NAME = re.compile(r"(key|token|secret|password|passphrase|credential|authorization|cookie)$", re.I)
_LONG_LITERAL = re.compile(r"""['"`][^'"`\s]{8}""")


def describe(layers: Layers, new: Patch) -> Iterator[str]:
    old = layers.home.patch
    before = layers.compose_profiles(old.rows)
    after = layers.compose_profiles(new.rows)
    for row_id, managed in {managed.id: managed for managed in old.managed_rows + new.managed_rows}.items():
        profiles = [profile for profile in layers.profiles if row_id in before[profile] or row_id in after[profile]]
        profiles_by_line: dict[str, list[str]] = {}
        for profile in profiles:
            for line in _row_changes(before[profile].get(row_id, {}), after[profile].get(row_id, {})):
                profiles_by_line.setdefault(line, []).append(profile)
        if not profiles_by_line and all(earlier.id != row_id for earlier in old.managed_rows):
            profiles_by_line[f"= pins {', '.join(managed.names)} as it is"] = profiles
        if profiles_by_line:
            yield f"  {row_id}"
            for line, affected in profiles_by_line.items():
                yield f"    {line}" + ("" if affected == profiles else f"  (profile {', '.join(affected)})")
            if managed in new.managed_rows and managed.inherited:
                yield f"      keeps {', '.join(managed.inherited)}"


def _row_changes(before: Row, after: Row) -> Iterator[str]:
    if after and before.get("disabled") and not after.get("disabled"):
        yield "~ switched on"
    yield from _differences(before.get("config") or {}, after.get("config") or {}, ())


def _differences(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[str]:
    old, new = children(before), children(after)
    both_objects = all(side is ABSENT or isinstance(side, dict) for side in (before, after))
    place = ".".join(path) or "config"
    if (both_objects and (old or new)) or _are_same_rows(before, after):
        for name in old | new:
            yield from _differences(old.get(name, ABSENT), new.get(name, ABSENT), (*path, name))
    elif before is ABSENT:
        yield f"+ {place}: {_format_value(after, path)}"
    elif after is ABSENT:
        yield f"- {place}: {_format_value(before, path)}"
    elif digest(before) != digest(after):
        yield f"~ {place}: {_format_value(before, path)} -> {_format_value(after, path)}"


def _are_same_rows(before: Any, after: Any) -> bool:
    """Whether two lists, such as a preset's plugins, have rows in common by id, and have those in the same order."""
    if not (isinstance(before, list) and isinstance(after, list)):
        return False
    old, new = children(before), children(after)
    common = [name for name in old if name in new]
    return any(not name.startswith("#") for name in common) and common == [name for name in new if name in old]


def _format_value(value: Any, path: tuple[str, ...]) -> str:
    """Secrets are hidden, to keep the member's own off the screen and out of a scheduled run's log."""
    is_secret = bool(path and _SECRET_NAME.search(path[-1]))
    match value:
        case dict():
            fields = (f"{name}: {_format_value(item, (*path, name))}" for name, item in value.items())
            return "{" + ", ".join(fields) + "}"
        case list():
            return "[" + ", ".join(_format_value(item, path) for item in value) + "]"
        case Expression(source) if not (is_secret and _LONG_LITERAL.search(source)):
            return f"!!js {source}"
        case str() | Expression() if is_secret:
            return "(hidden)"
    return json.dumps(value, ensure_ascii=False)
