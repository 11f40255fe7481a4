"""Reading and changing a place in a config. A path steps through an object by name, and through a list by row id."""

from collections.abc import Iterator, Sequence
from typing import Any

RowPath = tuple[str, ...]

ABSENT: Any = object()


def children(value: Any) -> dict[str, Any]:
    """An item of a list that has no id of its own goes by its position, as `#0`."""
    if not isinstance(value, list):
        return dict(value) if isinstance(value, dict) else {}
    found: dict[str, Any] = {}
    for index, item in enumerate(value):
        name = item.get("id") if isinstance(item, dict) else None
        found[name if isinstance(name, str) and not name.startswith("#") and name not in found else f"#{index}"] = item
    return found


def at(config: Any, path: Sequence[str]) -> Any:
    for name in path:
        config = children(config).get(name, ABSENT)
    return config


def replaced(config: Any, path: RowPath, value: Any) -> Any:
    if not path:
        return value
    items = children(config)
    return _shaped_like(config, items | {path[0]: replaced(items.get(path[0]), path[1:], value)})


def reverted(config: Any, below: Any, paths: Sequence[RowPath]) -> Any:
    """`config` with what `below` has, or lacks, at these paths. A row that was taken out of a list stays out."""
    items, originals = children(config), children(below)
    for name in dict.fromkeys(path[0] for path in paths if path[0] in items or isinstance(config, dict)):
        inner, value = [path[1:] for path in paths if path[0] == name], items.get(name)
        if all(inner) and isinstance(value, dict | list) and (rest := reverted(value, originals.get(name), inner)):
            items[name] = rest
        elif name in originals:
            items[name] = originals[name]
        else:
            items.pop(name, None)
    return _shaped_like(config, items)


def leaf_paths(value: Any, path: RowPath = ()) -> Iterator[RowPath]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaf_paths(item, (*path, name))
    else:
        yield path


def _shaped_like(original: Any, items: dict[str, Any]) -> Any:
    return list(items.values()) if isinstance(original, list) else items
