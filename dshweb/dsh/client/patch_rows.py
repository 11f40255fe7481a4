"""Rows, each of which mounts and configures one plugin, and the rules by which DSH combines them."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from dshweb.dsh.client.config_paths import RowPath, children
from dshweb.dsh.client.dsh_names import PRESET_PACKAGE

Row = dict[str, Any]


def id_of(row: Row) -> str:
    match row:
        case {"id": str(row_id)} | {"insert": [{"id": str(row_id)}, *_]}:
            return row_id
    return ""


def config_of(row: Row | None) -> dict[str, Any]:
    config = (row or {}).get("config")
    return config if isinstance(config, dict) else {}


def digest(data: Any) -> str:
    """A short hash of parsed data, so that reformatting a file is not taken for an edit. Members' files store it."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=vars).encode()).hexdigest()[:8]


def compose(patches: Iterable[Row], bundled: Iterable[Row] | None = None) -> dict[str, Row]:
    """Apply patch rows to the bundles' rows, as DSH does. If those are unknown, every id is assumed to be one."""
    rows: dict[str, Row] = {}
    _insert(rows, bundled or ())
    for patch in patches:
        if isinstance(patch.get("insert"), list):
            _insert(rows, patch["insert"])
        elif (row_id := id_of(patch)) and (bundled is None or row_id in rows):
            row = rows.setdefault(row_id, {})
            if not (patch.get("name") and row.get("name")) or patch["name"] == row["name"]:
                row.update(patch)
    return rows


def _insert(rows: dict[str, Row], inserted: Iterable[Any]) -> None:
    for row in inserted:
        if isinstance(row, dict):
            if row_id := id_of(row):
                rows[row_id] = dict(row)
            if row.get("group") and isinstance(row.get("config"), list):
                _insert(rows, row["config"])


def is_preset(row: Row) -> bool:
    """`dsh web` switches many rows off, and instead runs copies of them that are listed inside each agent preset."""
    return row.get("name") == PRESET_PACKAGE


def find_copies(rows: Any, row_id: str, path: RowPath = ("plugins",)) -> Iterator[tuple[RowPath, Row]]:
    """Each copy of a row among a preset's `plugins`, with the path from the preset's config to the copy's."""
    for name, row in children(rows).items():
        if isinstance(row, dict) and row.get("group"):
            yield from find_copies(row.get("config"), row_id, (*path, name, "config"))
        elif isinstance(row, dict) and row.get("id") == row_id:
            yield (*path, name, "config"), row
