"""What every request and response passes through."""

from collections.abc import Callable
from ipaddress import ip_address
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from dshweb.core.views.error_pages import error_response

Handler = Callable[[HttpRequest], HttpResponse]

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_ZONES = SimpleLazyObject(available_timezones)


def _middleware(handle: Callable[[HttpRequest, Handler], HttpResponse]) -> Callable[[Handler], Handler]:
    """Django calls each entry of MIDDLEWARE once with the next handler, and what that returns with each request."""
    return lambda get_response: lambda request: handle(request, get_response)


@_middleware
def behind_proxy(request: HttpRequest, get_response: Handler) -> HttpResponse:
    """dshweb speaks only HTTP, so the scheme is that of its public URL, unless a named proxy says otherwise."""
    meta, scheme = request.META, "https" if settings.HTTPS else "http"
    if _is_proxy(meta.get("REMOTE_ADDR", "")):
        scheme = meta.get("HTTP_X_FORWARDED_PROTO", scheme)
        meta["REMOTE_ADDR"] = _client_address(meta["REMOTE_ADDR"], meta.get("HTTP_X_FORWARDED_FOR", ""))
    meta["DSHWEB_SCHEME"] = scheme
    if request.path_info == "/healthz":
        meta["HTTP_HOST"] = "localhost"  # a load balancer asks each machine by its own address
    return get_response(request)


def _client_address(peer: str, forwarded_for: str) -> str:
    """The last address that is not one of our proxies. Those before it in the header could have been made up."""
    for hop in reversed(forwarded_for.split(",")):
        try:
            peer = str(ip_address(hop.strip()))
        except ValueError:
            break
        if not _is_proxy(peer):
            break
    return peer


def _is_proxy(address: str) -> bool:
    return bool(address) and any(ip_address(address) in network for network in settings.TRUSTED_PROXIES)


@_middleware
def security_headers(request: HttpRequest, get_response: Handler) -> HttpResponse:
    response = get_response(request)
    response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


@_middleware
def refuse_bad_requests(request: HttpRequest, get_response: Handler) -> HttpResponse:
    """Refuse NUL, which PostgreSQL can neither store nor look up, and give a wrong method the usual shape of error."""
    forms = [request.GET] if request.path_info.startswith("/api/") else [request.GET, request.POST]
    fields = [text for form in forms for _name, texts in form.lists() for text in texts]
    if any("\0" in text for text in [request.path, *fields]):
        return error_response(request, 400, _("The request holds a NUL character. Nothing was changed."))
    response = get_response(request)
    if response.status_code == 405:
        allowed = response["Allow"]
        response = error_response(request, 405, _("This address takes only %(methods)s.") % {"methods": allowed})
        response["Allow"] = allowed
    return response


@_middleware
def htmx_redirects(request: HttpRequest, get_response: Handler) -> HttpResponse:
    """Let a view end in a plain redirect, whether its form was sent by htmx or by the browser."""
    response = get_response(request)
    if response.status_code == 302 and HtmxDetails(request):
        return HttpResponseClientRedirect(response["Location"])
    return response


@_middleware
def viewer_time_zone(request: HttpRequest, get_response: Handler) -> HttpResponse:
    """The page's script keeps the browser's zone in a cookie."""
    zone = request.COOKIES.get("dshweb_zone", "")
    with timezone.override(ZoneInfo(zone) if zone and zone in _ZONES else None):
        return get_response(request)
