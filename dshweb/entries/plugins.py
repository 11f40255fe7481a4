"""Plugins: a name and a JSON Schema. The built-in ones are the JSON files in each vendor's folder, and `web`.

An imported plugin has no vendor: it only holds settings.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import gettext as _

import providers
from dshweb.core.errors import InvalidInputError
from dshweb.entries.models import ImportedPlugin
from dshweb.schemaforms import references
from dshweb.schemaforms.documents import Config, Schema
from dshweb.schemaforms.secret_fields import FieldMarks
from dshweb.schemaforms.shapes import Shape, localized_text
from providers.contract import Operation, Vendor

WEB = "web"


@dataclass(frozen=True)
class Plugin:
    name: str
    schema: Schema
    vendor: Vendor | None = None
    package: str = ""  # its name in DSH
    provider_id: str = ""  # what DSH's own `searchProvider` calls it
    tools_only: bool = False  # its entries only switch on the vendor's own MCP tools, and routing never chooses one
    switch: str = ""  # the config field that switches an entry on and off, if there is one
    row_ids: tuple[str, ...] = ()  # the rows of DSH's dump that it was imported from
    earlier_schemas: tuple[Schema, ...] = ()  # a field that any of these calls secret stays secret
    version: str = ""  # new at each import, and "" for a built-in plugin

    @cached_property
    def linked_schema(self) -> Schema:
        return references.link(self.schema)

    @cached_property
    def shape(self) -> Shape:
        return Shape([self.linked_schema])

    @cached_property
    def marks(self) -> FieldMarks:
        return FieldMarks.of(self.linked_schema, *map(references.link, self.earlier_schemas))

    @property
    def title(self) -> str:
        return localized_text(self.shape.parts, "title") or self.name

    @property
    def description(self) -> str:
        return localized_text(self.shape.parts, "description")

    @property
    def takes_key(self) -> bool:
        """Whether its entries have a pool."""
        return self.vendor is not None and self.vendor.takes_key

    @property
    def is_imported(self) -> bool:
        """An imported plugin runs in DSH, whose own files may give an unset field another value than its default."""
        return bool(self.version)

    def offers(self, operation: Operation) -> bool:
        """Whether `web` can choose it to search or to fetch."""
        if self.vendor is None or self.tools_only:
            return False
        return operation is Operation.SEARCH or self.vendor.fetches

    def base_at(self, url: str) -> Config:
        """The settings that send an entry of this plugin to `url`."""
        opt_in = {"allowCustomBaseURL": True} if "allowCustomBaseURL" in self.schema["properties"] else {}
        return {"baseURL": url, **opt_in}

    @property
    def demo_base(self) -> Config:
        """In the demo, a new entry starts at its vendor's simulator. Elsewhere this is empty."""
        return self.base_at(settings.DEMO_BASES[self.vendor.id]) if self.vendor and settings.DEMO_BASES else {}


_parsed: dict[str, Plugin] = {}


@cache
def built_in() -> dict[str, Plugin]:
    plugins = [_read_built_in(Path(__file__).with_name("web.json"), None)]
    for vendor in providers.vendors().values():
        plugins += [_read_built_in(file, vendor) for file in sorted(vendor.folder.glob("plugins/*.json"))]
    return {plugin.name: plugin for plugin in plugins}


def list_plugins() -> dict[str, Plugin]:
    return built_in() | _load_imported(ImportedPlugin.objects.order_by("name"))


def find(name: str) -> Plugin | None:
    if name in built_in() or not name.isprintable():
        return built_in().get(name)
    return _load_imported(ImportedPlugin.objects.filter(name=name)).get(name)


def get(name: str) -> Plugin:
    if (plugin := find(name)) is None:
        raise InvalidInputError(_("There is no such plugin."), field="plugin")
    return plugin


def numbered_names(stem: str) -> Iterator[str]:
    """`stem`, `stem-2`, `stem-3` and so on, for finding a plugin name or an entry id that is free."""
    return (stem if number == 1 else f"{stem}-{number}" for number in count(1))


def _load_imported(rows: QuerySet[ImportedPlugin]) -> dict[str, Plugin]:
    """A schema is decrypted and parsed only when its version is not the one in memory."""
    versions = dict(rows.values_list("name", "version"))
    stale = [name for name, version in versions.items() if name not in _parsed or _parsed[name].version != version]
    for row in ImportedPlugin.objects.filter(name__in=stale):
        stored = row.contents()
        _parsed[row.name] = Plugin(
            row.name,
            stored["schema"],
            package=stored["package"],
            row_ids=tuple(stored["rowIds"]),
            earlier_schemas=tuple(stored["former"]),
            version=row.version,
        )
    return {name: _parsed[name] for name in versions if name in _parsed}


def _read_built_in(file: Path, vendor: Vendor | None) -> Plugin:
    schema = json.loads(file.read_text(encoding="utf-8"))
    facts = schema.get("x-dshweb", {})
    return Plugin(
        file.stem,
        schema,
        vendor,
        package=facts.get("package", ""),
        provider_id=facts.get("providerId", ""),
        tools_only=facts.get("toolsOnly", False),
        switch=facts.get("switch", ""),
    )
