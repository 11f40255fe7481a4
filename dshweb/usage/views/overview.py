"""The overview: what needs action, then what is left, then what has been used."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from dshweb.alerts import incidents
from dshweb.alerts.models import Webhook
from dshweb.core.errors import InvalidInputError
from dshweb.core.views.access import PageRequest
from dshweb.entries import loading
from dshweb.team import budgets
from dshweb.team.permissions import Permission, may
from dshweb.usage import charts, checklist, forecasts, observations, reports
from dshweb.usage.forms import read_filters
from providers.contract import Operation

MOST_ALERTS = 5
MOST_TOKENS = 5


def show_overview(request: PageRequest) -> HttpResponse:
    context = _attention_context(request) | _usage_context(request)
    context |= {"forecasts": forecasts.pool_forecasts(), "oob": request.htmx}
    if not may(request.user, Permission.MANAGE_TEAM):
        context["used"] = budgets.credits_used_by(request.user)
        context["tokens"] = request.user.tokens.order_by("-pk")[:MOST_TOKENS]
    return render(request, "usage/_live.html" if request.htmx else "usage/overview.html", context)


def _attention_context(request: PageRequest) -> dict[str, Any]:
    status = observations.team_status(loading.list_entries(built_in_only=True))
    steps, alerts = checklist.steps(status, request.user), incidents.as_of_now(request.user, status)
    alerted = {operation for alert in alerts for operation in alert.facts.get("operations", [])}
    return {
        "steps": steps,
        "next_step": next((step for step in steps if not step.done), None),
        "searches_work": status.service(Operation.SEARCH).entry is not None,
        "services": [service for service in status.services() if service.operation not in alerted],
        "alerts": alerts[:MOST_ALERTS],
        "more_alerts": len(alerts[MOST_ALERTS:]),
        "failing_webhooks": Webhook.objects.exclude(error="") if may(request.user, Permission.MANAGE_SERVER) else [],
    }


def _usage_context(request: PageRequest) -> dict[str, Any]:
    chosen = request.GET.get("range") or "24h"
    if chosen not in reports.RANGES:
        raise InvalidInputError(_("The range must be one of %(ranges)s.") % {"ranges": ", ".join(reports.RANGES)})
    filters = read_filters(request.GET, request.user)
    report = reports.summarize(reports.RANGES[chosen], filters)
    return {
        "ranges": reports.RANGES,
        "range": chosen,
        "filters": filters,
        "report": report,
        "calls_chart": charts.calls(report),
        "latency_chart": charts.latency(report),
    }
