"""The API for alerts and webhooks."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from dshweb.alerts import delivery, incidents, webhooks
from dshweb.alerts.models import WebhookFormat
from dshweb.core.api import BY_VALUE, SEE, SERVER, ApiRequest, ApiRouter, NullIfEmpty, RequestBody, ResponseBody
from dshweb.search.engine import run_on_engine

router = ApiRouter()

MAX_RESOLVED_ALERTS = 200

TimeText = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class NewWebhook(RequestBody):
    name: str
    format: Annotated[WebhookFormat, BY_VALUE]
    url: str
    secret: str = ""
    language: str = "en"


class AlertResponse(ResponseBody):
    id: int
    kind: str
    title: str
    detail: str
    remedy: str
    facts: dict[str, Any] = Field(description="The names and figures behind the text; they depend on `kind`")
    opened_at: TimeText
    resolved_at: TimeText | None


class WebhookResponse(ResponseBody):
    id: int
    name: str
    format: str
    language: str
    signed: bool = Field(description="Whether it has a secret to sign its messages with")
    tried_at: datetime | None = Field(description="When a message was last sent to it")
    error: NullIfEmpty = Field(description="Why that message was not accepted")


class WebhookTestResponse(ResponseBody):
    ok: bool
    message: NullIfEmpty = Field(description="What went wrong")


@router.get("/alerts", auth=SEE)
def list_alerts(request: ApiRequest, state: Literal["open", "resolved"] = "open") -> list[AlertResponse]:
    """Those that are open, or the 200 last resolved."""
    viewer = request.auth
    listed = incidents.open_for(viewer) if state == "open" else incidents.closed_for(viewer)[:MAX_RESOLVED_ALERTS]
    return [AlertResponse.model_validate(delivery.record(incident)) for incident in listed]


@router.get("/webhooks", auth=SERVER)
def list_webhooks(request: ApiRequest) -> list[WebhookResponse]:
    return [WebhookResponse.model_validate(webhook) for webhook in webhooks.list_webhooks()]


@router.post("/webhooks", auth=SERVER, response={201: WebhookResponse})
def add_webhook(request: ApiRequest, body: NewWebhook) -> WebhookResponse:
    """The URL and the secret are never given back."""
    return WebhookResponse.model_validate(webhooks.add(**body.model_dump(), by=request.auth))


@router.post("/webhooks/{int:webhook_id}/test", auth=SERVER)
def test_webhook(request: ApiRequest, webhook_id: int) -> WebhookTestResponse:
    error = run_on_engine(request, delivery.send_test, webhooks.get(webhook_id))
    return WebhookTestResponse(ok=not error, message=error)


@router.delete("/webhooks/{int:webhook_id}", auth=SERVER, response={204: None})
def delete_webhook(request: ApiRequest, webhook_id: int) -> None:
    webhooks.delete(webhook_id, by=request.auth)
