"""The ledger, its daily totals and the audit log as records: JSON for the API, and CSV."""

import csv
import io
import unicodedata
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse

from dshweb.core.db.threads import in_thread
from dshweb.team.models import AuditEvent, Member
from dshweb.team.permissions import Permission, may
from dshweb.usage import activity, reports
from dshweb.usage.filters import ActivityFilter
from dshweb.usage.models import Attempt
from dshweb.usage.totals import CallTotals
from providers.replies import Json

CHUNK = 2000

_ATTEMPT: dict[str, Callable[[Attempt], Any]] = {
    "id": lambda row: row.pk,
    "call": lambda row: row.call_id,
    "at": lambda row: row.started_at,
    "member": lambda row: row.member.name,
    "via": lambda row: row.via,
    "entry": lambda row: row.entry,
    "fallback": lambda row: row.fallback,
    "operation": lambda row: row.operation,
    "outcome": lambda row: row.outcome,
    "status": lambda row: row.status,
    "milliseconds": lambda row: row.milliseconds,
    "credits": lambda row: row.credits,
}
_KEY: dict[str, Callable[[Attempt], Any]] = {"keyId": lambda row: row.key_id, "key": lambda row: row.credential or None}
_EVENT: dict[str, Callable[[AuditEvent], Any]] = {
    "id": lambda row: row.pk,
    "at": lambda row: row.at,
    "member": lambda row: row.actor.name if row.actor else None,
    "action": lambda row: row.action,
    "target": lambda row: row.target,
    "detail": lambda row: row.detail,
}


def attempt(row: Attempt, viewer: Member) -> Json:
    return {name: read(row) for name, read in _attempt_columns(viewer).items()}


def event(row: AuditEvent) -> Json:
    return {name: read(row) for name, read in _EVENT.items()}


def figures(of: CallTotals) -> Json:
    return {"calls": of.calls, "failures": of.failures, "credits": of.credits, "meanMilliseconds": of.mean_latency}


def days(wanted: ActivityFilter) -> list[Json]:
    return [{"day": start.date(), **figures(each)} for start, each in reports.daily_totals(wanted)]


def attempts_csv(wanted: ActivityFilter, viewer: Member) -> StreamingHttpResponse:
    return _paged("calls", _attempt_columns(viewer), activity.attempts, wanted)


def events_csv(wanted: ActivityFilter) -> StreamingHttpResponse:
    return _paged("audit-log", _EVENT, activity.events, wanted)


def days_csv(wanted: ActivityFilter) -> StreamingHttpResponse:
    async def chunks() -> AsyncIterator[str]:
        yield _lines(day.values() for day in await in_thread(days, wanted))

    return _download("daily-totals", ["day", *figures(CallTotals())], chunks())


def as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula, also after spaces or in full-width characters."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if not isinstance(value, str):
        return value
    risky = unicodedata.normalize("NFKC", value.lstrip()[:1]).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky or not value[:1].isprintable() else value


def _attempt_columns(viewer: Member) -> dict[str, Callable[[Attempt], Any]]:
    return _ATTEMPT | _KEY if may(viewer, Permission.EDIT_CONFIG) else _ATTEMPT


def _paged(
    name: str,
    columns: dict[str, Callable[[Any], Any]],
    read: Callable[[ActivityFilter, int], activity.CursorPage[Any]],
    wanted: ActivityFilter,
) -> StreamingHttpResponse:
    def chunk(before: int | None) -> tuple[str, int | None]:
        page = read(replace(wanted, before=before), CHUNK)
        return _lines([column(row) for column in columns.values()] for row in page.items), page.older

    async def chunks() -> AsyncIterator[str]:
        text, older = await in_thread(chunk, None)
        yield text
        while older:
            text, older = await in_thread(chunk, older)
            yield text

    return _download(name, list(columns), chunks())


def _download(name: str, header: Sequence[str], chunks: AsyncIterator[str]) -> StreamingHttpResponse:
    async def content() -> AsyncIterator[str]:
        yield "\N{BYTE ORDER MARK}" + _lines([header])  # without it Excel misreads Chinese
        async for chunk in chunks:
            yield chunk

    headers = {"Content-Disposition": f'attachment; filename="dshweb-{name}.csv"'}
    return StreamingHttpResponse(content(), content_type="text/csv; charset=utf-8", headers=headers)


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would find a new cell in the middle of someone's text.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(as_text, row) for row in rows)
    return text.getvalue()
