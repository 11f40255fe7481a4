"""Turning a set-up's rows into the entries that they would become."""

import re
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.core.errors import InvalidInputError
from dshweb.dsh.client import dsh_names
from dshweb.dsh.client.patch_rows import Row, config_of
from dshweb.dsh.client.setup_files import Setup
from dshweb.dsh.client.yaml_dialect import Expression
from dshweb.dsh.setup_report import ImportReport, safe_name
from dshweb.dsh.sharing import without_secrets
from dshweb.entries import plugins
from dshweb.entries.plugins import WEB, Plugin
from dshweb.schemaforms import documents, validation
from dshweb.schemaforms.documents import MISSING, Config, ConfigPath
from providers import secret, vendors

_ROW_KEYS = {"id", "name", "config", "disabled", "group", "inject", "intercept", "isolate"}
_ROWS_BY_SECTION = {dsh_names.ADDON_TOOLS_SECTION: dsh_names.ADDON_TOOLS_ROW}
_ENV_EXPRESSION = re.compile(r"""\s*process\.env(?:\.(\w+)|\[(["'])(\w+)\2\])\s*;?\s*""", re.A)


@dataclass(repr=False)
class EntryCandidate:
    id: str
    plugin: Plugin
    base: Config
    enabled: bool
    literal_key: str = ""  # a key written in the row itself, which goes into a pool

    @property
    def pool_name(self) -> str:
        """The name of the credential, and so of the pool, that a vendor's entry takes its keys from."""
        assert self.plugin.vendor
        return str(self.base.get("apiKeyEnv", self.plugin.vendor.key_variables[0]))


class EntryCandidates:
    def __init__(self, setup: Setup, report: ImportReport) -> None:
        self._setup = setup
        self._leave_out = report.leave_out
        self._plugins = list(plugins.list_plugins().values())
        self.by_id: dict[str, EntryCandidate] = {}
        self.gateway_providers: set[str] = set()  # DSH's ids for the rows that only lead back to a dshweb
        self.web: Config = {}
        for row_id, row in self._rows().items():
            self._add(row_id, row)

    def of_provider(self, provider_id: str) -> EntryCandidate | None:
        matching = [candidate for candidate in self.by_id.values() if candidate.plugin.provider_id == provider_id]
        return min(matching, key=lambda candidate: not candidate.enabled, default=None)

    def _rows(self) -> dict[str, Row]:
        """The rows with `settings.yaml` merged in, and a row for each switch that is kept outside the patch."""
        setup = self._setup
        rows = {row_id: dict(row) for row_id, row in setup.rows.items()}
        for name, section in setup.settings.items():
            if isinstance(section, dict):
                row = rows.setdefault(_ROWS_BY_SECTION.get(name, name), {})
                row["config"] = merging.merge(config_of(row), section)
            elif section is not None:
                self._leave_out(_("Its settings are not a set of fields."), name)
        mounted = {plugin.name for row_id, row in rows.items() if (plugin := self._plugin_of(row_id, row))}
        if dsh_names.ADDON_SEARCH_SWITCH in setup.credentials and dsh_names.ADDON_SEARCH_ROW not in mounted:
            rows.setdefault(dsh_names.ADDON_SEARCH_ROW, {})
        if setup.tools is not None:
            row = rows.setdefault(dsh_names.ADDON_TOOLS_ROW, {})
            row["config"] = {"enabled": setup.tools} | config_of(row)
        return rows

    def _plugin_of(self, row_id: str, row: Row) -> Plugin | None:
        """Match by package if the row names one that a plugin has, since a row can have any id."""
        package = row.get("name")
        by_id = [plugin for plugin in self._plugins if _is_for(plugin, row_id) and not (package and plugin.package)]
        matching = [plugin for plugin in self._plugins if package and plugin.package == package] or by_id
        return min(matching, key=lambda plugin: not _is_for(plugin, row_id), default=None)

    def _add(self, row_id: str, row: Row) -> None:
        plugin = self._plugin_of(row_id, row)
        for name in sorted(row.keys() - _ROW_KEYS) if plugin else ():
            self._leave_out(_("It is not under config, so DSH ignores it. Check its indentation."), row_id, name)
        if _leads_to_dshweb(row.get("config")):
            self._leave_out(_("It points at a dshweb gateway, or uses a dshweb token."), row_id)
            self.gateway_providers.add(plugin.provider_id if plugin else "")
        elif plugin is None or safe_name(row_id) != row_id:
            self._leave_out(_("dshweb has no plugin for this row. Import the plugin's schema first."), row_id)
        elif not isinstance(row.get("config"), dict | None):
            self._leave_out(_("Its settings are not a set of fields."), row_id)
        elif plugin.name == WEB:
            self.web = self._clean_config(row_id, plugin, config_of(row))
        else:
            self.by_id[row_id] = self._build_candidate(row_id, plugin, row)

    def _build_candidate(self, row_id: str, plugin: Plugin, row: Row) -> EntryCandidate:
        base = self._clean_config(row_id, plugin, config_of(row))
        literal_key = str(base.pop("apiKey", "")) if plugin.vendor else ""
        base, withheld = without_secrets(plugin, base, keep=self._required_secrets(plugin, base))
        for path in withheld:
            self._leave_out(_("It holds a secret that is not a search key."), row_id, *path)
        disabled = self._without_expressions(row.get("disabled"), (row_id, "disabled"))
        enabled = disabled is MISSING or not disabled
        if _lost_required_paths(plugin, config_of(row), base):  # only an empty entry may lack what is required
            why = _("A required value was left out, so this was too. Set them on the entry's page.")
            for name in base:
                self._leave_out(why, row_id, name)
            return EntryCandidate(row_id, plugin, {}, enabled=False, literal_key=literal_key)
        if plugin.name == dsh_names.ADDON_SEARCH_ROW and dsh_names.ADDON_SEARCH_SWITCH not in self._setup.credentials:
            enabled = False
        if plugin.switch and base.get(plugin.switch) is True:
            del base[plugin.switch]  # creating the entry sets it
        elif plugin.switch:
            enabled = False
        return EntryCandidate(row_id, plugin, base, enabled, literal_key)

    def _required_secrets(self, plugin: Plugin, base: Config) -> list[ConfigPath]:
        lost = _lost_required_paths(plugin, base, without_secrets(plugin, base)[0])
        return [path for path in lost if not self._setup.holds_model_key(str(documents.value_at(base, path)))]

    def _clean_config(self, row_id: str, plugin: Plugin, config: Config) -> Config:
        config = dict(config)
        fields = plugin.schema.get("properties", {})
        key = config.get("apiKey")
        if isinstance(key, Expression) and "apiKeyEnv" in fields and (named := _ENV_EXPRESSION.fullmatch(key.source)):
            config["apiKeyEnv"] = named[1] or named[3]
            del config["apiKey"]
        if not plugin.is_imported:
            for name in sorted(config.keys() - fields.keys()):
                self._leave_out(_("The plugin has no such field, so DSH ignores it."), row_id, name)
            # To DSH, null means the default.
            config = {name: value for name, value in config.items() if name in fields and value is not None}
        return dict(self._without_expressions(config, (row_id,)))

    def _without_expressions(self, value: Any, path: ConfigPath) -> Any:
        """A list with an expression in it is left out whole, since its other items would change places."""
        if isinstance(value, dict):
            items = {name: self._without_expressions(item, (*path, name)) for name, item in value.items()}
            return {name: item for name, item in items.items() if item is not MISSING}
        if any(isinstance(leaf, Expression) for leaf in _leaves(value)):
            self._leave_out(_("An expression. dshweb never runs or stores one; set the value here."), *path)
            return MISSING
        return value


def _lost_required_paths(plugin: Plugin, original: Config, rest: Config) -> list[ConfigPath]:
    """The required paths in an imported plugin's config that `original` has and `rest` lacks."""
    if not plugin.is_imported:
        return []
    try:
        value = merging.merge(plugin.shape.defaults, documents.safe_copy(rest))
        problems = validation.find_problems(plugin.linked_schema, plugin.marks, value)
    except InvalidInputError:  # creating the entry reports it
        return []
    missing = [path for path in problems if documents.value_at(value, path) is MISSING]
    return [path for path in missing if documents.value_at(original, path) is not MISSING]


def _is_for(plugin: Plugin, row_id: str) -> bool:
    return row_id == plugin.name or row_id in plugin.row_ids


def _leaves(value: Any) -> list[Any]:
    items = list(value.values()) if isinstance(value, dict) else value
    return [leaf for item in items for leaf in _leaves(item)] if isinstance(items, list) else [value]


def _leads_to_dshweb(config: Any) -> bool:
    bases = "|".join(["dsh/v1", "v1", "mcp", *vendors()])
    pattern = re.compile(rf"/gateway/({bases})(/|$)|\b{dsh_names.TOKEN_VARIABLE}\b|\b{secret.TOKEN_PREFIX}")
    texts = [leaf.source if isinstance(leaf, Expression) else leaf for leaf in _leaves(config)]
    return any(isinstance(text, str) and pattern.search(text) for text in texts)
