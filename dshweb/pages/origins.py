"""Approving an origin for a vendor's keys."""

from allauth.core import ratelimit
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.entries import store
from dshweb.errors import Forbidden, Invalid
from dshweb.outbound import origins
from dshweb.outbound.models import ApprovedOrigin
from dshweb.pages.access import Request
from providers import vendors


def index(request: Request) -> HttpResponse:
    if request.method == "POST":
        return _approve(request)
    approved = ApprovedOrigin.objects.select_related("approved_by").order_by("vendor", "origin")
    context = {
        "approved": [(row, vendors().get(row.vendor)) for row in approved],
        "vendors": vendors().values(),
        "trusted": sorted(settings.TRUSTED_UPSTREAMS),
    }
    return render(request, "origins/index.html", context)


def withdraw(request: Request, origin_id: int) -> HttpResponse:
    origins.withdraw(origin_id, by=request.user)
    return redirect("origins")


def _approve(request: Request) -> HttpResponse:
    if not ratelimit.consume(request, action="reauthenticate"):
        raise Forbidden(_("Too many tries. Wait a minute."))
    if not request.user.check_password(request.POST.get("password", "")):
        raise Forbidden(_("That is not your password."))
    if request.POST.get("vendor") not in vendors():
        raise Invalid(_("Choose a vendor."))
    with store.keeping_service():
        origins.approve(request.POST["vendor"], request.POST.get("origin", ""), by=request.user)
    return redirect("origins")
