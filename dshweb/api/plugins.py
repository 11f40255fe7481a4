"""Plugins and their schemas."""

from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext as _
from ninja import Query, Router, Status
from pydantic import Field

from dshweb.api.common import EDIT, SERVER, Body, Request
from dshweb.entries import importing, plugins
from dshweb.entries.importing import Candidate
from dshweb.entries.plugins import Plugin
from dshweb.errors import Invalid
from dshweb.machines.withdrawals import withdrawn_by
from dshweb.schema import files
from dshweb.schema.documents import dotted
from providers.wire import Json

router = Router()

_ANY_OBJECT = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


class NewPlugin(Body):
    name: str
    document: dict[str, Any] = Field(alias="schema")


@router.get("/plugins", auth=EDIT)
def list_plugins(request: Request) -> list[Json]:
    return [_shown(plugin) for plugin in plugins.every().values()]


@router.post("/plugins", auth=SERVER, response={200: Json, 201: Json})
def add_plugin(request: Request, body: NewPlugin, dry_run: bool = Query(False, alias="dryRun")) -> Status[Json]:  # type: ignore[type-arg]
    """Add a plugin, or replace an imported one's schema. The answer says what that does to its entries and defaults."""
    candidate = importing.from_schema(body.name, files.parse(request.body)["schema"])
    if not dry_run:
        importing.save([candidate], by=request.auth)
    assert candidate.plugin
    answer = _shown(candidate.plugin) | _consequences([candidate])
    return Status(200 if candidate.replaces or dry_run else 201, answer)


@router.post("/plugins/import", auth=SERVER, openapi_extra=_ANY_OBJECT)
def import_dump(request: Request, rows: str = "", dry_run: bool = Query(False, alias="dryRun")) -> Json:  # type: ignore[type-arg]
    """The body is the output of `dsh --dump-config-schema`. `rows` limits it to some ids, comma-separated."""
    dump = files.parse(request.body)
    if not files.is_dump(dump):
        raise Invalid(_("This is not the output of dsh --dump-config-schema. One schema goes to /api/v1/plugins."))
    candidates = importing.from_dump(dump)
    if wanted := {row.strip() for row in rows.split(",")} - {""}:
        candidates = importing.chosen(candidates, wanted)
    if not dry_run:
        importing.save(candidates, by=request.auth)
    return {
        "imported": [one.name for one in candidates if one.plugin],
        "skipped": [{"id": one.name, "reason": one.reason} for one in candidates if not one.plugin],
        **_consequences(candidates),
    }


@router.delete("/plugins/{path:name}", auth=SERVER, response={204: None})
def remove_plugin(request: Request, name: str) -> Status[None]:
    importing.remove(name, by=request.auth)
    return Status(204, None)


def _shown(plugin: Plugin) -> Json:
    return {
        "name": plugin.name,
        "vendor": plugin.vendor and plugin.vendor.id,
        "builtIn": plugin.name in plugins.built_in(),
        "package": plugin.package or None,
        "schema": plugin.schema,
    }


def _consequences(candidates: list[Candidate]) -> Json:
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
