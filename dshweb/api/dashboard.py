"""Usage, forecasts, activity, alerts and webhooks."""

from typing import Literal

from django.http import StreamingHttpResponse
from ninja import Query, Router, Schema, Status
from pydantic import Field

from dshweb.api.common import SEE, SERVER, TEAM, Body, Request
from dshweb.dashboard import activity, delivery, entry_states, exports, filters, forecast, incidents, usage, webhooks
from dshweb.dashboard.filters import Filter
from dshweb.dashboard.models import Webhook
from dshweb.entries import snapshots
from dshweb.entries.status import Service, TeamStatus
from dshweb.search.bridge import on_engine
from providers.wire import Json

router = Router()

MOST_RESOLVED = 200


class Who(Schema):
    member: str = Field("", description="A name. Anyone but an admin sees only their own.")

    def read(self, request: Request) -> Filter:
        return filters.read(self.model_dump(), request.auth)


class Times(Who):
    since: str = Field("", description="An ISO 8601 date or time, in UTC unless it has an offset.")
    until: str = Field("", description="The same; not included.")


class Paging(Times):
    before: int | None = Field(None, description="The `older` of the previous answer.")
    limit: int = Field(activity.PAGE, ge=1, le=500)


class UsageQuery(Who):
    entry: str = ""
    range: Literal["24h", "7d", "30d"] = "24h"


class DaysQuery(Times):
    entry: str = ""


class CallsQuery(Paging):
    entry: str = ""
    key: int | None = Field(None, description="A key's id.")
    outcome: str = Field("", description="`ok`, `failed`, `pending`, or the cause of any one attempt's failure.")


class AuditQuery(Paging):
    action: str = Field("", description="An action, or the start of one, such as `key.`")
    target: str = Field("", description="Text in the target.")


class NewWebhook(Body):
    name: str
    format: Literal["json", "slack", "feishu", "dingtalk"]
    url: str
    secret: str = ""
    language: str = "en"


@router.get("/status", auth=SEE)
def get_status(request: Request) -> Json:
    """Who would serve the next search and the next fetch, or why nobody would, and each entry's state."""
    status = TeamStatus(snapshots.every())
    states = entry_states.of_entries(list(status.entries.values()), status)
    return {
        **{service.operation: _service(service) for service in status.services()},
        "entries": [{"id": one.entry.id, "state": one.state, "reason": one.reason or None} for one in states],
    }


@router.get("/usage", auth=SEE)
def get_usage(request: Request, query: Query[UsageQuery]) -> Json:
    report = usage.report(usage.RANGES[query.range], query.read(request))
    return exports.figures(report.total) | {
        "p95Milliseconds": report.total.slow_latency,
        "series": [{"start": start, **exports.figures(each)} for start, each in report.series],
        "entries": [{"entry": name, **exports.figures(each)} for name, each in report.entries],
        "members": [{"member": name, **exports.figures(each)} for name, each in report.members],
    }


@router.get("/usage/days", auth=SEE)
def list_daily_totals(request: Request, query: Query[DaysQuery]) -> list[Json]:
    return exports.days(query.read(request))


@router.get("/forecasts", auth=SEE)
def list_forecasts(request: Request) -> list[Json]:
    return [
        {
            "pool": outlook.pool.name,
            "kind": outlook.gauge.kind,
            "remaining": outlook.gauge.remaining,
            "stale": outlook.gauge.stale,
            "perDay": round(outlook.per_day, 4),
            "early": outlook.early,
            "daysLeft": None if outlook.days_left is None else round(outlook.days_left, 2),
            "runsOutAt": outlook.runs_out_at,
            "resetsAt": outlook.gauge.resets_at,
            "counted": round(outlook.ours.amount, 6),
            "countedCalls": outlook.ours.calls,
            "priced": outlook.pool.vendor.meter.priced,
            "reported": outlook.theirs,
            "elsewhere": outlook.elsewhere,
        }
        for outlook in forecast.outlooks()
    ]


@router.get("/calls", auth=SEE)
def list_calls(request: Request, query: Query[CallsQuery]) -> Json:
    page = activity.calls(query.read(request), query.limit)
    calls = [
        {
            "id": call.first.call_id,
            "outcome": call.last.outcome,
            "credits": call.credits,
            "attempts": [exports.attempt(row, request.auth) for row in call.attempts],
        }
        for call in page.items
    ]
    return {"calls": calls, "older": page.older}


@router.get("/calls.csv", auth=SEE)
def export_calls(request: Request, query: Query[CallsQuery]) -> StreamingHttpResponse:
    """Every matching attempt, whatever `before` and `limit` say."""
    return exports.attempts_csv(query.read(request), request.auth)


@router.get("/audit", auth=TEAM)
def list_audit_events(request: Request, query: Query[AuditQuery]) -> Json:
    page = activity.events(query.read(request), query.limit)
    return {"events": [exports.event(row) for row in page.items], "older": page.older}


@router.get("/audit.csv", auth=TEAM)
def export_audit_events(request: Request, query: Query[AuditQuery]) -> StreamingHttpResponse:
    """Every matching event, whatever `before` and `limit` say."""
    return exports.events_csv(query.read(request))


@router.get("/alerts", auth=SEE)
def list_alerts(request: Request, state: Literal["open", "resolved"] = "open") -> list[Json]:
    """Those that are open, or the 200 last resolved."""
    if state == "open":
        return [delivery.record(incident) for incident in incidents.open_for(request.auth)]
    return [delivery.record(incident) for incident in incidents.closed_for(request.auth)[:MOST_RESOLVED]]


@router.get("/webhooks", auth=SERVER)
def list_webhooks(request: Request) -> list[Json]:
    return [_webhook(webhook) for webhook in webhooks.every()]


@router.post("/webhooks", auth=SERVER, response={201: Json})
def add_webhook(request: Request, body: NewWebhook) -> Status[Json]:
    """The URL and the secret are never given back."""
    return Status(201, _webhook(webhooks.add(**body.model_dump(), by=request.auth)))


@router.post("/webhooks/{int:webhook_id}/test", auth=SERVER)
def test_webhook(request: Request, webhook_id: int) -> Json:
    error = on_engine(request, delivery.send_test, webhooks.get(webhook_id))
    return {"ok": not error, "message": error or None}


@router.delete("/webhooks/{int:webhook_id}", auth=SERVER, response={204: None})
def delete_webhook(request: Request, webhook_id: int) -> Status[None]:
    webhooks.delete(webhook_id, by=request.auth)
    return Status(204, None)


def _service(service: Service) -> Json:
    if service.failure:
        return {"entry": None, "cause": service.failure.cause, "reason": service.failure.explanation}
    return {"entry": service.entry and service.entry.id, "cause": None, "reason": None}


def _webhook(webhook: Webhook) -> Json:
    about = {"id": webhook.pk, "name": webhook.name, "format": webhook.format, "language": webhook.language}
    return about | {"signed": webhook.signed, "triedAt": webhook.tried_at, "error": webhook.error or None}
