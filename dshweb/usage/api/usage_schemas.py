"""The usage API's answers. The CSV exports have the same fields as their columns."""

from datetime import date, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, AliasPath, Field

from dshweb.core.api import NullIfEmpty, Number, ResponseBody
from dshweb.team.models import AuditEvent
from dshweb.usage.models import Attempt, Call
from dshweb.usage.reports import UsageSummary


def _rounded(digits: int) -> AfterValidator:
    return AfterValidator(lambda number: number and round(number, digits))


class TotalsResponse(ResponseBody):
    calls: int
    failures: int
    credits: int
    mean_milliseconds: int | None = Field(
        validation_alias="mean_latency", description="The vendor's mean time over the answered calls"
    )
    cache_hits: int = Field(description="Calls that were given an identical call's answer")
    saved_credits: int = Field(description="What those would have cost")


class PeriodTotalsResponse(TotalsResponse):
    start: datetime


class DayTotalsResponse(TotalsResponse):
    day: date


class EntryTotalsResponse(TotalsResponse):
    entry: str


class MemberTotalsResponse(TotalsResponse):
    member: str


class UsageResponse(TotalsResponse):
    p95_milliseconds: int | None = Field(validation_alias="slow_latency")
    series: list[PeriodTotalsResponse]
    entries: list[EntryTotalsResponse]
    members: list[MemberTotalsResponse]

    @classmethod
    def of(cls, summary: UsageSummary) -> Self:
        return cls.from_object(
            summary.total,
            series=[PeriodTotalsResponse.from_object(totals, start=start) for start, totals in summary.series],
            entries=[EntryTotalsResponse.from_object(totals, entry=name) for name, totals in summary.entries],
            members=[MemberTotalsResponse.from_object(totals, member=name) for name, totals in summary.members],
        )


class ForecastResponse(ResponseBody):
    pool: str = Field(validation_alias=AliasPath("pool", "name"))
    kind: str = Field(validation_alias=AliasPath("gauge", "kind"))
    remaining: Number | None = Field(validation_alias=AliasPath("gauge", "remaining"))
    stale: bool = Field(validation_alias=AliasPath("gauge", "stale"))
    per_day: Annotated[Number, _rounded(4)]
    early: bool = Field(description="Whether the rate comes from less than a day of usage checks")
    days_left: Annotated[Number | None, _rounded(2)]
    runs_out_at: datetime | None
    resets_at: datetime | None = Field(validation_alias=AliasPath("gauge", "resets_at"))
    counted: Annotated[Number, _rounded(6)] = Field(
        validation_alias=AliasPath("our_count", "amount"), description="What dshweb itself has used"
    )
    counted_calls: int = Field(validation_alias=AliasPath("our_count", "calls"))
    priced: bool = Field(
        validation_alias=AliasPath("pool", "vendor", "meter", "priced"),
        description="False if the vendor's calls have no fixed price, so that `counted` stays 0",
    )
    reported: Number | None = Field(
        validation_alias="vendor_count", description="What the vendor counts for the same time"
    )
    elsewhere: Number = Field(description="What the vendor counts that dshweb cannot have used")


class AttemptResponse(ResponseBody):
    id: int
    call: int = Field(validation_alias="call_id")
    at: datetime = Field(validation_alias="started_at")
    member: str
    via: str
    entry: str
    fallback: bool
    operation: str
    outcome: str
    status: int | None = Field(description="The HTTP status of the vendor's reply")
    milliseconds: int
    credits: int
    key_id: int | None = Field(None, description="Left out for those who may not see keys")
    key: NullIfEmpty = Field(None, description="The key's mask. Left out for those who may not see keys")
    uncharged_credits: int = Field(
        validation_alias="uncharged", description="What the vendor may have billed, and the member was not charged"
    )
    waited_milliseconds: int = Field(validation_alias="waited", description="For a place or a key, before it was sent")
    note: NullIfEmpty = Field(description="`beside` a slow attempt, `shortened` query, or `trial` of a failing entry")
    cached: bool = Field(description="Whether the call was given an identical call's answer")
    calls: int = Field(description="1, or more if this row stands for a flood of refusals")

    @classmethod
    def of(cls, call: Call, attempt: Attempt, *, with_key: bool) -> Self:
        of_call: dict[str, object] = {"member": call.member.name, "via": call.via, "operation": call.operation}
        of_call |= {"cached": call.from_cache, "calls": call.refusals or 1}
        response = cls.from_object(attempt, key=attempt.credential, **of_call)
        if not with_key:
            response.model_fields_set.difference_update({"key_id", "key"})  # which leaves them out of the JSON
        return response


class CallResponse(ResponseBody):
    id: int
    outcome: str = Field(description="`ok`, `pending`, or the cause that the caller was given")
    credits: int
    token: NullIfEmpty = Field(description="The token's name. Null for a connection test, and for calls made by 0.1.0")
    token_id: int | None
    skipped: NullIfEmpty = Field(description="An entry that the call passed over because it was failing")
    attempts: list[AttemptResponse] = Field(description="A call that had none is shown with one that was not sent")

    @classmethod
    def of(cls, call: Call, attempts: list[Attempt], *, with_key: bool) -> Self:
        listed = [AttemptResponse.of(call, attempt, with_key=with_key) for attempt in attempts]
        credits = sum(attempt.credits for attempt in attempts)
        return cls.from_object(call, credits=credits, token=call.token_name, attempts=listed)


class CallsResponse(ResponseBody):
    calls: list[CallResponse]
    older: int | None = Field(description="The `before` that gives the next page")


class AuditEventResponse(ResponseBody):
    id: int
    at: datetime
    member: str | None = Field(description="Null for the server itself, and for the command line")
    action: str
    target: str
    detail: str

    @classmethod
    def of(cls, event: AuditEvent) -> Self:
        return cls.from_object(event, member=event.actor.name if event.actor else None)


class AuditEventsResponse(ResponseBody):
    events: list[AuditEventResponse]
    older: int | None = Field(description="The `before` that gives the next page")
