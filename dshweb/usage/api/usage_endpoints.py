"""Usage, forecasts, calls and the audit log."""

from typing import Literal

from django.http import StreamingHttpResponse
from ninja import Query, Schema
from pydantic import Field

from dshweb.core.api import SEE, TEAM, ApiRequest, ApiRouter, file_response
from dshweb.team.permissions import Permission, may
from dshweb.usage import activity, forecasts, reports
from dshweb.usage.activity import ActivityFilter
from dshweb.usage.api import usage_schemas as schemas
from dshweb.usage.forms import read_filters
from dshweb.usage.views import csv_exports

router = ApiRouter()


class MemberQuery(Schema):
    member: str = Field("", description="A name. Anyone but an admin sees only their own.")

    def to_filters(self, request: ApiRequest) -> ActivityFilter:
        return read_filters(self.model_dump(), request.auth)


class TimesQuery(MemberQuery):
    since: str = Field("", description="An ISO 8601 date or time, in UTC unless it has an offset.")
    until: str = Field("", description="The same; not included.")


class PagedQuery(TimesQuery):
    before: int | None = Field(None, description="The `older` of the previous answer.")
    limit: int = Field(activity.PAGE_SIZE, ge=1, le=500)


class UsageQuery(MemberQuery):
    entry: str = ""
    range: Literal["24h", "7d", "30d"] = "24h"


class DaysQuery(TimesQuery):
    entry: str = ""


class CallsQuery(PagedQuery):
    entry: str = ""
    key: int | None = Field(None, description="A key's id.")
    outcome: str = Field("", description="`ok`, `failed`, `pending`, or the cause of any one attempt's failure.")


class AuditQuery(PagedQuery):
    action: str = Field("", description="An action, or the start of one, such as `key.`")
    target: str = Field("", description="Text in the target.")


@router.get("/usage", auth=SEE)
def get_usage(request: ApiRequest, query: Query[UsageQuery]) -> schemas.UsageResponse:
    return schemas.UsageResponse.of(reports.summarize(reports.RANGES[query.range], query.to_filters(request)))


@router.get("/usage/days", auth=SEE)
def list_daily_totals(request: ApiRequest, query: Query[DaysQuery]) -> list[schemas.DayTotalsResponse]:
    days = reports.daily_totals(query.to_filters(request))
    return [schemas.DayTotalsResponse.from_object(totals, day=start.date()) for start, totals in days]


@router.get("/forecasts", auth=SEE)
def list_forecasts(request: ApiRequest) -> list[schemas.ForecastResponse]:
    return [schemas.ForecastResponse.model_validate(forecast) for forecast in forecasts.pool_forecasts()]


@router.get("/calls", auth=SEE)
def list_calls(request: ApiRequest, query: Query[CallsQuery]) -> schemas.CallsResponse:
    page = activity.list_calls(query.to_filters(request), query.limit)
    with_key = may(request.auth, Permission.EDIT_CONFIG)
    calls = [schemas.CallResponse.of(call, attempts, with_key=with_key) for call, attempts in page.items]
    return schemas.CallsResponse(calls=calls, older=page.older)


@router.get("/calls.csv", auth=SEE, **file_response("text/csv"))
def export_calls(request: ApiRequest, query: Query[CallsQuery]) -> StreamingHttpResponse:
    """Every matching attempt, whatever `before` and `limit` say."""
    return csv_exports.export_attempts(query.to_filters(request), request.auth)


@router.get("/audit", auth=TEAM)
def list_audit_events(request: ApiRequest, query: Query[AuditQuery]) -> schemas.AuditEventsResponse:
    page = activity.list_events(query.to_filters(request), query.limit)
    return schemas.AuditEventsResponse(events=list(map(schemas.AuditEventResponse.of, page.items)), older=page.older)


@router.get("/audit.csv", auth=TEAM, **file_response("text/csv"))
def export_audit_events(request: ApiRequest, query: Query[AuditQuery]) -> StreamingHttpResponse:
    """Every matching event, whatever `before` and `limit` say."""
    return csv_exports.export_events(query.to_filters(request))
