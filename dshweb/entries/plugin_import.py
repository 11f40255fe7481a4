"""Adding plugins from a schema or a dump, replacing their schemas, and removing them.

All the checking comes before the write lock is taken. No entry is ever written: its values stay as they are.
"""

import re
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import ConflictError, InvalidInputError, NotFoundError
from dshweb.entries import plugins, snapshots
from dshweb.entries.models import ImportedPlugin
from dshweb.entries.plugins import Plugin
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import references, schema_files
from dshweb.schemaforms.changed_defaults import ChangedDefault, changed_defaults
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
    package: str = ""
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
        return changed_defaults(self.replaces.shape, self.plugin.shape, self.plugin.marks)


def from_schema(name: str, document: Any) -> PluginCandidate:
    return _candidate(name, schema_files.one_schema(document), "", ())


def from_unnamed_schema(stem: str, document: Any) -> PluginCandidate:
    """Under the name `stem`, numbered if need be to keep clear of other plugins.

    The name of a plugin that has this very schema, or its title, is not avoided: that is taken for the same plugin.
    """
    schema, existing = schema_files.one_schema(document), plugins.list_plugins()
    title, stored = schema.get("title"), _as_stored(schema, ())

    def is_usable(name: str) -> bool:
        if (other := existing.get(name)) is None:
            return True
        is_same_plugin = json_equal(other.schema, stored) or (bool(title) and title == other.schema.get("title"))
        return is_same_plugin and name not in plugins.built_in()

    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return _candidate(next(filter(is_usable, names)), schema, "", ())


def from_dump(dump: Schema) -> list[PluginCandidate]:
    found: list[PluginCandidate] = []
    taken = set()
    for row in schema_files.dump_rows(dump):
        try:
            if row.schema is None:
                raise InvalidInputError(row.reason)
            if row.id in taken:
                raise InvalidInputError(_("An earlier row has the same id."))
            found.append(_candidate(row.id, row.schema, row.package, (row.id,)))
            taken.add(row.id)
        except (InvalidInputError, ConflictError) as refusal:
            found.append(PluginCandidate(row.id, row.package, reason=refusal.message))
    return found


def chosen(candidates: list[PluginCandidate], names: Collection[str]) -> list[PluginCandidate]:
    if unknown := set(names) - {one.name for one in candidates}:
        raise InvalidInputError(_("The file has no such rows: %(ids)s.") % {"ids": ", ".join(sorted(unknown))})
    return [one for one in candidates if one.name in names]


def save(candidates: Iterable[PluginCandidate], *, by: Member | None) -> None:
    """All of them or none."""
    rows = [(one, _sealed(one.plugin)) for one in candidates if one.plugin and not one.unchanged]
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
        if users := snapshots.current_revisions().filter(plugin=name).values_list("entry__row_id", flat=True):
            raise ConflictError(_("Delete its entries first: %(ids)s.") % {"ids": ", ".join(users)})
        ImportedPlugin.objects.filter(name=name).delete()
        audit.record(by, "plugin.remove", name)


def _candidate(name: str, schema: Schema, package: str, row_ids: tuple[str, ...]) -> PluginCandidate:
    if name in plugins.built_in():
        raise ConflictError(problem := _("A built-in plugin cannot be replaced or removed."), {"name": problem})
    if not _NAME.fullmatch(name):
        problem = _(
            "A plugin's name has up to 214 letters, digits and . _ : @ / -, starting with a letter, digit or @."
        )
        raise InvalidInputError(problem, {"name": problem})
    old = plugins.find(name)
    if old is None:
        labels.refuse_secret(name, field="name")
    former = (old.schema, *old.former) if old else ()
    schema = _as_stored(schema, former)
    former = tuple(one for one in former if not json_equal(one, schema))
    if old:
        package, row_ids = package or old.package, row_ids or old.row_ids
        if json_equal(old.schema, schema) and (package, row_ids) == (old.package, old.row_ids):
            return PluginCandidate(name, package, old, replaces=old)
    plugin = Plugin(name, schema, package=package, row_ids=row_ids, former=former, version=uuid.uuid4().hex)
    effects = [SchemaEffect(entry, replace(entry, plugin=plugin)) for entry in snapshots.of_plugin(name)] if old else []
    return PluginCandidate(name, package, plugin, replaces=old, effects=effects)


def _as_stored(schema: Schema, former: Iterable[Schema]) -> Schema:
    """Without the defaults and examples of whatever it, or an earlier version, calls secret."""
    root = references.link(schema)
    FieldMarks.of(root, *map(references.link, former)).scrub()
    return references.unlink(root)


def _sealed(plugin: Plugin) -> ImportedPlugin:
    row = ImportedPlugin(name=plugin.name, version=plugin.version, imported_at=timezone.now())
    row.seal({"schema": plugin.schema, "former": plugin.former, "package": plugin.package, "rowIds": plugin.row_ids})
    return row
