"""What the API's operations share: token authentication, their router, and the base classes of their bodies."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, get_type_hints

from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja import Router
from ninja.constants import NOT_SET
from ninja.security import HttpBearer
from pydantic import BaseModel, ConfigDict, WithJsonSchema, field_validator
from pydantic.alias_generators import to_camel

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import ForbiddenError
from dshweb.team import tokens
from dshweb.team.models import Member, TokenScope
from dshweb.team.permissions import Permission, may

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

# A field of the type `float` would turn 3 into 3.0. This one sends a number as it was given.
Number = Annotated[int | float, WithJsonSchema({"type": "number"})]


class ApiRequest(HttpRequest):
    auth: Member


class TokenAuth(HttpBearer):
    """A token with the `manage` scope, whose member has this permission."""

    def __init__(self, needs: Permission) -> None:
        super().__init__()
        self.needs = needs

    def authenticate(self, request: HttpRequest, token: str) -> Member | None:
        found = tokens.find(token)
        if found is None:
            return None
        if found.scope != TokenScope.MANAGE:
            raise ForbiddenError(_("This token only opens the gateway. The API needs one with the manage scope."))
        if not may(found.member, self.needs):
            raise ForbiddenError(_("Your role does not allow this. Ask an admin."))
        if tokens.should_record_use(found, now := timezone.now()):
            with write_lock():
                tokens.record_use([found.pk], now)
        return found.member


SEE, EDIT = TokenAuth(Permission.SEE_STATUS), TokenAuth(Permission.EDIT_CONFIG)
KEYS, TEAM, SERVER = (
    TokenAuth(Permission.MANAGE_KEYS),
    TokenAuth(Permission.MANAGE_TEAM),
    TokenAuth(Permission.MANAGE_SERVER),
)


class RequestBody(BaseModel):
    """A misspelt field is an error, not a change that silently did not happen."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)

    @field_validator("*")
    @classmethod
    def _storable(cls, value: Any) -> Any:
        if isinstance(value, str) and _UNSTORABLE.search(value):
            raise ValueError("it holds a NUL or half of a surrogate pair")
        if isinstance(value, datetime):
            if not 1000 <= value.year < 9999:  # it has to fit in every time zone
                raise ValueError("the year is out of range")
            return value.astimezone(UTC)  # PostgreSQL takes fewer offsets than RFC 3339 allows
        return value


class ResponseBody(BaseModel):
    """Fields are snake_case here and camelCase in JSON. A field that was never given a value is left out."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, from_attributes=True, hide_input_in_errors=True
    )


class ApiRouter(Router):
    """An operation's return type is its response schema, unless it declares `response` itself."""

    def __init__(self) -> None:
        super().__init__(by_alias=True, exclude_unset=True)

    def add_api_operation(self, path: str, methods: list[str], view_func: Callable[..., Any], **options: Any) -> None:
        if options["response"] is NOT_SET:
            options["response"] = get_type_hints(view_func)["return"]
        super().add_api_operation(path, methods, view_func, **options)


def file_response(media_type: str) -> dict[str, Any]:
    """The options for an operation that answers with text of this media type, and not with JSON."""
    content = {media_type: {"schema": {"type": "string"}}}
    return {"response": {200: None}, "openapi_extra": {"responses": {200: {"content": content}}}}
