"""The difference that a new home patch makes, told as what will be in effect, field by field."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dshweb.dsh.client.config_paths import ABSENT, children
from dshweb.dsh.client.layers import Layers, config_of
from dshweb.dsh.client.patches import Patch, Row, digest
from dshweb.dsh.client.yaml_dialect import Expression

_SECRET_NAME = re.compile(r"(key|token|secret|password|passphrase|credential|authorization|cookie)$", re.I)
_LONG_LITERAL = re.compile(r"""['"`][^'"`\s]{8}""")


def describe(layers: Layers, new: Patch) -> Iterator[str]:
    old = layers.home.patch
    before, after = layers.under(old.rows), layers.under(new.rows)
    ours = {one.id: one for one in old.ours + new.ours}
    for row_id, one in ours.items():
        profiles = [profile for profile in layers.profiles if row_id in before[profile] or row_id in after[profile]]
        found: dict[str, list[str]] = {}
        for profile in profiles:
            for line in _lines(before[profile].get(row_id), after[profile].get(row_id)):
                found.setdefault(line, []).append(profile)
        if not found and all(earlier.id != row_id for earlier in old.ours):
            found[f"= pins {', '.join(one.names)} as it is"] = profiles
        if found:
            yield f"  {row_id}"
            for line, where in found.items():
                yield f"    {line}" + ("" if where == profiles else f"  (profile {', '.join(where)})")
            if one in new.ours and (kept := [name for name in config_of(one.row) if name not in one.names]):
                yield f"      keeps {', '.join(kept)}"


def _lines(before: Row | None, after: Row | None) -> Iterator[str]:
    if before and after and before.get("disabled") and not after.get("disabled"):
        yield "~ switched on"
    yield from _differences((before or {}).get("config") or {}, (after or {}).get("config") or {}, ())


def _differences(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[str]:
    sides: list[Any] = [{} if side is ABSENT else side for side in (before, after)]
    place = ".".join(path) or "config"
    if (all(isinstance(side, dict) for side in sides) and any(sides)) or _are_same_rows(before, after):
        old, new = map(children, sides)
        for name in old | new:
            yield from _differences(old.get(name, ABSENT), new.get(name, ABSENT), (*path, name))
    elif before is ABSENT:
        yield f"+ {place}: {_shown(after, path)}"
    elif after is ABSENT:
        yield f"- {place}: {_shown(before, path)}"
    elif digest(before) != digest(after):
        yield f"~ {place}: {_shown(before, path)} -> {_shown(after, path)}"


def _are_same_rows(before: Any, after: Any) -> bool:
    """Whether two lists, such as a preset's plugins, have rows in common by id, and have those in the same order."""
    if not (isinstance(before, list) and isinstance(after, list)):
        return False
    old, new = children(before), children(after)
    common = [name for name in old if name in new]
    return any(not name.startswith("#") for name in common) and common == [name for name in new if name in old]


def _shown(value: Any, path: tuple[str, ...]) -> str:
    """The member's own secrets stay off the screen, and out of a scheduled run's log."""
    match value:
        case dict():
            return "{" + ", ".join(f"{name}: {_shown(item, (*path, name))}" for name, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(_shown(item, path) for item in value) + "]"
        case Expression(source) if not (_is_secret(path) and _LONG_LITERAL.search(source)):
            return f"!!js {source}"
        case str() | Expression() if _is_secret(path):
            return "(hidden)"
    return json.dumps(value, ensure_ascii=False)


def _is_secret(path: tuple[str, ...]) -> bool:
    return bool(path and _SECRET_NAME.search(path[-1]))
