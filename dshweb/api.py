"""The API as a whole: its routers, its OpenAPI description, and the one shape of its errors."""

from importlib.metadata import version
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import REF_TEMPLATE, OpenAPISchema
from ninja.operation import Operation
from ninja.schema import NinjaGenerateJsonSchema
from pydantic import Field

from dshweb.core.api import ABSENT, SERVER, ResponseBody
from dshweb.core.errors import InvalidInputError, RequestError
from dshweb.core.views.api_reference import ApiReference
from dshweb.schemaforms.documents import dotted

ERROR_DESCRIPTIONS = {
    "4XX": "Refused, and nothing was changed: 401 without a valid token, 403 without the role, 409 if stale, "
    "413 if too large, 422 if invalid",
    "503": "The database is down or full. Try again after `Retry-After` seconds",
}


class ErrorDetailsResponse(ResponseBody):
    code: str = Field(description="For a program to act on")
    message: str = Field(description="For a person to read")
    fields: dict[str, str] = Field(default=ABSENT, description="The problem with each field, by its dotted path")


class ErrorResponse(ResponseBody, component="Error"):
    error: ErrorDetailsResponse


class DshwebApi(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods after this id, so it must not change when a module moves."""
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Any operation can answer with an error, so errors are declared here for all of them."""
        schema = super().get_openapi_schema(**options)
        error = ErrorResponse.model_json_schema(ref_template=REF_TEMPLATE, schema_generator=NinjaGenerateJsonSchema)
        schema["components"]["schemas"] |= error.pop("$defs") | {"Error": error}
        content = {"application/json": {"schema": {"$ref": REF_TEMPLATE.format(model="Error")}}}
        errors = {status: {"description": text, "content": content} for status, text in ERROR_DESCRIPTIONS.items()}
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"] |= errors
        return schema


# An operation that names no permission of its own is for admins.
api = DshwebApi(title="dshweb", version=version("dshweb"), urls_namespace="api", auth=SERVER, docs=ApiReference())
api.add_router("", "dshweb.entries.api.plugin_endpoints.router", tags=["plugins"])
api.add_router("", "dshweb.entries.api.entry_endpoints.router", tags=["entries"])
api.add_router("", "dshweb.routing.api.router", tags=["routing"])
api.add_router("", "dshweb.pools.api.router", tags=["pools"])
api.add_router("", "dshweb.team.api.router", tags=["team"])
api.add_router("", "dshweb.dsh.api.router", tags=["machines"])
api.add_router("", "dshweb.usage.api.usage_endpoints.router", tags=["usage"])
api.add_router("", "dshweb.alerts.api.router", tags=["alerts"])


def _error_response(request: HttpRequest, status: int, **details: Any) -> HttpResponse:
    return api.create_response(request, {"error": details}, status=status)


@api.exception_handler(RequestError)
def handle_request_error(request: HttpRequest, error: RequestError) -> HttpResponse:
    fields = {"fields": error.fields} if error.fields else {}
    return _error_response(request, error.status, code=error.code, message=error.message, **fields)


@api.exception_handler(ValidationError)
def handle_invalid_input(request: HttpRequest, error: ValidationError) -> HttpResponse:
    """Names only each field and its problem. Pydantic's own report quotes the input, which may be a key."""
    # A body field's location starts with "body" and the argument's name. A parameter's location ends with its name.
    fields = {dotted(problem["loc"][2:] or problem["loc"][-1:]): problem["msg"] for problem in error.errors}
    message = " ".join(f"{name}: {problem}." for name, problem in fields.items())
    return handle_request_error(request, InvalidInputError(message, fields))


@api.exception_handler(AuthenticationError)
def handle_bad_token(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    message = _("The dshweb token is missing, wrong, expired or revoked.")
    return _error_response(request, 401, code="unauthorized", message=message)


@api.exception_handler(HttpError)
def handle_unreadable_body(request: HttpRequest, error: HttpError) -> HttpResponse:
    return _error_response(request, error.status_code, code="bad_request", message=_("The body is not valid JSON."))
