"""Telling a database that is down, full or read-only from a fault of our own."""

from django import db

_OUR_FAULTS = (db.IntegrityError, db.DataError, db.ProgrammingError, db.NotSupportedError)


def find_outage(error: BaseException | None) -> db.Error | None:
    """The outage that led to this error, if one did. Django and allauth raise errors of their own over some."""
    while error and not isinstance(error, db.Error):
        error = error.__context__
    return error if isinstance(error, db.Error) and not isinstance(error, _OUR_FAULTS) else None
