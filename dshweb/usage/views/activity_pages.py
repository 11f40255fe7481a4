"""The ledger, its daily totals and the audit log. Each view's filters are its query string."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dshweb.core.errors import InvalidInputError
from dshweb.core.views.access import PageRequest
from dshweb.entries import plugins
from dshweb.entries.models import Entry, Revision
from dshweb.pools.models import Key
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage import activity, exports, filters, reports, rollups
from dshweb.usage.filters import ActivityFilter

KEYS_OFFERED = 100  # any other is chosen by following its link in a row
SUBJECTS = {
    "entry.": _("Entries"),
    "plugin.": _("Plugins"),
    "pool.": _("Pools"),
    "key.": _("Keys"),
    "member.": _("Members"),
    "token.": _("Tokens"),
    "machine.": _("Machines"),
    "setup.": _("Imports"),
    "origin.": _("Origins"),
    "webhook.": _("Webhooks"),
}


def calls(request: PageRequest) -> HttpResponse:
    def read(wanted: ActivityFilter) -> dict[str, Any]:
        return {"found": activity.calls(wanted), "keys": _keys(request.user, wanted)}

    offered = {"entries": _entries(), "outcomes": filters.IN_THE_LEDGER, "kept": rollups.ROWS_KEPT.days}
    return _show(request, "usage/calls.html", read, offered)


def days(request: PageRequest) -> HttpResponse:
    def read(wanted: ActivityFilter) -> dict[str, Any]:
        return {"page": Paginator(reports.daily_totals(wanted), activity.PAGE).get_page(request.GET.get("page"))}

    return _show(request, "usage/days.html", read, {"entries": _entries()})


def audit(request: PageRequest) -> HttpResponse:
    return _show(request, "usage/audit.html", lambda wanted: {"found": activity.events(wanted)}, {"subjects": SUBJECTS})


def calls_csv(request: PageRequest) -> StreamingHttpResponse:
    return exports.attempts_csv(filters.read(request.GET, request.user), request.user)


def days_csv(request: PageRequest) -> StreamingHttpResponse:
    return exports.days_csv(filters.read(request.GET, request.user))


def audit_csv(request: PageRequest) -> StreamingHttpResponse:
    return exports.events_csv(filters.read(request.GET, request.user))


def _show(
    request: PageRequest, template: str, read: Callable[[ActivityFilter], dict[str, Any]], offered: dict[str, Any]
) -> HttpResponse:
    """A filter that cannot be read is shown again as it was typed, with the reason."""
    context = offered | {
        "members": dict(Member.objects.order_by("name").values_list("name", "name")),
        "filtered": any(value for name, value in request.GET.items() if name not in ("before", "page")),
    }
    try:
        return render(request, template, context | read(filters.read(request.GET, request.user)))
    except InvalidInputError as error:
        return render(request, template, context | {"problem": error.message}, status=error.status)


def _entries() -> dict[str, str]:
    """Deleted ones too, which still have a history."""
    searching = [name for name, plugin in plugins.built_in().items() if plugin.vendor]
    found = Entry.objects.filter(pk__in=Revision.objects.filter(plugin__in=searching).values("entry"))
    return dict(found.order_by("row_id").values_list("row_id", "row_id"))


def _keys(viewer: Member, wanted: ActivityFilter) -> dict[str, str]:
    if not may(viewer, Permission.EDIT_CONFIG):
        return {}
    first = Key.objects.order_by("pool", "position").values("pk")[:KEYS_OFFERED]
    keys = Key.objects.filter(pk__in=first) | Key.objects.filter(pk=wanted.key or 0)
    rows = keys.order_by("pool", "position").values_list("pk", "label", "mask")
    return {str(pk): f"{label} {mask}".strip() for pk, label, mask in rows}
