"""Alerts and webhooks."""

from typing import Literal

from ninja import Router, Status

from dshweb.alerts import delivery, incidents, webhooks
from dshweb.alerts.models import Webhook
from dshweb.core.api import SEE, SERVER, ApiRequest, RequestBody
from dshweb.search.engine import run_on_engine
from providers.replies import Json

router = Router()

MOST_RESOLVED = 200


class NewWebhook(RequestBody):
    name: str
    format: Literal["json", "slack", "feishu", "dingtalk"]
    url: str
    secret: str = ""
    language: str = "en"


@router.get("/alerts", auth=SEE)
def list_alerts(request: ApiRequest, state: Literal["open", "resolved"] = "open") -> list[Json]:
    """Those that are open, or the 200 last resolved."""
    if state == "open":
        return [delivery.record(incident) for incident in incidents.open_for(request.auth)]
    return [delivery.record(incident) for incident in incidents.closed_for(request.auth)[:MOST_RESOLVED]]


@router.get("/webhooks", auth=SERVER)
def list_webhooks(request: ApiRequest) -> list[Json]:
    return [_webhook(webhook) for webhook in webhooks.list_webhooks()]


@router.post("/webhooks", auth=SERVER, response={201: Json})
def add_webhook(request: ApiRequest, body: NewWebhook) -> Status[Json]:
    """The URL and the secret are never given back."""
    return Status(201, _webhook(webhooks.add(**body.model_dump(), by=request.auth)))


@router.post("/webhooks/{int:webhook_id}/test", auth=SERVER)
def test_webhook(request: ApiRequest, webhook_id: int) -> Json:
    error = run_on_engine(request, delivery.send_test, webhooks.get(webhook_id))
    return {"ok": not error, "message": error or None}


@router.delete("/webhooks/{int:webhook_id}", auth=SERVER, response={204: None})
def delete_webhook(request: ApiRequest, webhook_id: int) -> Status[None]:
    webhooks.delete(webhook_id, by=request.auth)
    return Status(204, None)


def _webhook(webhook: Webhook) -> Json:
    about = {"id": webhook.pk, "name": webhook.name, "format": webhook.format, "language": webhook.language}
    return about | {"signed": webhook.signed, "triedAt": webhook.tried_at, "error": webhook.error or None}
