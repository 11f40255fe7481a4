"""Plugins and their schemas."""

from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext as _
from ninja import Query, Router, Status
from pydantic import Field

from dshweb.core.api import EDIT, SERVER, ApiRequest, RequestBody
from dshweb.core.errors import InvalidInputError
from dshweb.dsh.sharing import withdrawn_by
from dshweb.entries import plugin_import, plugins
from dshweb.entries.plugin_import import PluginCandidate
from dshweb.entries.plugins import Plugin
from dshweb.schemaforms import schema_files
from dshweb.schemaforms.documents import dotted
from providers.replies import Json

router = Router()

_ANY_OBJECT = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


class NewPlugin(RequestBody):
    name: str
    document: dict[str, Any] = Field(alias="schema")


@router.get("/plugins", auth=EDIT)
def list_plugins(request: ApiRequest) -> list[Json]:
    return [_shown(plugin) for plugin in plugins.list_plugins().values()]


@router.post("/plugins", auth=SERVER, response={200: Json, 201: Json})
def add_plugin(request: ApiRequest, body: NewPlugin, dry_run: bool = Query(False, alias="dryRun")) -> Status[Json]:  # type: ignore[type-arg]
    """Add a plugin, or replace an imported one's schema. The answer says what that does to its entries and defaults."""
    candidate = plugin_import.from_schema(body.name, schema_files.parse_json(request.body)["schema"])
    if not dry_run:
        plugin_import.save([candidate], by=request.auth)
    assert candidate.plugin
    answer = _shown(candidate.plugin) | _consequences([candidate])
    return Status(200 if candidate.replaces or dry_run else 201, answer)


@router.post("/plugins/import", auth=SERVER, openapi_extra=_ANY_OBJECT)
def import_dump(request: ApiRequest, rows: str = "", dry_run: bool = Query(False, alias="dryRun")) -> Json:  # type: ignore[type-arg]
    """The body is the output of `dsh --dump-config-schema`. `rows` limits it to some ids, comma-separated."""
    dump = schema_files.parse_json(request.body)
    if not schema_files.is_dump(dump):
        raise InvalidInputError(
            _("This is not the output of dsh --dump-config-schema. One schema goes to /api/v1/plugins.")
        )
    candidates = plugin_import.from_dump(dump)
    if wanted := {row.strip() for row in rows.split(",")} - {""}:
        candidates = plugin_import.chosen(candidates, wanted)
    if not dry_run:
        plugin_import.save(candidates, by=request.auth)
    return {
        "imported": [one.name for one in candidates if one.plugin],
        "skipped": [{"id": one.name, "reason": one.reason} for one in candidates if not one.plugin],
        **_consequences(candidates),
    }


@router.delete("/plugins/{path:name}", auth=SERVER, response={204: None})
def remove_plugin(request: ApiRequest, name: str) -> Status[None]:
    plugin_import.remove(name, by=request.auth)
    return Status(204, None)


def _shown(plugin: Plugin) -> Json:
    return {
        "name": plugin.name,
        "vendor": plugin.vendor and plugin.vendor.id,
        "builtIn": plugin.name in plugins.built_in(),
        "package": plugin.package or None,
        "schema": plugin.schema,
    }


def _consequences(candidates: list[PluginCandidate]) -> Json:
    entries = [effect.after for candidate in candidates for effect in candidate.effects]
    return {
        "invalidEntries": [
            {"id": entry.id, "fields": {dotted(path): problem for path, problem in entry.problems.items()}}
            for entry in entries
            if entry.problems
        ],
        "withdrawnEntries": withdrawn_by(candidates),
        "changedDefaults": [
            {"plugin": candidate.name, **asdict(change)}
            for candidate in candidates
            for change in candidate.changed_defaults
        ],
    }
