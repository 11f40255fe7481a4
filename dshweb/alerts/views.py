"""Open and past alerts, and the webhooks that they go to."""

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.alerts import delivery, incidents, webhooks
from dshweb.alerts.models import WebhookFormat
from dshweb.core.views.access import PageRequest
from dshweb.search.engine import run_on_engine

PER_PAGE = 20


def index(request: PageRequest) -> HttpResponse:
    polling = "HX-Request" in request.headers
    context = {
        "alerts": incidents.open_for(request.user),
        "page": Paginator(incidents.closed_for(request.user), PER_PAGE).get_page(request.GET.get("page")),
        "oob": polling,
    }
    return render(request, "alerts/_list.html" if polling else "alerts/index.html", context)


def hooks(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        name, format, url, secret, language = (
            request.POST.get(field, "") for field in ("name", "format", "url", "secret", "language")
        )
        added = webhooks.add(name, format, url, secret, language, by=request.user)
        messages.success(request, _("Added %(name)s. Send it a test.") % {"name": added.name})
        return redirect("webhooks")
    context = {"webhooks": webhooks.list_webhooks(), "formats": WebhookFormat.choices, "languages": settings.LANGUAGES}
    return render(request, "alerts/webhooks.html", context)


def test(request: PageRequest, webhook_id: int) -> HttpResponse:
    run_on_engine(request, delivery.send_test, webhooks.get(webhook_id))
    return render(request, "alerts/_webhook_state.html", {"webhook": webhooks.get(webhook_id)})


def delete(request: PageRequest, webhook_id: int) -> HttpResponse:
    messages.success(request, _("Deleted %(id)s.") % {"id": webhooks.delete(webhook_id, by=request.user).name})
    return redirect("webhooks")
