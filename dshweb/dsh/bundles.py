"""What an export must know about the rows of a stock DSH. Its schema dump has none of this, and a server has no DSH.

tests/dsh/client/test_exported_rows.py holds `bundles.json` to the real DSH of this version.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dshweb.schemaforms.documents import Config

VERSION = "0.2.1-rc.2"


@dataclass(frozen=True)
class BundledRow:
    config: Config = field(default_factory=dict)  # the plain values that DSH's bundles set
    uncopied: list[str] = field(default_factory=list)  # the dotted paths where they set an expression or a whole prompt
    needed: bool = False  # without it, DSH or another of its plugins does not start
    in_presets: bool = False  # `dsh web` runs copies of it inside agent presets, and not the row itself


def row(row_id: str) -> BundledRow:
    """An empty one for a row that is not DSH's own."""
    return BundledRow(**_rows().get(row_id, {}))


@cache
def _rows() -> dict[str, Config]:
    return dict(json.loads(Path(__file__).with_name("bundles.json").read_text(encoding="utf-8")))


TAVILY, TAVILY_TOOLS = "web-search-tavily", "dsh-tavily"
TAVILY_SWITCH = "TAVILY_SEARCH_ENABLED"  # its presence is the switch, whatever its value
FETCH_PROVIDERS = {"youcom"}  # the other vendors fetch pages in dshweb, but not as plugins of DSH
MODEL_KEY = "DEEPSEEK_API_KEY"
