"""Usage, forecasts, calls and the audit log."""

from typing import Literal

from django.http import StreamingHttpResponse
from ninja import Query, Router, Schema
from pydantic import Field

from dshweb.core.api import SEE, TEAM, ApiRequest
from dshweb.usage import activity, exports, filters, forecasts, reports
from dshweb.usage.filters import ActivityFilter
from providers.replies import Json

router = Router()


class Who(Schema):
    member: str = Field("", description="A name. Anyone but an admin sees only their own.")

    def read(self, request: ApiRequest) -> ActivityFilter:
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


@router.get("/usage", auth=SEE)
def get_usage(request: ApiRequest, query: Query[UsageQuery]) -> Json:
    report = reports.summarize(reports.RANGES[query.range], query.read(request))
    return exports.figures(report.total) | {
        "p95Milliseconds": report.total.slow_latency,
        "series": [{"start": start, **exports.figures(each)} for start, each in report.series],
        "entries": [{"entry": name, **exports.figures(each)} for name, each in report.entries],
        "members": [{"member": name, **exports.figures(each)} for name, each in report.members],
    }


@router.get("/usage/days", auth=SEE)
def list_daily_totals(request: ApiRequest, query: Query[DaysQuery]) -> list[Json]:
    return exports.days(query.read(request))


@router.get("/forecasts", auth=SEE)
def list_forecasts(request: ApiRequest) -> list[Json]:
    return [
        {
            "pool": forecast.pool.name,
            "kind": forecast.gauge.kind,
            "remaining": forecast.gauge.remaining,
            "stale": forecast.gauge.stale,
            "perDay": round(forecast.per_day, 4),
            "early": forecast.early,
            "daysLeft": None if forecast.days_left is None else round(forecast.days_left, 2),
            "runsOutAt": forecast.runs_out_at,
            "resetsAt": forecast.gauge.resets_at,
            "counted": round(forecast.ours.amount, 6),
            "countedCalls": forecast.ours.calls,
            "priced": forecast.pool.vendor.meter.priced,
            "reported": forecast.theirs,
            "elsewhere": forecast.elsewhere,
        }
        for forecast in forecasts.pool_forecasts()
    ]


@router.get("/calls", auth=SEE)
def list_calls(request: ApiRequest, query: Query[CallsQuery]) -> Json:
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
def export_calls(request: ApiRequest, query: Query[CallsQuery]) -> StreamingHttpResponse:
    """Every matching attempt, whatever `before` and `limit` say."""
    return exports.attempts_csv(query.read(request), request.auth)


@router.get("/audit", auth=TEAM)
def list_audit_events(request: ApiRequest, query: Query[AuditQuery]) -> Json:
    page = activity.events(query.read(request), query.limit)
    return {"events": [exports.event(row) for row in page.items], "older": page.older}


@router.get("/audit.csv", auth=TEAM)
def export_audit_events(request: ApiRequest, query: Query[AuditQuery]) -> StreamingHttpResponse:
    """Every matching event, whatever `before` and `limit` say."""
    return exports.events_csv(query.read(request))
