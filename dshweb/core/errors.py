"""The errors that services raise. Pages, the API and the commands each show these in their own way."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class RequestError(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, message: str, fields: Mapping[str, str] | None = None, *, field: str = "") -> None:
        """`fields` has the problem with each input. `field` is for a message that is about just one."""
        super().__init__(message)
        self.message = message
        self.fields = {field: message} if field else dict(fields or {})


class ForbiddenError(RequestError):
    status = 403
    code = "forbidden"


class NotFoundError(RequestError):
    status = 404
    code = "not_found"


class ConflictError(RequestError):
    status = 409
    code = "conflict"


class InvalidInputError(RequestError):
    status = 422
    code = "invalid"


class InstallationError(Exception):
    """Something that the operator must put right; the message says what."""


def must_exist(value: T | None, problem: str) -> T:
    if value is None:
        raise NotFoundError(problem)
    return value
