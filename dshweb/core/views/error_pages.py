"""Error pages. An htmx request gets only the message, so that its page stays as it is, with any draft in it."""

import sys

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import is_valid_path
from django.utils.translation import gettext as _
from django_htmx.middleware import HtmxDetails

from dshweb.core.db import outages

_API_CODES = {
    400: "bad_request",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    500: "server_error",
    503: "unavailable",
}


def error_response(
    request: HttpRequest, status: int, message: str, fields: dict[str, str] | None = None
) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse({"error": {"code": _API_CODES.get(status, "refused"), "message": message}}, status=status)
    if HtmxDetails(request):  # `request.htmx` is not there yet if an earlier middleware refused the request
        if fields:  # the page's script puts each message beside its field
            error = {"message": message, "fields": fields}
            return JsonResponse({"error": error}, status=status, json_dumps_params={"ensure_ascii": False})
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    # Rendered without the request: a session cannot be loaded when the database is what failed.
    context = {"status": status, "message": message, "demo": bool(settings.DEMO_BASES)}
    return HttpResponse(render_to_string("core/error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if outages.find_outage(exception):  # Django takes a session that could not be saved for one that was ended
        return _unavailable(request)
    if isinstance(exception, DisallowedHost):
        advice = _("dshweb does not answer at this address. Set DSHWEB_PUBLIC_URL to it and restart.")
        return error_response(request, 400, advice)
    return error_response(request, 400, _("The request could not be read, or is over a limit."))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    opened_without_https = settings.HTTPS and request.headers.get("Origin", "").startswith("http:")
    if opened_without_https or reason.startswith(("Origin checking", "Referer checking")):
        advice = _("This page was opened at an address that is not DSHWEB_PUBLIC_URL. Check that setting.")
    else:
        advice = _("This form is too old, or cookies are blocked. Reload the page and try again.")
    return error_response(request, 403, advice)


def forbidden(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return error_response(request, 403, _("Your role does not allow this. Ask an admin."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.resolver_match is None and _is_a_page_under_a_sub_path(request.path_info):
        advice = _("There is nothing at this address. If a proxy serves dshweb here, put it in DSHWEB_PUBLIC_URL.")
        return error_response(request, 404, advice)
    return error_response(request, 404, _("There is nothing at this address."))


def server_error(request: HttpRequest) -> HttpResponse:
    if outages.find_outage(sys.exception()):
        return _unavailable(request)
    return error_response(request, 500, _("Something went wrong on the server. Its log has the details."))


def _unavailable(request: HttpRequest) -> HttpResponse:
    advice = _("dshweb cannot use its database: it is down, or its disk is full. Try again soon.")
    response = error_response(request, 503, advice)
    response["Retry-After"] = "2"
    return response


def _is_a_page_under_a_sub_path(path: str) -> bool:
    return any(is_valid_path("/" + path.split("/", depth)[-1]) for depth in (2, 3, 4) if path.count("/") >= depth)
