"""The overview: what needs action, then what is left, then what has been used."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from dshweb.dashboard import charts, checklist, filters, forecast, incidents, usage
from dshweb.dashboard.models import Webhook
from dshweb.entries import snapshots
from dshweb.entries.status import TeamStatus
from dshweb.errors import Invalid
from dshweb.pages.access import Request
from dshweb.team import budgets
from dshweb.team.permissions import Permission, may
from providers.contract import Operation

MOST_ALERTS = 5
MOST_TOKENS = 5


def home(request: Request) -> HttpResponse:
    context = _attention(request) | _usage(request) | _own(request) | {"outlooks": forecast.outlooks()}
    polling = "HX-Request" in request.headers
    return render(request, "usage/_live.html" if polling else "usage/overview.html", context | {"oob": polling})


def _attention(request: Request) -> dict[str, Any]:
    status = TeamStatus(snapshots.every(built_in_only=True))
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


def _usage(request: Request) -> dict[str, Any]:
    chosen = request.GET.get("range") or "24h"
    if chosen not in usage.RANGES:
        raise Invalid(_("The range must be one of %(ranges)s.") % {"ranges": ", ".join(usage.RANGES)})
    wanted = filters.read(request.GET, request.user)
    report = usage.report(usage.RANGES[chosen], wanted)
    return {
        "ranges": usage.RANGES,
        "range": chosen,
        "wanted": wanted,
        "report": report,
        "calls_chart": charts.calls(report),
        "latency_chart": charts.latency(report),
    }


def _own(request: Request) -> dict[str, Any]:
    if may(request.user, Permission.MANAGE_TEAM):
        return {}
    return {"used": budgets.used_by(request.user), "tokens": request.user.tokens.order_by("-pk")[:MOST_TOKENS]}
