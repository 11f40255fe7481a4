"""The ledger, its daily totals and the audit log as CSV files, streamed a chunk at a time.

Each file's columns are the fields of the API's response. The file of calls has a row for each attempt.
"""

import csv
import io
import unicodedata
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from django.http import StreamingHttpResponse
from pydantic.alias_generators import to_camel

from dshweb.core.db.threads import in_thread
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage import activity, reports
from dshweb.usage.activity import ActivityFilter, CursorPage, Item
from dshweb.usage.api.usage_schemas import AttemptResponse, AuditEventResponse, DayTotalsResponse, TotalsResponse

CHUNK = 2000


def export_attempts(filters: ActivityFilter, viewer: Member) -> StreamingHttpResponse:
    rows = (
        AttemptResponse.of(detail.call, attempt, with_key=True)
        for detail in _read_pages(activity.list_calls, filters)
        for attempt in reversed(activity.matching_attempts(detail, filters))
    )
    hidden = () if may(viewer, Permission.EDIT_CONFIG) else ("key_id", "key")
    return _download("calls", [name for name in AttemptResponse.model_fields if name not in hidden], rows)


def export_events(filters: ActivityFilter) -> StreamingHttpResponse:
    events = _read_pages(activity.list_events, filters)
    return _download("audit-log", list(AuditEventResponse.model_fields), map(AuditEventResponse.of, events))


def export_days(filters: ActivityFilter) -> StreamingHttpResponse:
    rows = (DayTotalsResponse.from_object(totals, day=start.date()) for start, totals in reports.daily_totals(filters))
    return _download("daily-totals", ["day", *TotalsResponse.model_fields], rows)


def _as_cell(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula, even after spaces or in full-width characters."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if not isinstance(value, str):
        return value
    like_formula = unicodedata.normalize("NFKC", value.lstrip()[:1]).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if like_formula or not value[:1].isprintable() else value


def _read_pages(read: Callable[[ActivityFilter, int], CursorPage[Item]], filters: ActivityFilter) -> Iterator[Item]:
    page = read(replace(filters, before=None), CHUNK)
    yield from page.items
    while page.older:
        page = read(replace(filters, before=page.older), CHUNK)
        yield from page.items


def _download(name: str, columns: Sequence[str], rows: Iterator[object]) -> StreamingHttpResponse:
    cells = ([getattr(row, column) for column in columns] for row in rows)

    async def content() -> AsyncIterator[str]:
        yield "\N{BYTE ORDER MARK}" + _to_csv([map(to_camel, columns)])  # without the mark, Excel misreads Chinese
        while text := await in_thread(_to_csv, islice(cells, CHUNK)):  # in a thread, since rows come from the database
            yield text

    headers = {"Content-Disposition": f'attachment; filename="dshweb-{name}.csv"'}
    return StreamingHttpResponse(content(), content_type="text/csv; charset=utf-8", headers=headers)


def _to_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    # Text is quoted, or a spreadsheet that splits at semicolons would find a new cell in the middle of it.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_cell, row) for row in rows)
    return text.getvalue()
