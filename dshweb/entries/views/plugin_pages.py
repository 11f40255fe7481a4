"""The list of plugins, and importing and removing one."""

import re
from pathlib import PurePath
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dshweb.core.errors import ConflictError, InvalidInputError
from dshweb.core.views.access import PageRequest
from dshweb.dsh.sharing import withdrawn_by
from dshweb.entries import plugin_import, plugins, snapshots
from dshweb.entries.plugin_import import PluginCandidate
from dshweb.schemaforms import schema_files


def index(request: PageRequest) -> HttpResponse:
    used: dict[str, list[str]] = {}
    for name, row_id in snapshots.current_revisions().values_list("plugin", "entry__row_id"):
        used.setdefault(name, []).append(row_id)
    rows = [(plugin, used.get(name, [])) for name, plugin in plugins.list_plugins().items()]
    return render(request, "entries/plugins/index.html", {"rows": rows})


def bring_in(request: PageRequest) -> HttpResponse:
    """The browser sends the file for the preview and again with the choice, so none is kept in between."""
    if request.method != "POST":
        return render(request, "entries/plugins/import.html")
    candidates = _candidates(request)
    if "confirm" not in request.POST:
        usable = [one for one in candidates if one.plugin]
        skipped = [one for one in candidates if not one.plugin]
        context = {"usable": usable, "skipped": skipped, "withdrawn": withdrawn_by(usable)}
        return render(request, "entries/plugins/_preview.html", context)
    chosen = [one for one in plugin_import.chosen(candidates, request.POST.getlist("row")) if one.plugin]
    if not chosen:
        raise InvalidInputError(_("Choose at least one plugin."))
    for one in chosen:
        if request.POST.get(f"basis.{one.name}", one.basis) != one.basis and not one.unchanged:
            raise ConflictError(_("%(name)s has changed since this preview. Look at it again.") % {"name": one.name})
    plugin_import.save(chosen, by=request.user)
    messages.success(request, ngettext("Imported %d plugin.", "Imported %d plugins.", len(chosen)) % len(chosen))
    if len(chosen) == 1 and not chosen[0].replaces:
        return redirect(f"{reverse('entry-new')}?{urlencode({'plugin': chosen[0].name})}")
    return redirect("plugins")


def remove(request: PageRequest) -> HttpResponse:
    plugin_import.remove(name := request.POST.get("name", ""), by=request.user)
    messages.success(request, _("Removed %(name)s.") % {"name": name})
    return redirect("plugins")


def _candidates(request: PageRequest) -> list[PluginCandidate]:
    upload, text = request.FILES.get("file"), request.POST.get("text", "").strip()
    if bool(upload) == bool(text):
        raise InvalidInputError(_("Either choose a file or paste its text."))
    document = schema_files.parse_json(upload.read() if upload else text)
    if schema_files.is_dump(document):
        return plugin_import.from_dump(document)
    if name := request.POST.get("name", "").strip():
        return [plugin_import.from_schema(name, document)]
    return [plugin_import.from_unnamed_schema(_name_for(document, str(upload.name) if upload else ""), document)]


def _name_for(document: Any, file_name: str) -> str:
    title = document.get("title", "") if isinstance(document, dict) else ""
    hints = PurePath(file_name).stem.removesuffix("schema"), str(title), "plugin"
    return next(filter(None, (re.sub(r"[^a-z0-9_.]+", "-", hint.lower()).strip("-_.")[:64] for hint in hints)))
