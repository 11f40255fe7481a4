"""Adding plugins from a schema or a dump, replacing their schemas, and removing them.

All the checking comes before the write lock is taken. No entry is ever written: its values stay as they are.
"""

import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import ConflictError, InvalidInputError, NotFoundError
from dshweb.entries import loading, plugins
from dshweb.entries.models import ImportedPlugin
from dshweb.entries.plugins import Plugin
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import references, schema_files
from dshweb.schemaforms.changed_defaults import ChangedDefault, find_changed_defaults
from dshweb.schemaforms.documents import ConfigPath, Schema, json_equal
from dshweb.schemaforms.secret_fields import FieldMarks
from dshweb.team import audit, labels
from dshweb.team.models import Member

_NAME = re.compile(r"[A-Za-z0-9@][A-Za-z0-9_.:@/-]{0,213}")


@dataclass(frozen=True)
class SchemaEffect:
    """What a newer schema means for one entry."""

    before: Snapshot
    after: Snapshot

    @property
    def newly_secret(self) -> list[ConfigPath]:
        return [path for path in self.after.secret_paths if path not in self.before.secret_paths]


@dataclass(frozen=True)
class PluginCandidate:
    """A plugin as it would be imported, or the reason why it cannot be."""

    name: str
    plugin: Plugin | None = None
    reason: str = ""
    replaces: Plugin | None = None
    effects: list[SchemaEffect] = field(default_factory=list)

    @property
    def fields(self) -> list[str]:
        variants = self.plugin.shape.variants if self.plugin else []
        return list(dict.fromkeys(name for variant in variants for name in variant.fields))

    @property
    def unchanged(self) -> bool:
        return self.plugin is not None and self.plugin is self.replaces

    @property
    def basis(self) -> str:
        """What its preview was worked out from: the schema that it replaces, and the revision of each entry."""
        revisions = (f"{effect.before.id}@{effect.before.revision}" for effect in self.effects)
        return " ".join([self.replaces.version, *revisions]) if self.replaces else ""

    @cached_property
    def changed_defaults(self) -> list[ChangedDefault]:
        if self.plugin is None or self.replaces is None or self.unchanged:
            return []
        return find_changed_defaults(self.replaces.shape, self.plugin.shape, self.plugin.marks)


def from_document(document: Any, name: str, file_name: str) -> list[PluginCandidate]:
    """The plugins in a file, which is either a dump or one schema. `name` and `file_name` may be empty."""
    if schema_files.is_dump(document):
        return from_dump(document)
    return [from_schema(name, document) if name else _from_unnamed_schema(document, file_name)]


def from_schema(name: str, document: Any) -> PluginCandidate:
    return _make_candidate(name, schema_files.read_schema(document))


def _from_unnamed_schema(document: Any, file_name: str) -> PluginCandidate:
    """Name the plugin after its file or its title, with a number if another plugin has that name.

    An imported plugin with the same schema or the same title is taken to be this one, and so keeps its name.
    """
    schema, existing = schema_files.read_schema(document), plugins.list_plugins()
    title, stored = schema.get("title"), _as_stored(schema, ())

    def is_usable(name: str) -> bool:
        if (other := existing.get(name)) is None:
            return True
        is_same_plugin = json_equal(other.schema, stored) or (bool(title) and title == other.schema.get("title"))
        return is_same_plugin and other.is_imported

    names = plugins.numbered_names(_suggest_name(document, file_name))
    return _make_candidate(next(filter(is_usable, names)), schema)


def _suggest_name(document: Schema, file_name: str) -> str:
    for hint in PurePath(file_name).stem.removesuffix("schema"), str(document.get("title", "")):
        if name := re.sub(r"[^a-z0-9_.]+", "-", hint.lower()).strip("-_.")[:64]:
            return name
    return "plugin"


def from_dump(dump: Schema) -> list[PluginCandidate]:
    candidates: list[PluginCandidate] = []
    taken = set()
    for row in schema_files.read_dump_rows(dump):
        try:
            schema = row.read_schema()
            if row.id in taken:
                raise InvalidInputError(_("An earlier row has the same id."))
            candidates.append(_make_candidate(row.id, schema, row.package, (row.id,)))
            taken.add(row.id)
        except (InvalidInputError, ConflictError) as error:
            candidates.append(PluginCandidate(row.id, reason=error.message))
    return candidates


def select_by_name(candidates: list[PluginCandidate], names: Collection[str]) -> list[PluginCandidate]:
    if unknown := set(names) - {candidate.name for candidate in candidates}:
        raise InvalidInputError(_("The file has no such rows: %(ids)s.") % {"ids": ", ".join(sorted(unknown))})
    return [candidate for candidate in candidates if candidate.name in names]


def confirm_choice(
    candidates: list[PluginCandidate], names: Collection[str], previewed: Mapping[str, str]
) -> list[PluginCandidate]:
    """Return the named candidates, unless the `basis` of one is no longer the one that its preview had."""
    usable = [candidate for candidate in select_by_name(candidates, names) if candidate.plugin]
    if not usable:
        raise InvalidInputError(_("Choose at least one plugin."))
    for candidate in usable:
        if previewed.get(candidate.name, candidate.basis) != candidate.basis and not candidate.unchanged:
            message = _("%(name)s has changed since this preview. Look at it again.")
            raise ConflictError(message % {"name": candidate.name})
    return usable


def save(candidates: Iterable[PluginCandidate], *, by: Member | None) -> None:
    """Import all of them or none."""
    rows = [(new, _make_row(new.plugin)) for new in candidates if new.plugin and not new.unchanged]
    with write_and_notify_workers():
        versions = dict(ImportedPlugin.objects.values_list("name", "version"))
        for candidate, row in rows:
            if versions.get(row.name) != (candidate.replaces.version if candidate.replaces else None):
                raise ConflictError(_("Someone else has just imported %(name)s. Try again.") % {"name": row.name})
            row.save()
            audit.record(by, "plugin.replace" if candidate.replaces else "plugin.import", row.name)


def remove(name: str, *, by: Member | None) -> None:
    if name in plugins.built_in():
        raise ConflictError(_("A built-in plugin cannot be replaced or removed."))
    with write_and_notify_workers():
        if not _NAME.fullmatch(name) or not ImportedPlugin.objects.filter(name=name).exists():
            raise NotFoundError(_("There is no such plugin."))
        if ids := loading.ids_by_plugin().get(name):
            raise ConflictError(_("Delete its entries first: %(ids)s.") % {"ids": ", ".join(ids)})
        ImportedPlugin.objects.filter(name=name).delete()
        audit.record(by, "plugin.remove", name)


def _make_candidate(name: str, schema: Schema, package: str = "", row_ids: tuple[str, ...] = ()) -> PluginCandidate:
    if name in plugins.built_in():
        raise ConflictError(_("A built-in plugin cannot be replaced or removed."), field="name")
    if not _NAME.fullmatch(name):
        rule = _("A plugin's name has up to 214 letters, digits and . _ : @ / -, starting with a letter, digit or @.")
        raise InvalidInputError(rule, field="name")
    old = plugins.find(name)
    if old is None:
        labels.refuse_secret(name, field="name")
    earlier = (old.schema, *old.earlier_schemas) if old else ()
    schema = _as_stored(schema, earlier)
    earlier = tuple(other for other in earlier if not json_equal(other, schema))
    if old:
        package, row_ids = package or old.package, row_ids or old.row_ids
        if json_equal(old.schema, schema) and (package, row_ids) == (old.package, old.row_ids):
            return PluginCandidate(name, old, replaces=old)
    plugin = Plugin(name, schema, package=package, row_ids=row_ids, earlier_schemas=earlier, version=uuid.uuid4().hex)
    entries = loading.list_of_plugin(name) if old else []
    effects = [SchemaEffect(entry, replace(entry, plugin=plugin)) for entry in entries]
    return PluginCandidate(name, plugin, replaces=old, effects=effects)


def _as_stored(schema: Schema, earlier: Iterable[Schema]) -> Schema:
    """The schema without the defaults and examples of any field that it, or an earlier version, calls secret."""
    root = references.link(schema)
    FieldMarks.of(root, *map(references.link, earlier)).scrub()
    return references.unlink(root)


def _make_row(plugin: Plugin) -> ImportedPlugin:
    row = ImportedPlugin(name=plugin.name, version=plugin.version, imported_at=timezone.now())
    schemas = {"schema": plugin.schema, "former": plugin.earlier_schemas}
    row.seal(schemas | {"package": plugin.package, "rowIds": plugin.row_ids})
    return row
