"""Turning a set-up's rows into the entries that they would become."""

import re
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.core.errors import InvalidInputError
from dshweb.dsh.bundles import MODEL_KEY, TAVILY, TAVILY_SWITCH, TAVILY_TOOLS
from dshweb.dsh.client.envfile import TOKEN
from dshweb.dsh.client.layers import config_of
from dshweb.dsh.client.patches import Row
from dshweb.dsh.client.setup_files import Setup
from dshweb.dsh.client.yaml_dialect import Expression
from dshweb.dsh.setup_report import ImportReport, safe_name
from dshweb.dsh.sharing import without_secrets
from dshweb.entries import plugins
from dshweb.entries.plugins import WEB, Plugin
from dshweb.schemaforms import documents, validation
from dshweb.schemaforms.documents import MISSING, Config, ConfigPath
from dshweb.team import tokens
from providers import vendors

_ROW_KEYS = {"id", "name", "config", "disabled", "group", "inject", "intercept", "isolate"}
_NAMESPACES = {"tavily-search": TAVILY_TOOLS}
_VARIABLE = re.compile(r"""\s*process\.env(?:\.(\w+)|\[(["'])(\w+)\2\])\s*;?\s*""", re.A)


@dataclass(repr=False)
class EntryCandidate:
    id: str
    plugin: Plugin
    base: Config
    enabled: bool = True
    literal_key: str = ""  # bound for the pool

    @property
    def reference(self) -> str:
        """The credential that a vendor's entry names."""
        assert self.plugin.vendor
        return str(self.base.get("apiKeyEnv", self.plugin.vendor.key_variables[0]))


class EntryCandidates:
    def __init__(self, setup: Setup, outcome: ImportReport) -> None:
        self._setup, self._outcome = setup, outcome
        self._plugins = list(plugins.list_plugins().values())
        self.by_id: dict[str, EntryCandidate] = {}
        self.gateway_providers: set[str] = set()  # DSH's ids for the rows that only lead back to a dshweb
        self.web: Config = {}
        for row_id, row in self._rows().items():
            self._add(row_id, row)

    def of_provider(self, provider_id: str) -> EntryCandidate | None:
        matching = [one for one in self.by_id.values() if one.plugin.provider_id == provider_id]
        return min(matching, key=lambda one: not one.enabled, default=None)

    def _rows(self) -> dict[str, Row]:
        """With `settings.yaml` above them, and rows for the switches that are kept outside any row."""
        setup = self._setup
        rows = {row_id: dict(row) for row_id, row in setup.rows.items()}
        for namespace, section in setup.settings.items():
            if isinstance(section, dict):
                row = rows.setdefault(_NAMESPACES.get(namespace, namespace), {})
                row["config"] = merging.merge(config_of(row), section)
            elif section is not None:
                self._outcome.leave_out(_("Its settings are not a set of fields."), namespace)
        mounted = {plugin.name for row_id, row in rows.items() if (plugin := self._plugin_of(row_id, row))}
        if TAVILY_SWITCH in setup.credentials and TAVILY not in mounted:
            rows.setdefault(TAVILY, {})
        if setup.tools is not None:
            row = rows.setdefault(TAVILY_TOOLS, {})
            row["config"] = {"enabled": setup.tools} | config_of(row)
        return rows

    def _plugin_of(self, row_id: str, row: Row) -> Plugin | None:
        """By package where the row names one, since a row can have any id."""
        package = row.get("name")
        matching = [plugin for plugin in self._plugins if package and plugin.package == package]
        if package and not matching:
            matching = [plugin for plugin in self._plugins if not plugin.package and _is_for(plugin, row_id)]
        elif not package:
            matching = [plugin for plugin in self._plugins if _is_for(plugin, row_id)]
        return min(matching, key=lambda plugin: not _is_for(plugin, row_id), default=None)

    def _add(self, row_id: str, row: Row) -> None:
        plugin, leave_out = self._plugin_of(row_id, row), self._outcome.leave_out
        for name in sorted(row.keys() - _ROW_KEYS) if plugin else ():
            leave_out(_("It is not under config, so DSH ignores it. Check its indentation."), row_id, name)
        if _leads_to_dshweb(row.get("config")):
            leave_out(_("It points at a dshweb gateway, or uses a dshweb token."), row_id)
            self.gateway_providers.add(plugin.provider_id if plugin else "")
        elif plugin is None or safe_name(row_id) != row_id:
            leave_out(_("dshweb has no plugin for this row. Import the plugin's schema first."), row_id)
        elif not isinstance(row.get("config"), dict | None):
            leave_out(_("Its settings are not a set of fields."), row_id)
        elif plugin.name == WEB:
            self.web = self._base(row_id, plugin, config_of(row))
        else:
            self.by_id[row_id] = self._candidate(row_id, plugin, row)

    def _candidate(self, row_id: str, plugin: Plugin, row: Row) -> EntryCandidate:
        made = EntryCandidate(row_id, plugin, self._base(row_id, plugin, config_of(row)))
        if plugin.vendor:
            made.literal_key = str(made.base.pop("apiKey", ""))
        made.base, withheld = without_secrets(plugin, made.base, keep=self._required_secrets(plugin, made.base))
        for path in withheld:
            self._outcome.leave_out(_("It holds a secret that is not a search key."), row_id, *path)
        disabled = self._without_expressions(row.get("disabled"), (row_id, "disabled"))
        made.enabled = disabled is MISSING or not disabled
        if _missed(plugin, config_of(row), made.base):  # only an empty entry may lack what is required
            for name in made.base:
                self._outcome.leave_out(
                    _("A required value was left out, so this was too. Set them on the entry's page."), row_id, name
                )
            made.base, made.enabled = {}, False
        if plugin.name == TAVILY and TAVILY_SWITCH not in self._setup.credentials:
            made.enabled = False
        if plugin.switch:
            made.enabled = made.enabled and made.base.get(plugin.switch) is True
            if made.base.get(plugin.switch) is True:
                del made.base[plugin.switch]  # creating the entry sets it
        return made

    def _required_secrets(self, plugin: Plugin, base: Config) -> list[ConfigPath]:
        model_key = self._setup.credentials.get(MODEL_KEY, "").strip()
        missed = _missed(plugin, base, without_secrets(plugin, base)[0])
        return [path for path in missed if not (model_key and model_key in str(documents.value_at(base, path)))]

    def _base(self, row_id: str, plugin: Plugin, config: Config) -> Config:
        config, fields = dict(config), plugin.schema.get("properties", {})
        key = config.get("apiKey")
        if isinstance(key, Expression) and "apiKeyEnv" in fields and (named := _VARIABLE.fullmatch(key.source)):
            config["apiKeyEnv"] = named[1] or named[3]
            del config["apiKey"]
        if plugin.name in plugins.built_in():
            for name in sorted(config.keys() - fields.keys()):
                self._outcome.leave_out(_("The plugin has no such field, so DSH ignores it."), row_id, name)
            # To DSH, null means the default.
            config = {name: value for name, value in config.items() if name in fields and value is not None}
        base: Config = self._without_expressions(config, (row_id,))
        return base

    def _without_expressions(self, value: Any, path: ConfigPath) -> Any:
        """A list with an expression in it goes whole, since its other items would change places."""
        if isinstance(value, dict):
            items = {name: self._without_expressions(item, (*path, name)) for name, item in value.items()}
            return {name: item for name, item in items.items() if item is not MISSING}
        if any(isinstance(leaf, Expression) for leaf in _leaves(value)):
            self._outcome.leave_out(_("An expression. dshweb never runs or stores one; set the value here."), *path)
            return MISSING
        return value


def _missed(plugin: Plugin, whole: Config, rest: Config) -> list[ConfigPath]:
    """The required places in an imported plugin's config that `whole` has and `rest` lacks."""
    if plugin.name in plugins.built_in():
        return []
    try:
        value = merging.merge(plugin.shape.defaults, documents.safe_copy(rest))
        problems = validation.problems(plugin.rules, plugin.marks, value)
    except InvalidInputError:  # creating the entry reports it
        return []
    return [
        path
        for path in problems
        if documents.value_at(value, path) is MISSING and documents.value_at(whole, path) is not MISSING
    ]


def _is_for(plugin: Plugin, row_id: str) -> bool:
    return row_id == plugin.name or row_id in plugin.row_ids


def _leaves(value: Any) -> list[Any]:
    items = list(value.values()) if isinstance(value, dict) else value
    return [leaf for item in items for leaf in _leaves(item)] if isinstance(items, list) else [value]


def _leads_to_dshweb(config: Any) -> bool:
    bases = "|".join(["dsh/v1", "v1", "mcp", *vendors()])
    sign = re.compile(rf"/gateway/({bases})(/|$)|\b{TOKEN}\b|\b{tokens.PREFIX}")
    texts = [leaf.source if isinstance(leaf, Expression) else leaf for leaf in _leaves(config)]
    return any(isinstance(text, str) and sign.search(text) for text in texts)
