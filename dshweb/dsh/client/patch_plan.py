"""Planning dshweb's rows for a home. A row replaces the whole config below it, so each repeats the fields below."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from dshweb.core.merging import merge
from dshweb.dsh.client import config_paths
from dshweb.dsh.client.config_paths import ABSENT, RowPath, value_at
from dshweb.dsh.client.dsh_names import MCP_CLIENT_PACKAGE, STOCK_SEARCH_PROVIDER, STOCK_SEARCH_ROW, TOKEN_VARIABLE
from dshweb.dsh.client.layers import Layers
from dshweb.dsh.client.patch_rows import Row, config_of, digest, find_copies, is_preset
from dshweb.dsh.client.patches import ManagedRow
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.server_api import MCP_PATH, SEARCH_BASE, SharedEntry
from dshweb.dsh.client.yaml_dialect import Expression

WEB_ROW = "web"
MCP_ROW = "mcp-dshweb"
GATEWAY_ROWS = {WEB_ROW, STOCK_SEARCH_ROW, MCP_ROW}

# DSH gives up on a tool after 60 s by default. The gateway allows a crawl 160 s, and charges one that is abandoned.
TOOL_TIMEOUT_MS = 180_000

# The only expression that dshweb writes. It is fixed here, and keeps the token out of a file that people share.
_BEARER = Expression(f"'Bearer ' + process.env.{TOKEN_VARIABLE}")


def find_member_edits(layers: Layers) -> list[Row]:
    """What the member has changed by hand inside dshweb's rows, as rows of their own."""
    edits = []
    for managed in layers.home.patch.managed_rows:
        if managed.edited and "id" in managed.row:
            below = config_of(layers.base_row(managed.id, layers.compose_profiles(layers.home.patch.own_rows)))
            config = config_paths.reverted(config_of(managed.row), below, _paths_set_by_dshweb(managed, below))
            if managed.row.get("disabled") is True:
                edits.append({"id": managed.id, "config": config, "disabled": True})
            elif digest(config) != digest(below):
                edits.append({"id": managed.id, "config": config})
    return edits


def _paths_set_by_dshweb(managed: ManagedRow, below: dict[str, Any]) -> list[RowPath]:
    """An object filled in from a default is dshweb's as a whole or not at all, since DSH may refuse a part of one."""
    if is_preset(managed.row) and not below:
        return []  # DSH could not be asked for the original values, and one missing field can break the whole preset
    paths = list(managed.fields)
    for place, written_digest in managed.filled.items():
        paths = [path for path in paths if path[: len(place)] != place or value_at(below, path) is not ABSENT]
        value = value_at(config_of(managed.row), place)
        if value is not ABSENT and digest(value) == written_digest:
            paths.append(place)
    return paths


class PatchPlan:
    """The rows that send a home's searches to the gateway at `url`, followed by those for the `shared` entries."""

    def __init__(self, layers: Layers, url: str, *, tools: bool, shared: Sequence[SharedEntry] = ()) -> None:
        self.layers = layers
        self.url = url
        self.tools = tools
        self.left_out: dict[str, SkipReason] = {}
        self.missing_secrets: dict[str, str] = {}  # by entry id, the names of secrets that only the team has
        self.updated_copies: set[tuple[str, str]] = set()  # (preset, entry id) for each copy with the team's values
        self._managed: dict[str, ManagedRow] = {}
        self._edits = find_member_edits(layers)
        self._own_rows = layers.home.patch.own_rows + self._edits
        self._below = layers.compose_profiles(self._own_rows)
        self._add_gateway()
        self._add_shared(shared)

    @property
    def managed_rows(self) -> list[ManagedRow]:
        return list(self._managed.values())

    @property
    def home_rows(self) -> list[Row]:
        return self._own_rows + [managed.row for managed in self.managed_rows]

    @property
    def text(self) -> str:
        return self.layers.home.patch.rewritten(self.managed_rows, self._edits)

    def keep_shared(self) -> None:
        """Keep the rows that the last sync wrote."""
        for managed in self.layers.home.patch.managed_rows:
            if managed.id not in GATEWAY_ROWS:
                self._managed[managed.id] = replace(managed, edited=False)

    def _add_gateway(self) -> None:
        self._add(WEB_ROW, {"searchProvider": STOCK_SEARCH_PROVIDER}, stock={"fetchProvider": "http"}, switch_on=True)
        # A literal apiKey outranks apiKeyEnv, so DSH would send the member's own key to the gateway.
        search = {"baseURL": self.url + SEARCH_BASE, "apiKeyEnv": TOKEN_VARIABLE}
        self._add(STOCK_SEARCH_ROW, search, drop=["apiKey"], switch_on=True)
        if not self.tools or any(row.get("id") == MCP_ROW and row.get("disabled") is True for row in self._own_rows):
            return
        config = {
            "transport": "streamable-http",
            "serverName": "dshweb",
            "url": self.url + MCP_PATH,
            "toolCallTimeoutMs": TOOL_TIMEOUT_MS,
            "headers": {"Authorization": _BEARER},
        }
        if self.layers.base_row(MCP_ROW, self._below):  # the member has inserted it, and a second one would clash
            self._add(MCP_ROW, config)
        else:
            inserted = {"id": MCP_ROW, "name": MCP_CLIENT_PACKAGE, "config": config}
            self._managed[MCP_ROW] = ManagedRow({"insert": [inserted]})

    def _add_shared(self, entries: Sequence[SharedEntry]) -> None:
        """Each entry's own row comes first, since an entry may be a whole preset that holds copies of the others."""
        fitting = [entry for entry in entries if self._check_fit(entry) and entry.config]
        for entry in fitting:
            if self.layers.base_row(entry.id, self._below) or not self.layers.bundles_known:
                self._add(entry.id, entry.config, package=entry.package, defaults=entry.defaults)
        for preset in self._presets():
            for entry in fitting:
                self._add_to_preset(preset, entry)

    def _check_fit(self, entry: SharedEntry) -> bool:
        """Return whether this DSH can take the entry. If it cannot, record the reason in `left_out`."""
        row = self.layers.base_row(entry.id, self._below)
        copies = [copy for preset in self._presets() for _path, copy in _copies_in(preset, entry)]
        targets = [row, *copies] if row else copies
        configs = [config_of(target) for target in targets] or [{}]
        missing = [path for path in entry.withheld if any(value_at(config, path) is ABSENT for config in configs)]
        if missing:
            self.missing_secrets[entry.id] = ", ".join(".".join(path) for path in missing)
        if entry.id in GATEWAY_ROWS:
            self.left_out[entry.id] = SkipReason.GATEWAY_ROW
        elif not targets and self.layers.bundles_known:
            self.left_out[entry.id] = SkipReason.NO_SUCH_ROW
        elif row and (not _is_same_plugin(row, entry) or row.get("group") or isinstance(row.get("config"), list)):
            self.left_out[entry.id] = SkipReason.OTHER_PLUGIN
        elif missing and not entry.valid:
            self.left_out[entry.id] = SkipReason.NEEDS_SECRET
        return entry.id not in self.left_out

    def _presets(self) -> list[Row]:
        """The presets that are the same in every profile. One home row for any other would overwrite a difference."""
        versions: dict[str, list[Row]] = {}
        for rows in self.layers.compose_profiles(self.home_rows).values():
            for row_id, row in rows.items():
                if is_preset(row):
                    versions.setdefault(row_id, []).append(row)
        return [rows[0] for rows in versions.values() if len({digest(config_of(row)) for row in rows}) == 1]

    def _add_to_preset(self, preset: Row, entry: SharedEntry) -> None:
        """A patch cannot name a copy inside a preset, so changing one means restating the preset's whole config."""
        for place, copy in _copies_in(preset, entry):
            if not isinstance(copy.get("config"), dict | None):  # an expression, whose fields cannot be carried over
                continue
            self.updated_copies.add((str(config_of(preset).get("id")), entry.id))
            config = merge(entry.defaults, merge(config_of(copy), entry.config))
            if digest(config) != digest(config_of(copy)):  # a preset that is not restated follows DSH's upgrades
                unchanged = ManagedRow({key: preset[key] for key in ("id", "name", "config")})
                managed = self._managed.get(preset["id"], unchanged)
                self._managed[managed.id] = ManagedRow(
                    row=managed.row | {"config": config_paths.replaced(managed.row["config"], place, config)},
                    fields=(*managed.fields, *config_paths.leaf_paths(entry.config, place)),
                    filled=managed.filled | {(*place, key): digest(config[key]) for key in entry.defaults},
                )

    def _add(
        self,
        row_id: str,
        team_config: dict[str, Any],
        *,
        package: str = "",
        stock: dict[str, Any] | None = None,  # what the bundles are assumed to set if DSH cannot be asked
        defaults: dict[str, Any] | None = None,
        drop: Collection[str] = (),
        switch_on: bool = False,
    ) -> None:
        below = self.layers.base_row(row_id, self._below) or {}
        inherited = config_of(below) if "config" in below else self._inherited_before(row_id) or stock or {}
        merged = merge(defaults or {}, merge(inherited, team_config))
        config = {key: value for key, value in merged.items() if key not in drop}
        row: Row = {"id": row_id, "name": package, "config": config} if package else {"id": row_id, "config": config}
        if switch_on and any(rows.get(row_id, {}).get("disabled") for rows in self._below.values()):
            row["disabled"] = False
        fields = (*config_paths.leaf_paths(team_config), *((key,) for key in drop))
        self._managed[row_id] = ManagedRow(row, fields, {(key,): digest(config[key]) for key in defaults or ()})

    def _inherited_before(self, row_id: str) -> dict[str, Any]:
        """The fields that an earlier run copied from DSH's bundles, for use when DSH cannot be asked."""
        earlier = [] if self.layers.bundles_known else self.layers.home.patch.managed_rows
        return {name: value for managed in earlier if managed.id == row_id for name, value in managed.inherited.items()}


def _copies_in(preset: Row, entry: SharedEntry) -> list[tuple[RowPath, Row]]:
    copies = find_copies(config_of(preset).get("plugins"), entry.id)
    return [(path, copy) for path, copy in copies if _is_same_plugin(copy, entry)]


def _is_same_plugin(row: Row, entry: SharedEntry) -> bool:
    return not entry.package or row.get("name", entry.package) == entry.package
