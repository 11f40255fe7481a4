"""The log's format: one line for each event, with nothing in it that a caller sent."""

import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from dshweb.core.db import outages

MAX_FRAMES = 12


class OneLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        error = record.exc_info[1] if record.exc_info else None
        text = _describe_event(record) + (f" [{_describe_error(error)}]" if error else "")
        printable = "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
        return f"{moment:%Y-%m-%dT%H:%M:%SZ} {record.levelname} {record.name} {printable}"


def first_line(text: object) -> str:
    """Libraries often quote their input in an error's later lines, so only the first is safe to log."""
    return str(text).strip().partition("\n")[0]


def _describe_event(record: logging.LogRecord) -> str:
    """Django names a request by its path, which can be a one-time link, so the route's pattern is logged instead."""
    if request := getattr(record, "request", None):
        route = f"/{request.resolver_match.route}" if request.resolver_match else "(before routing)"
        return f"{getattr(record, 'status_code', '')} {request.method} {route}"
    return first_line(record.getMessage())


def _describe_error(error: BaseException) -> str:
    """An error's text often quotes the value that caused it, so only its kind and its place are given."""
    if outage := outages.find_outage(error):
        return f"{type(outage).__name__}: {first_line(outage)}"
    frames = reversed(traceback.extract_tb(error.__traceback__, -MAX_FRAMES))
    places = " < ".join(f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else filter(None, [error.__cause__])
    return "; from ".join([f"{type(error).__name__} at {places}", *map(_describe_error, causes)])
