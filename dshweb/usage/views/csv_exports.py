"""The ledger, its daily totals and the audit log as CSV files, streamed a chunk at a time."""

import csv
import io
import unicodedata
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse
from pydantic.alias_generators import to_camel

from dshweb.core.db.threads import in_thread
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage import activity, reports
from dshweb.usage.activity import ActivityFilter, CursorPage
from dshweb.usage.api.usage_schemas import AttemptResponse, AuditEventResponse, DayTotalsResponse, TotalsResponse

CHUNK = 2000


def export_attempts(filters: ActivityFilter, viewer: Member) -> StreamingHttpResponse:
    def read_chunk(before: int | None) -> CursorPage[Any]:
        page = activity.list_calls(replace(filters, before=before), CHUNK)
        rows = [
            AttemptResponse.of(detail.call, attempt, with_key=True)
            for detail in page.items
            for attempt in reversed(activity.matching_attempts(detail, filters))
        ]
        return CursorPage(rows, page.older)

    hidden = () if may(viewer, Permission.EDIT_CONFIG) else ("key_id", "key")
    return _download("calls", [name for name in AttemptResponse.model_fields if name not in hidden], read_chunk)


def export_events(filters: ActivityFilter) -> StreamingHttpResponse:
    def read_chunk(before: int | None) -> CursorPage[Any]:
        page = activity.list_events(replace(filters, before=before), CHUNK)
        return CursorPage([AuditEventResponse.of(event) for event in page.items], page.older)

    return _download("audit-log", list(AuditEventResponse.model_fields), read_chunk)


def export_days(filters: ActivityFilter) -> StreamingHttpResponse:
    def read_all(before: int | None) -> CursorPage[Any]:
        days = reports.daily_totals(filters)
        return CursorPage([DayTotalsResponse.of(totals, day=start.date()) for start, totals in days], None)

    return _download("daily-totals", ["day", *TotalsResponse.model_fields], read_all)


def as_cell(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula, even after spaces or in full-width characters."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if not isinstance(value, str):
        return value
    like_formula = unicodedata.normalize("NFKC", value.lstrip()[:1]).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if like_formula or not value[:1].isprintable() else value


def _download(
    name: str, columns: Sequence[str], read_chunk: Callable[[int | None], CursorPage[Any]]
) -> StreamingHttpResponse:
    def write_chunk(before: int | None) -> tuple[str, int | None]:
        page = read_chunk(before)
        return _to_csv([getattr(row, column) for column in columns] for row in page.items), page.older

    async def content() -> AsyncIterator[str]:
        yield "\N{BYTE ORDER MARK}" + _to_csv([map(to_camel, columns)])  # without the mark, Excel misreads Chinese
        text, older = await in_thread(write_chunk, None)
        yield text
        while older:
            text, older = await in_thread(write_chunk, older)
            yield text

    headers = {"Content-Disposition": f'attachment; filename="dshweb-{name}.csv"'}
    return StreamingHttpResponse(content(), content_type="text/csv; charset=utf-8", headers=headers)


def _to_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    # Text is quoted, or a spreadsheet that splits at semicolons would find a new cell in the middle of it.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(as_cell, row) for row in rows)
    return text.getvalue()
