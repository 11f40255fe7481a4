"""Who may open which page. A view that no rule covers is closed to everyone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.urls import URLPattern, path
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _
from django_htmx.middleware import HtmxDetails

from dshweb.core.errors import RequestError
from dshweb.core.views.error_pages import error_response, forbidden
from dshweb.team.models import Member
from dshweb.team.permissions import GRANTS, Permission, may

GET, POST, BOTH = ("GET", "HEAD"), ("POST",), ("GET", "HEAD", "POST")
ANYONE, SEE, EDIT = None, Permission.SEE_STATUS, Permission.EDIT_CONFIG
KEYS, TEAM, SERVER = Permission.MANAGE_KEYS, Permission.MANAGE_TEAM, Permission.MANAGE_SERVER


class PageRequest(HttpRequest):
    """The request that a view receives once its member has signed in."""

    user: Member
    htmx: HtmxDetails


class AccessRule(NamedTuple):
    needs: Permission | None  # None if the page is open to anyone
    methods: Sequence[str]


RULES = {"api:openapi-view": AccessRule(SEE, GET), "api:openapi-json": AccessRule(ANYONE, GET)}


def page(
    route: str, view: Callable[..., HttpResponseBase], name: str, needs: Permission | None, methods: Sequence[str] = GET
) -> URLPattern:
    """Like Django's `path`, with the permission and the methods that the page allows."""
    RULES[name] = AccessRule(needs, methods)
    return path(route, view, name=name)


class AccessMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view_and_arguments: Any) -> HttpResponse | None:
        assert request.resolver_match
        rule = RULES.get(request.resolver_match.view_name)
        if rule is None:  # each of the API's operations names the permission that its token needs
            return None if request.resolver_match.namespace == "api" else forbidden(request)
        if rule.needs and not request.user.is_authenticated:
            if HtmxDetails(request):
                return error_response(request, 401, _("Your sign-in has ended. Sign in again in another tab to go on."))
            return redirect_to_login(request.get_full_path())
        if rule.needs and not (isinstance(request.user, Member) and may(request.user, rule.needs)):
            return forbidden(request)
        return None if request.method in rule.methods else HttpResponseNotAllowed(rule.methods)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, RequestError):
            return error_response(request, error.status, error.message, error.fields)
        return None


def template_context(request: HttpRequest) -> dict[str, Any]:
    member = getattr(request, "user", None)
    granted = GRANTS[member.role] if isinstance(member, Member) else frozenset()
    return {"may": dict.fromkeys(map(str, granted), True), "demo": bool(settings.DEMO_BASES)}
