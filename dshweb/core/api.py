"""What the API's operations share: token authentication, their router, and the base classes of their bodies."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Self, get_type_hints

from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja import Router
from ninja.constants import NOT_SET
from ninja.security import HttpBearer
from pydantic import BaseModel, BeforeValidator, ConfigDict, Strict, WithJsonSchema, field_validator
from pydantic.alias_generators import to_camel

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import ForbiddenError
from dshweb.team import tokens
from dshweb.team.models import Member, TokenScope
from dshweb.team.permissions import Permission, may

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

# A field of the type `float` would turn 3 into 3.0. This one sends a number as it was given.
Number = Annotated[int | float, WithJsonSchema({"type": "number"})]
NullIfEmpty = Annotated[str | None, BeforeValidator(lambda text: text or None)]
# The default of a response field that is sometimes left out, but is never null.
ABSENT: Any = None

# Lets a request give an enum's member by its value, which strict validation would refuse.
BY_VALUE = Strict(False)


class ApiRequest(HttpRequest):
    auth: Member


class TokenAuth(HttpBearer):
    """Accepts a token with the `manage` scope, if its member has this permission."""

    def __init__(self, permission: Permission) -> None:
        super().__init__()
        self.permission = permission

    def authenticate(self, request: HttpRequest, token: str) -> Member | None:
        stored = tokens.find(token)
        if stored is None:
            return None
        if stored.scope != TokenScope.MANAGE:
            raise ForbiddenError(_("This token only opens the gateway. The API needs one with the manage scope."))
        if not may(stored.member, self.permission):
            raise ForbiddenError(_("Your role does not allow this. Ask an admin."))
        now = timezone.now()
        if tokens.should_record_use(stored, now):
            with write_lock():
                tokens.record_use([stored.pk], now)
        return stored.member


TokenAuth.__name__ = "Bearer"  # Ninja names the OpenAPI security scheme after the class
SEE = TokenAuth(Permission.SEE_STATUS)
EDIT = TokenAuth(Permission.EDIT_CONFIG)
KEYS = TokenAuth(Permission.MANAGE_KEYS)
TEAM = TokenAuth(Permission.MANAGE_TEAM)
SERVER = TokenAuth(Permission.MANAGE_SERVER)


class ApiBody(BaseModel):
    """Fields are snake_case here and camelCase in JSON."""

    model_config = ConfigDict(alias_generator=to_camel)

    def __init_subclass__(cls, component: str = "") -> None:
        """`component` is its released name in the OpenAPI description, where that differs from the class's."""
        cls.__name__ = cls.__qualname__ = component or cls.__name__


class RequestBody(ApiBody):
    """An unknown field is refused, so that a misspelt one is never silently ignored."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @field_validator("*")
    @classmethod
    def _check_storable(cls, value: Any) -> Any:
        if isinstance(value, str) and _UNSTORABLE.search(value):
            raise ValueError("it holds a NUL or half of a surrogate pair")
        if isinstance(value, datetime):
            if not 1000 <= value.year < 9999:  # it has to fit in every time zone
                raise ValueError("the year is out of range")
            return value.astimezone(UTC)  # PostgreSQL takes fewer offsets than RFC 3339 allows
        return value


class ResponseBody(ApiBody):
    """A field that was never given a value is left out of the JSON, whatever its default."""

    model_config = ConfigDict(populate_by_name=True, from_attributes=True, hide_input_in_errors=True)

    @classmethod
    def from_object(cls, source: object, **values: Any) -> Self:
        """Read the fields that `values` lacks from the attributes of `source`."""
        return cls.model_validate(_Overlay(source, values))


class _Overlay:
    def __init__(self, source: object, values: dict[str, Any]) -> None:
        self.__dict__ = values | {"_source": source}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)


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
    return {"response": {200: None}, "openapi_extra": {"responses": {200: {"content": {media_type: {}}}}}}
