"""The rows that a home should have. Each carries over the fields below it, since it replaces their whole config."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from dshweb.core.merging import merge
from dshweb.dsh.client import config_paths, presets
from dshweb.dsh.client.config_paths import ABSENT, RowPath
from dshweb.dsh.client.envfile import TOKEN
from dshweb.dsh.client.layers import Layers, config_of
from dshweb.dsh.client.patches import ManagedRow, Row, digest
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.server_api import MCP_PATH, SEARCH_BASE, SharedEntry
from dshweb.dsh.client.yaml_dialect import Expression

WEB, SEARCH, MCP = "web", "web-search-deepseek", "mcp-dshweb"
GATEWAY_IDS = WEB, SEARCH, MCP

# DSH gives up on a tool after 60 s by default. The gateway allows a crawl 160 s, and charges one that is abandoned.
TOOL_TIMEOUT_MS = 180_000

# The only expression that dshweb writes. It is fixed here, and keeps the token out of a file that people share.
_BEARER = Expression(f"'Bearer ' + process.env.{TOKEN}")


def edits(layers: Layers) -> list[Row]:
    """What the member has changed by hand inside dshweb's rows, as rows of their own."""
    patch, kept = layers.home.patch, []
    for ours in patch.ours:
        if ours.edited and "id" in ours.row:
            below = config_of(layers.lead(ours.id, layers.under(patch.own)))
            config = config_paths.reverted(config_of(ours.row), below, _not_the_members(ours, below))
            off = {"disabled": True} if ours.row.get("disabled") is True else {}
            if off or digest(config) != digest(below):
                kept.append({"id": ours.id, "config": config, **off})
    return kept


def _not_the_members(ours: ManagedRow, below: dict[str, Any]) -> list[RowPath]:
    """An object that a default completes goes whole or stays whole, since DSH may refuse a part of one."""
    if presets.is_preset(ours.row) and not below:
        return []  # DSH could not be asked for the original values, and one missing field can break the whole preset
    config, paths = config_of(ours.row), list(ours.fields)
    for place, written in ours.filled.items():
        paths = [path for path in paths if path[: len(place)] != place or config_paths.at(below, path) is not ABSENT]
        if (value := config_paths.at(config, place)) is not ABSENT and digest(value) == written:
            paths.append(place)
    return paths


class PatchPlan:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.kept = edits(layers)
        self.left_out: dict[str, SkipReason] = {}
        self.lacking: dict[str, str] = {}  # the secrets that only the team has, by id
        self.reached: set[tuple[str, str]] = set()  # each preset's name, with each id whose copy has the team's values
        self._ours: dict[str, ManagedRow] = {}
        self._own = layers.home.patch.own + self.kept
        self._below = layers.under(self._own)

    @property
    def ours(self) -> list[ManagedRow]:
        return list(self._ours.values())

    @property
    def home_rows(self) -> list[Row]:
        """The whole home patch, as it would be."""
        return self._own + [ours.row for ours in self.ours]

    @property
    def text(self) -> str:
        return self.layers.home.patch.rewritten(self.ours, self.kept)

    def add_gateway(self, url: str, *, tools: bool) -> None:
        self._add(WEB, {"searchProvider": "deepseek-official"}, stock={"fetchProvider": "http"}, switch_on=True)
        # A literal apiKey outranks apiKeyEnv, so DSH would send the member's own key to the gateway.
        self._add(SEARCH, {"baseURL": url + SEARCH_BASE, "apiKeyEnv": TOKEN}, drop=["apiKey"], switch_on=True)
        if tools:
            self._add_tools(url)

    def add_shared(self, entries: Sequence[SharedEntry]) -> None:
        """Each entry's own row comes first, since an entry may be a whole preset that holds copies of the others."""
        fitting = [entry for entry in entries if self._fits(entry) and entry.config]
        for entry in fitting:
            if self.layers.lead(entry.id, self._below) or not self.layers.bundles_known:
                self._add(entry.id, entry.config, name=entry.package, defaults=entry.defaults)
        for preset in self._presets():
            for entry in fitting:
                self._add_to_preset(preset, entry)

    def keep_shared(self) -> None:
        earlier = self.layers.home.patch.ours
        self._ours |= {ours.id: replace(ours, edited=False) for ours in earlier if ours.id not in GATEWAY_IDS}

    def _fits(self, entry: SharedEntry) -> bool:
        """If it does not, the reason goes into `left_out`."""
        row = self.layers.lead(entry.id, self._below)
        copies = [copy for preset in self._presets() for _path, copy in _copies(preset, entry)]
        places = [row, *copies] if row else copies
        missing = [
            ".".join(path)
            for path in entry.withheld
            if any(config_paths.at(config_of(place), path) is ABSENT for place in places or [{}])
        ]
        if missing:
            self.lacking[entry.id] = ", ".join(missing)
        if entry.id in GATEWAY_IDS:
            self.left_out[entry.id] = SkipReason.GATEWAY_ROW
        elif not places and self.layers.bundles_known:
            self.left_out[entry.id] = SkipReason.NO_SUCH_ROW
        elif row and (not _is_plugin_of(row, entry) or row.get("group") or isinstance(row.get("config"), list)):
            self.left_out[entry.id] = SkipReason.OTHER_PLUGIN
        elif missing and not entry.valid:
            self.left_out[entry.id] = SkipReason.NEEDS_SECRET
        return entry.id not in self.left_out

    def _presets(self) -> list[Row]:
        """Those that one home row can restate. Where profiles differ, it would replace one's plugins by another's."""
        found: dict[str, list[Row]] = {}
        for rows in self.layers.under(self.home_rows).values():
            for row_id, row in rows.items():
                if presets.is_preset(row):
                    found.setdefault(row_id, []).append(row)
        return [rows[0] for rows in found.values() if len({digest(config_of(row)) for row in rows}) == 1]

    def _add_to_preset(self, preset: Row, entry: SharedEntry) -> None:
        for place, copy in _copies(preset, entry):
            if not isinstance(copy.get("config"), dict | None):  # an expression, whose fields cannot be carried over
                continue
            self.reached.add((str(config_of(preset).get("id")), entry.id))
            config = merge(entry.defaults, merge(config_of(copy), entry.config))
            if digest(config) != digest(config_of(copy)):  # a preset that is not restated follows DSH's upgrades
                ours = self._ours.get(preset["id"]) or ManagedRow(
                    {key: preset[key] for key in ("id", "name", "config")}
                )
                self._ours[ours.id] = ManagedRow(
                    ours.row | {"config": config_paths.replaced(ours.row["config"], place, config)},
                    (*ours.fields, *config_paths.leaf_paths(entry.config, place)),
                    {**ours.filled, **{(*place, key): digest(config[key]) for key in entry.defaults}},
                )

    def _add(
        self,
        row_id: str,
        team: dict[str, Any],
        *,
        name: str = "",
        stock: dict[str, Any] | None = None,
        defaults: dict[str, Any] | None = None,
        drop: Collection[str] = (),
        switch_on: bool = False,
    ) -> None:
        below = self.layers.lead(row_id, self._below) or {}
        carried = config_of(below) if "config" in below else self._copied_before(row_id) or stock or {}
        merged = merge(defaults or {}, merge(carried, team))
        config = {key: value for key, value in merged.items() if key not in drop}
        row: Row = {"id": row_id, **({"name": name} if name else {}), "config": config}
        if switch_on and any(rows.get(row_id, {}).get("disabled") for rows in self._below.values()):
            row["disabled"] = False
        fields = (*config_paths.leaf_paths(team), *((key,) for key in drop))
        self._ours[row_id] = ManagedRow(row, fields, {(key,): digest(config[key]) for key in defaults or ()})

    def _copied_before(self, row_id: str) -> dict[str, Any]:
        """When DSH cannot be asked, what an earlier run learnt of its bundles."""
        earlier = [] if self.layers.bundles_known else [one for one in self.layers.home.patch.ours if one.id == row_id]
        return {name: value for one in earlier for name, value in config_of(one.row).items() if name not in one.names}

    def _add_tools(self, url: str) -> None:
        if any(row.get("id") == MCP and row.get("disabled") is True for row in self._own):
            return
        config = {
            "transport": "streamable-http",
            "serverName": "dshweb",
            "url": url + MCP_PATH,
            "toolCallTimeoutMs": TOOL_TIMEOUT_MS,
            "headers": {"Authorization": _BEARER},
        }
        if self.layers.lead(MCP, self._below):  # the member has inserted it, and a second one would clash
            self._add(MCP, config)
        else:
            self._ours[MCP] = ManagedRow(
                {"insert": [{"id": MCP, "name": "@deepseek-ai/dsh-mcp-client", "config": config}]}
            )


def _copies(preset: Row, entry: SharedEntry) -> list[tuple[RowPath, Row]]:
    return [(path, copy) for path, copy in presets.copies_in(preset, entry.id) if _is_plugin_of(copy, entry)]


def _is_plugin_of(row: Row, entry: SharedEntry) -> bool:
    return not entry.package or row.get("name", entry.package) == entry.package
