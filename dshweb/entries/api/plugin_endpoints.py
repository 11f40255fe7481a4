"""Operations on plugins and their schemas."""

from dataclasses import asdict
from typing import Annotated, Any, Self

from django.utils.translation import gettext as _
from ninja import Status
from ninja.params.functions import Query as QueryParameter
from pydantic import Field

from dshweb.core.api import EDIT, SERVER, ApiRequest, ApiRouter, NullIfEmpty, RequestBody, ResponseBody
from dshweb.core.errors import InvalidInputError
from dshweb.dsh.sharing import ids_withdrawn_by
from dshweb.entries import plugin_import, plugins
from dshweb.entries.plugin_import import PluginCandidate
from dshweb.entries.plugins import Plugin
from dshweb.schemaforms import schema_files
from dshweb.schemaforms.documents import ConfigPath, by_name

router = ApiRouter()

_ANY_OBJECT_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}

DryRun = Annotated[bool, QueryParameter(alias="dryRun")]


class NewPlugin(RequestBody):
    name: str
    document: dict[str, Any] = Field(alias="schema")


class PluginResponse(ResponseBody):
    name: str
    vendor: str | None = Field(description="Null for a plugin whose entries only hold settings")
    built_in: bool
    package: NullIfEmpty = Field(description="Its npm package, if that is known")
    document: dict[str, Any] = Field(alias="schema", description="The JSON Schema of its settings")

    @classmethod
    def of(cls, plugin: Plugin, **fields: Any) -> Self:
        vendor = plugin.vendor.id if plugin.vendor else None
        return cls.from_object(plugin, vendor=vendor, built_in=not plugin.is_imported, **fields)


class InvalidEntryResponse(ResponseBody):
    id: str
    fields: dict[str, str] = Field(description="The problem with each field, by its dotted path")


class ChangedDefaultResponse(ResponseBody):
    plugin: str
    path: ConfigPath
    before: list[Any] = Field(description="No default, one, or one for each branch of a union that has its own")
    after: list[Any]


class SchemaEffectsResponse(ResponseBody):
    invalid_entries: list[InvalidEntryResponse] = Field(description="The entries that do not fit their new schema")
    withdrawn_entries: list[str] = Field(description="The ids of the entries that `dshweb sync` no longer brings")
    changed_defaults: list[ChangedDefaultResponse]

    @staticmethod
    def fields_for(candidates: list[PluginCandidate]) -> dict[str, Any]:
        entries = [effect.after for candidate in candidates for effect in candidate.effects]
        return {
            "invalid_entries": [{"id": each.id, "fields": by_name(each.problems)} for each in entries if each.problems],
            "withdrawn_entries": ids_withdrawn_by(candidates),
            "changed_defaults": [
                {"plugin": each.name, **asdict(change)} for each in candidates for change in each.changed_defaults
            ],
        }


class AddedPluginResponse(SchemaEffectsResponse, PluginResponse):
    pass


class SkippedRowResponse(ResponseBody):
    id: str
    reason: str


class DumpImportResponse(SchemaEffectsResponse):
    imported: list[str] = Field(description="The plugins' names")
    skipped: list[SkippedRowResponse]


@router.get("/plugins", auth=EDIT)
def list_plugins(request: ApiRequest) -> list[PluginResponse]:
    return [PluginResponse.of(plugin) for plugin in plugins.list_plugins().values()]


@router.post("/plugins", auth=SERVER, response={200: AddedPluginResponse, 201: AddedPluginResponse})
def add_plugin(request: ApiRequest, body: NewPlugin, dry_run: DryRun = False) -> Status[AddedPluginResponse]:
    """Add a plugin, or replace an imported one's schema. The answer says what that does to its entries and defaults."""
    candidate = plugin_import.from_schema(body.name, schema_files.parse_json(request.body)["schema"])
    if not dry_run:
        plugin_import.save([candidate], by=request.auth)
    assert candidate.plugin
    response = AddedPluginResponse.of(candidate.plugin, **SchemaEffectsResponse.fields_for([candidate]))
    return Status(200 if candidate.replaces or dry_run else 201, response)


@router.post("/plugins/import", auth=SERVER, openapi_extra=_ANY_OBJECT_BODY)
def import_dump(request: ApiRequest, rows: str = "", dry_run: DryRun = False) -> DumpImportResponse:
    """The body is the output of `dsh --dump-config-schema`. `rows` limits it to some ids, comma-separated."""
    dump = schema_files.parse_json(request.body)
    if not schema_files.is_dump(dump):
        problem = _("This is not the output of dsh --dump-config-schema. One schema goes to /api/v1/plugins.")
        raise InvalidInputError(problem)
    candidates = plugin_import.from_dump(dump)
    if row_ids := {row.strip() for row in rows.split(",")} - {""}:
        candidates = plugin_import.select_by_name(candidates, row_ids)
    if not dry_run:
        plugin_import.save(candidates, by=request.auth)
    return DumpImportResponse(
        imported=[row.name for row in candidates if row.plugin],
        skipped=[SkippedRowResponse(id=row.name, reason=row.reason) for row in candidates if not row.plugin],
        **SchemaEffectsResponse.fields_for(candidates),
    )


@router.delete("/plugins/{path:name}", auth=SERVER, response={204: None})
def remove_plugin(request: ApiRequest, name: str) -> None:
    plugin_import.remove(name, by=request.auth)
