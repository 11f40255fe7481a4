"""The ledger, its daily totals and the audit log. Each view's filters are its query string."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dshweb.core.causes import Cause
from dshweb.core.errors import InvalidInputError
from dshweb.core.views.access import PageRequest
from dshweb.entries import plugins
from dshweb.entries.models import Entry, Revision
from dshweb.pools.models import Key
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage import activity, reports, rollups
from dshweb.usage.activity import ActivityFilter
from dshweb.usage.forms import OUTCOMES, read_filters
from dshweb.usage.views import csv_exports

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


def list_calls(request: PageRequest) -> HttpResponse:
    def read(filters: ActivityFilter) -> dict[str, Any]:
        return {"found": activity.list_calls(filters), "keys": _key_choices(request.user, filters)}

    # A call without a good token has no member, and one without a database has nowhere to be written.
    # `FAILING` is said only of an entry.
    never_written = Cause.BAD_TOKEN, Cause.DATABASE, Cause.FAILING
    outcomes = {name: label for name, label in OUTCOMES.items() if name not in never_written}
    context = {"entries": _entry_choices(), "outcomes": outcomes, "kept": rollups.ROWS_KEPT.days}
    return _render_filtered(request, "usage/calls.html", context, read)


def list_days(request: PageRequest) -> HttpResponse:
    def read(filters: ActivityFilter) -> dict[str, Any]:
        return {"page": Paginator(reports.daily_totals(filters), activity.PAGE_SIZE).get_page(request.GET.get("page"))}

    return _render_filtered(request, "usage/days.html", {"entries": _entry_choices()}, read)


def list_events(request: PageRequest) -> HttpResponse:
    def read(filters: ActivityFilter) -> dict[str, Any]:
        return {"found": activity.list_events(filters)}

    return _render_filtered(request, "usage/audit.html", {"subjects": SUBJECTS}, read)


def export_calls(request: PageRequest) -> StreamingHttpResponse:
    return csv_exports.export_attempts(read_filters(request.GET, request.user), request.user)


def export_days(request: PageRequest) -> StreamingHttpResponse:
    return csv_exports.export_days(read_filters(request.GET, request.user))


def export_events(request: PageRequest) -> StreamingHttpResponse:
    return csv_exports.export_events(read_filters(request.GET, request.user))


def _render_filtered(
    request: PageRequest, template: str, context: dict[str, Any], read: Callable[[ActivityFilter], dict[str, Any]]
) -> HttpResponse:
    """A filter that cannot be read is shown again as it was typed, with the reason."""
    context["members"] = dict(Member.objects.order_by("name").values_list("name", "name"))
    context["filtered"] = any(value for name, value in request.GET.items() if name not in ("before", "page"))
    try:
        return render(request, template, context | read(read_filters(request.GET, request.user)))
    except InvalidInputError as error:
        return render(request, template, context | {"problem": error.message}, status=error.status)


def _entry_choices() -> dict[str, str]:
    """Deleted entries are offered too, since they still have a history."""
    searching = [name for name, plugin in plugins.built_in().items() if plugin.vendor]
    found = Entry.objects.filter(pk__in=Revision.objects.filter(plugin__in=searching).values("entry"))
    return dict(found.order_by("row_id").values_list("row_id", "row_id"))


def _key_choices(viewer: Member, filters: ActivityFilter) -> dict[str, str]:
    if not may(viewer, Permission.EDIT_CONFIG):
        return {}
    first = Key.objects.order_by("pool", "position").values("pk")[:KEYS_OFFERED]
    keys = Key.objects.filter(pk__in=first) | Key.objects.filter(pk=filters.key or 0)
    rows = keys.order_by("pool", "position").values_list("pk", "label", "mask")
    return {str(pk): f"{label} {mask}".strip() for pk, label, mask in rows}
