"""Open and past alerts, and the webhooks that they go to."""

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.alerts import delivery, incidents, webhooks
from dshweb.alerts.forms import WebhookForm
from dshweb.alerts.models import WebhookFormat
from dshweb.core.forms import clean_post
from dshweb.core.views.access import PageRequest
from dshweb.search.engine import run_on_engine

PER_PAGE = 20


def list_alerts(request: PageRequest) -> HttpResponse:
    resolved = Paginator(incidents.closed_for(request.user), PER_PAGE).get_page(request.GET.get("page"))
    context = {"alerts": incidents.open_for(request.user), "page": resolved, "oob": request.htmx}
    return render(request, "alerts/_list.html" if request.htmx else "alerts/index.html", context)


def list_webhooks(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        added = webhooks.add(**clean_post(request, WebhookForm), by=request.user)
        messages.success(request, _("Added %(name)s. Send it a test.") % {"name": added.name})
        return redirect("webhooks")
    context = {"webhooks": webhooks.list_webhooks(), "formats": WebhookFormat.choices, "languages": settings.LANGUAGES}
    return render(request, "alerts/webhooks.html", context)


def test_webhook(request: PageRequest, webhook_id: int) -> HttpResponse:
    run_on_engine(request, delivery.send_test, webhooks.get(webhook_id))
    return render(request, "alerts/_webhook_state.html", {"webhook": webhooks.get(webhook_id)})


def delete_webhook(request: PageRequest, webhook_id: int) -> HttpResponse:
    deleted = webhooks.delete(webhook_id, by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": deleted.name})
    return redirect("webhooks")
