"""Approving an origin for a vendor's keys."""

from allauth.core import ratelimit
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.errors import ForbiddenError
from dshweb.core.forms import clean_post
from dshweb.core.views.access import PageRequest
from dshweb.entries import store
from dshweb.origins import approvals
from dshweb.origins.forms import OriginForm
from dshweb.origins.models import ApprovedOrigin
from providers import vendors


def list_origins(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        return _approve(request)
    approved = ApprovedOrigin.objects.select_related("approved_by").order_by("vendor", "origin")
    context = {
        "approved": [(row, vendors().get(row.vendor)) for row in approved],
        "vendors": [(vendor.id, vendor.name) for vendor in vendors().values()],
        "trusted": sorted(settings.TRUSTED_UPSTREAMS),
    }
    return render(request, "origins/index.html", context)


def withdraw_origin(request: PageRequest, origin_id: int) -> HttpResponse:
    approvals.withdraw(origin_id, by=request.user)
    return redirect("origins")


def _approve(request: PageRequest) -> HttpResponse:
    if not ratelimit.consume(request, action="reauthenticate"):
        raise ForbiddenError(_("Too many tries. Wait a minute."))
    data = clean_post(request, OriginForm)
    if not request.user.check_password(data["password"]):
        raise ForbiddenError(_("That is not your password."), field="password")
    with store.preserve_first_choice():
        approvals.approve(data["vendor"], data["origin"], by=request.user)
    return redirect("origins")
