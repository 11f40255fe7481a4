"""The API's routers, and its one shape of error."""

from importlib.metadata import version
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema

from dshweb.core.api import SERVER
from dshweb.core.errors import InvalidInputError, NotFoundError, RequestError
from dshweb.core.views.api_reference import ApiReference
from dshweb.schemaforms.documents import dotted

ERROR_SCHEMA = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {
                "code": {"type": "string", "description": "For a program to act on"},
                "message": {"type": "string", "description": "For a person to read"},
                "fields": {
                    "type": "object",
                    "additionalProperties": {"type": "string"},
                    "description": "The problem with each field, by its dotted path",
                },
            },
        }
    },
}
ERRORS = {
    "4XX": "Refused, and nothing was changed: 401 without a valid token, 403 without the role, 409 if stale, "
    "413 if too large, 422 if invalid",
    "503": "The database is down or full. Try again after `Retry-After` seconds",
}


class API(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Any operation can answer with an error, so they are declared here and not on each."""
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"]["Error"] = ERROR_SCHEMA
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        errors = {status: {"description": meaning, "content": content} for status, meaning in ERRORS.items()}
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"] |= errors
        return schema


# An operation that names no permission of its own is for admins.
api = API(title="dshweb", version=version("dshweb"), urls_namespace="api", auth=SERVER, docs=ApiReference())
api.add_router("", "dshweb.entries.api.plugin_endpoints.router", tags=["plugins"])
api.add_router("", "dshweb.entries.api.entry_endpoints.router", tags=["entries"])
api.add_router("", "dshweb.routing.api.router", tags=["routing"])
api.add_router("", "dshweb.pools.api.router", tags=["pools"])
api.add_router("", "dshweb.team.api.router", tags=["team"])
api.add_router("", "dshweb.dsh.api.router", tags=["machines"])
api.add_router("", "dshweb.usage.api.usage_endpoints.router", tags=["usage"])
api.add_router("", "dshweb.alerts.api.router", tags=["alerts"])


def _error(request: HttpRequest, status: int, **error: object) -> HttpResponse:
    return api.create_response(request, {"error": error}, status=status)


@api.exception_handler(RequestError)
def refused(request: HttpRequest, error: RequestError) -> HttpResponse:
    fields = {"fields": error.fields} if error.fields else {}
    return _error(request, error.status, code=error.code, message=error.message, **fields)


@api.exception_handler(Http404)
def missing(request: HttpRequest, error: Http404) -> HttpResponse:
    return refused(request, NotFoundError(_("There is nothing at this address.")))


@api.exception_handler(ValidationError)
def malformed(request: HttpRequest, error: ValidationError) -> HttpResponse:
    """Only the place and the problem: pydantic's own report quotes the input, which may be a key."""
    fields = {dotted(problem["loc"][2:] or problem["loc"][-1:]): problem["msg"] for problem in error.errors}
    return refused(
        request, InvalidInputError(" ".join(f"{name}: {problem}." for name, problem in fields.items()), fields)
    )


@api.exception_handler(AuthenticationError)
def unauthenticated(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return _error(
        request, 401, code="unauthorized", message=_("The dshweb token is missing, wrong, expired or revoked.")
    )


@api.exception_handler(HttpError)
def unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    return _error(request, error.status_code, code="bad_request", message=_("The body is not valid JSON."))
