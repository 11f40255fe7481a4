"""Agent presets. `dsh web` switches many rows off, and runs copies of them that are listed inside each preset.

A patch cannot name such a copy. The only way to change one is to restate the preset's whole config.
"""

from collections.abc import Iterator
from typing import Any

from dshweb.dsh.client import config_paths
from dshweb.dsh.client.config_paths import RowPath
from dshweb.dsh.client.layers import config_of
from dshweb.dsh.client.patches import Row


def is_preset(row: Row) -> bool:
    return row.get("name") == "@deepseek-ai/dsh-agent-preset"


def copies_in(preset: Row, row_id: str) -> Iterator[tuple[RowPath, Row]]:
    """Each copy of a row, with the path from the preset's config to the copy's."""
    return _find(config_of(preset).get("plugins"), row_id, ("plugins",))


def _find(rows: Any, row_id: str, path: RowPath) -> Iterator[tuple[RowPath, Row]]:
    for name, row in config_paths.children(rows).items():
        if isinstance(row, dict) and row.get("group"):
            yield from _find(row.get("config"), row_id, (*path, name, "config"))
        elif isinstance(row, dict) and row.get("id") == row_id:
            yield (*path, name, "config"), row
