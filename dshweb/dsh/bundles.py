"""What DSH's stock bundles set in each row. An export needs this, and the server has no DSH to ask.

tests/dsh/client/test_exported_rows.py checks `bundles.json` against the real DSH of this version.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from dshweb.schemaforms.documents import Config

VERSION = "0.2.1-rc.2"
_ROWS = json.loads(Path(__file__).with_name("bundles.json").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class BundledRow:
    config: Config = field(default_factory=dict)  # the plain values that DSH's bundles set
    uncopied: list[str] = field(default_factory=list)  # the dotted paths where they set an expression or a whole prompt
    needed: bool = False  # without it, DSH or another of its plugins does not start
    in_presets: bool = False  # `dsh web` runs copies of it inside agent presets, and not the row itself


def get_row(row_id: str) -> BundledRow:
    """The result is empty for a row that is not one of DSH's own."""
    return BundledRow(**_ROWS.get(row_id, {}))
