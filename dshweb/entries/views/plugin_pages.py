"""The list of plugins, and importing and removing one."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dshweb.core.forms import clean_post, valid
from dshweb.core.views.access import PageRequest
from dshweb.dsh.sharing import ids_withdrawn_by
from dshweb.entries import loading, plugin_import, plugins
from dshweb.entries.forms import PluginImportForm, PluginRemovalForm, values_with_prefix


def index(request: PageRequest) -> HttpResponse:
    ids = loading.ids_by_plugin()
    rows = [(plugin, ids.get(name, [])) for name, plugin in plugins.list_plugins().items()]
    return render(request, "entries/plugins/index.html", {"rows": rows})


def import_plugins(request: PageRequest) -> HttpResponse:
    """The browser sends the file for the preview and again with the choice, so none is kept in between."""
    if request.method != "POST":
        return render(request, "entries/plugins/import.html")
    form = valid(PluginImportForm(request.POST, request.FILES))
    fields = form.cleaned_data
    file_name = fields["file"].name if fields["file"] else ""
    candidates = plugin_import.from_document(form.read_document(), fields["name"], file_name)
    if not fields["confirm"]:
        usable = [candidate for candidate in candidates if candidate.plugin]
        skipped = [candidate for candidate in candidates if not candidate.plugin]
        context = {"usable": usable, "skipped": skipped, "withdrawn": ids_withdrawn_by(usable)}
        return render(request, "entries/plugins/_preview.html", context)
    chosen = plugin_import.confirm_choice(candidates, fields["row"], values_with_prefix(form, "basis."))
    plugin_import.save(chosen, by=request.user)
    messages.success(request, ngettext("Imported %d plugin.", "Imported %d plugins.", len(chosen)) % len(chosen))
    if len(chosen) == 1 and not chosen[0].replaces:
        return redirect(f"{reverse('entry-new')}?{urlencode({'plugin': chosen[0].name})}")
    return redirect("plugins")


def remove(request: PageRequest) -> HttpResponse:
    name = clean_post(request, PluginRemovalForm)["name"]
    plugin_import.remove(name, by=request.user)
    messages.success(request, _("Removed %(name)s.") % {"name": name})
    return redirect("plugins")
