"""Starting `dsh web` on some rows, in a scratch home, to see which of its plugins then run.

A value can fit a plugin's schema and still stop that plugin, another one, or every session of an agent preset.
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dshweb.dsh.client import yaml_dialect
from dshweb.dsh.client.dsh_names import PATCH_FILE
from dshweb.dsh.client.layers import WEB_PROFILE, Layers
from dshweb.dsh.client.patch_rows import Row, id_of, is_preset

START_SECONDS = 90
TOP_LEVEL = ""

# These keep their bundles' values, so that a trial takes no fixed port, opens no browser and reads nobody's sessions.
UNTRIED_ROWS = {
    "webserver",
    "web-runtime",
    "credentials",
    "storage-json",
    "session-persistence-jsonl",
    "session-query-sqlite",
}


class TrialError(Exception):
    """The trial itself failed, so it shows nothing about the rows."""


@dataclass(frozen=True)
class Inventory:
    """What DSH says of its rows. Each row is a pair: its preset's name or TOP_LEVEL, and its id."""

    running: set[tuple[str, str]]
    enabled: set[tuple[str, str]]
    listed: set[tuple[str, str]]
    failed: set[str]  # the ids of rows, and the names of presets


def start(layers: Layers, home_rows: list[Row], shared_ids: Collection[str]) -> Inventory | None:
    """Return None if DSH does not start. Plugins that the member has inserted, such as MCP servers, are not run."""
    rows = []
    for row in layers.patches_of(WEB_PROFILE, home_rows):
        if isinstance(row.get("insert"), list):
            inserted = [item for item in row["insert"] if isinstance(item, dict)]
            rows.append(row | {"insert": [item for item in inserted if id_of(item) in shared_ids or is_preset(item)]})
        elif id_of(row) not in UNTRIED_ROWS:
            rows.append(row)
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            scratch = Path(folder)
            result = scratch / "inventory.json"
            plugin = shutil.copy(Path(__file__).with_name("inventory.mjs"), scratch)
            rows.append({"insert": [{"id": "dshweb-inventory", "name": str(plugin), "config": {"file": str(result)}}]})
            (scratch / PATCH_FILE).write_text(yaml_dialect.dump(rows), encoding="utf-8")
            _link_profile(layers.home.folder / "profiles" / WEB_PROFILE, scratch / "profiles" / WEB_PROFILE)
            layers.run_dsh(WEB_PROFILE, ["--no-open", "--port", "0"], scratch, scratch, START_SECONDS)
            return _parse_inventory(json.loads(result.read_bytes())) if result.exists() else None
    except (OSError, subprocess.TimeoutExpired, ValueError, LookupError) as error:
        raise TrialError from error


def _link_profile(real: Path, scratch: Path) -> None:
    """DSH writes in a profile's folders as it starts, so only the packages themselves are shared with the real one."""
    for source in [*real.glob("*.json"), *real.glob("node_modules/[!@.]*"), *real.glob("node_modules/@*/*")]:
        target = scratch / source.relative_to(real)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_file():
            shutil.copy(source, target)
        else:
            target.symlink_to(source, target_is_directory=True)


def _parse_inventory(listing: Any) -> Inventory:
    agent_presets = listing.get("agentPresets", [])
    rows = _by_place(TOP_LEVEL, listing["entries"])
    # A row with no phase was never loaded: it is off, or its package is missing, and no value can cause that.
    failed = {row_id for (_place, row_id), row in rows.items() if row["fiberPhase"] not in (None, "active")}
    for preset in agent_presets:
        rows |= _by_place(preset["id"], preset["rows"])
    return Inventory(
        running={place for place, row in rows.items() if row["fiberPhase"] == "active"},
        enabled={place for place, row in rows.items() if row["enabled"]},
        listed=set(rows),
        failed=failed | {preset["id"] for preset in agent_presets if preset.get("broken")},
    )


def _by_place(preset: str, rows: Iterable[Any]) -> dict[tuple[str, str], Any]:
    return {(preset, str(row["entryId"]).removeprefix("include:")): row for row in rows}
