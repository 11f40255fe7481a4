"""Sending messages to webhooks. Each webhook's messages go in order, and one that fails is tried again later."""

import asyncio
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from dshweb.alerts import notices, webhook_formats
from dshweb.alerts.models import Delivery, Incident, Webhook, WebhookEvent, WebhookFormat
from dshweb.core.causes import CallError
from dshweb.core.db.locks import write_lock
from dshweb.core.db.threads import in_thread
from dshweb.search.engine import Engine
from providers.replies import Json

TIMEOUT_SECONDS = 10
REPLY_BYTES = 64 * 1024
LEASE = timedelta(minutes=1)  # if the worker that claimed a message has not finished by then, another may
RETRY_DELAYS = [timedelta(minutes=minutes) for minutes in (0.25, 1, 5, 15, 60, 180, 360, 720)]
# The least time between two messages. DingTalk takes 20 a minute, and this leaves room for someone's tests.
MIN_INTERVALS: dict[str, timedelta] = {
    WebhookFormat.DINGTALK: timedelta(seconds=4),
    WebhookFormat.FEISHU: timedelta(seconds=1),
    WebhookFormat.SLACK: timedelta(seconds=1),
}


async def send_due(engine: Engine) -> None:
    """At most one message for each webhook in a round."""
    await asyncio.gather(*(_deliver(engine, delivery) for delivery in await in_thread(_claim_due)))


async def send_test(engine: Engine, webhook: Webhook) -> str:
    """Return what went wrong, or "" if the message was accepted."""
    with translation.override(webhook.language):
        message = {"event": WebhookEvent.TEST.value, "text": f"dshweb: {_('This is a test. Alerts will arrive here.')}"}
    error = await _send(engine, webhook, message)
    await in_thread(_record_test, webhook, error)
    return error


def record(incident: Incident) -> Json:
    """An incident as a JSON webhook and the API give it."""
    notice = notices.describe(incident)
    return {
        "id": incident.pk,
        "kind": incident.kind,
        "title": notice.title,
        "detail": notice.detail,
        "remedy": notice.remedy,
        "facts": incident.facts,
        "openedAt": incident.opened_at.isoformat(),
        "resolvedAt": incident.closed_at.isoformat() if incident.closed_at else None,
    }


def _message(delivery: Delivery) -> Json:
    with translation.override(delivery.webhook.language), timezone.override(UTC):
        about = record(delivery.incident)
        if delivery.event == WebhookEvent.RESOLVED:
            lines = [_("Resolved: %(title)s") % about]
        else:
            lines = [about["title"], about["detail"], about["remedy"]]
    if settings.PUBLIC_URL:
        lines.append(f"{settings.PUBLIC_URL}/")
    # The product's name leads every message, so that it can be a bot's required keyword.
    return {"event": delivery.event, "incident": about, "text": "dshweb: " + "\n".join(lines)}


async def _deliver(engine: Engine, delivery: Delivery) -> None:
    await in_thread(_record_delivery, delivery, await _send(engine, delivery.webhook, _message(delivery)))


async def _send(engine: Engine, webhook: Webhook, message: Json) -> str:
    url, secret = await in_thread(webhook.unseal)
    post = webhook_formats.build_request(webhook.format, message, url, secret)
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            reply = await engine.client.send("POST", post.url, limit=REPLY_BYTES, headers=post.headers, body=post.body)
    except TimeoutError:
        return _("The service did not answer in time.")
    except CallError as failure:
        return f"{failure.cause.label}."  # its message names the host, and at some services that is the secret
    return webhook_formats.refusal(webhook.format, reply)


def _claim_due() -> list[Delivery]:
    now = timezone.now()
    oldest_of_each = Delivery.objects.values("webhook").annotate(first=Min("pk")).values("first")
    due = Delivery.objects.filter(pk__in=oldest_of_each, due_at__lte=now).select_related("webhook", "incident")
    if not due.exists():
        return []
    with write_lock():
        claimed = [delivery for delivery in due if _may_send(delivery.webhook, now)]
        Delivery.objects.filter(pk__in=[delivery.pk for delivery in claimed]).update(due_at=now + LEASE)
    return claimed


def _may_send(webhook: Webhook, now: datetime) -> bool:
    """The time of its last message is in the database, so all workers together keep one pace."""
    return webhook.tried_at is None or now - webhook.tried_at >= MIN_INTERVALS.get(webhook.format, timedelta())


def _record_delivery(delivery: Delivery, error: str) -> None:
    with write_lock():
        _record_last_try(delivery.webhook, error)
        row = Delivery.objects.filter(pk=delivery.pk)
        if error and delivery.tries < len(RETRY_DELAYS):
            row.update(tries=delivery.tries + 1, due_at=timezone.now() + RETRY_DELAYS[delivery.tries])
        else:
            row.delete()


def _record_test(webhook: Webhook, error: str) -> None:
    with write_lock():
        _record_last_try(webhook, error)
        if not error:  # it works again, so what is waiting need not sit out a long pause
            soon = timezone.now() + LEASE
            Delivery.objects.filter(webhook=webhook, due_at__gt=soon).update(due_at=timezone.now())


def _record_last_try(webhook: Webhook, error: str) -> None:
    Webhook.objects.filter(pk=webhook.pk).update(tried_at=timezone.now(), error=error[:400])
