"""Reading and changing a place in a config. A path steps through an object by name, and through a list by row id."""

from collections.abc import Iterator, Sequence
from typing import Any

RowPath = tuple[str, ...]

ABSENT: Any = object()


def children(value: Any) -> dict[str, Any]:
    """An object's fields by name, or a list's rows by id. An item with no usable id is named by position, as `#0`."""
    if not isinstance(value, list):
        return dict(value) if isinstance(value, dict) else {}
    items: dict[str, Any] = {}
    for index, item in enumerate(value):
        name = item.get("id") if isinstance(item, dict) else None
        items[name if isinstance(name, str) and not name.startswith("#") and name not in items else f"#{index}"] = item
    return items


def value_at(config: Any, path: Sequence[str]) -> Any:
    for name in path:
        config = children(config).get(name, ABSENT)
    return config


def replaced(config: Any, path: RowPath, value: Any) -> Any:
    if not path:
        return value
    items = children(config)
    return _shaped_like(config, items | {path[0]: replaced(items.get(path[0]), path[1:], value)})


def reverted(config: Any, below: Any, paths: Sequence[RowPath]) -> Any:
    """A copy of `config` in which these paths are as in `below`. An object that this empties is reverted as a whole."""
    items = children(config)
    originals = children(below)
    for name in dict.fromkeys(path[0] for path in paths):
        if name not in items and not isinstance(config, dict):
            continue  # a row that was taken out of a list stays out
        inner = [path[1:] for path in paths if path[0] == name]
        value = items.get(name)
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
