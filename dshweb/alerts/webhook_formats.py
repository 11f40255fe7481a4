"""How to send a message to each chat service, and how to tell that the service has refused it."""

import base64
import hmac
import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlencode, urlsplit

import orjson
from django.utils.translation import gettext as _

from dshweb.alerts.models import WebhookFormat
from providers.replies import Json, Reply, dig

# Feishu reads <at> tags and [links](…) even in plain text, and neither it nor DingTalk has an escape for them.
_LOOKALIKES = str.maketrans("<>@[]", "＜＞＠［］")
_TOO_FAST = {130101, 410100, 11232}  # DingTalk's two codes for it, and Feishu's


@dataclass(frozen=True)
class WebhookMessage:
    text: str
    record: Json  # the same message as data, for a program


@dataclass(frozen=True, repr=False)
class WebhookRequest:
    url: str
    body: Json
    headers: dict[str, str] = field(default_factory=dict)


def post(format: str, message: WebhookMessage, url: str, secret: str, now: datetime) -> WebhookRequest:
    return _WRITERS[format](message, url, secret, now)


def refusal(format: str, reply: Reply) -> str:
    """Why the message was not accepted, or "". A reply may quote the URL, so only its codes are repeated."""
    code = {
        WebhookFormat.FEISHU.value: _first(dig(reply.json, "code"), dig(reply.json, "StatusCode")),
        WebhookFormat.DINGTALK.value: _first(dig(reply.json, "errcode")),
    }.get(format)
    if code:
        advice = _("Check the URL, the signing secret, this server's clock, and the bot's keywords and IP list.")
        if code in _TOO_FAST:
            advice = _("The bot has had too many messages. Check whether anything else sends to it.")
        return f"{_('The service refused the message with the code %(code)d.') % {'code': code}} {advice}"
    if not 200 <= reply.status < 300:
        word = re.fullmatch(rb"[a-z]+(_[a-z]+){1,5}", reply.body) if format == WebhookFormat.SLACK else None
        status = f"{reply.status} ({word[0].decode()})" if word else reply.status
        return _("The service answered %(status)s.") % {"status": status}
    if code is None and format in (WebhookFormat.FEISHU, WebhookFormat.DINGTALK):
        return _("The address answered, but not as %(service)s does.") % {"service": WebhookFormat(format).label}
    return ""


def _json(message: WebhookMessage, url: str, secret: str, now: datetime) -> WebhookRequest:
    body = message.record | {"text": message.text, "sentAt": now.isoformat()}
    signature = hmac.digest(secret.encode(), orjson.dumps(body), "sha256").hex()
    return WebhookRequest(url, body, {"X-Dshweb-Signature": f"sha256={signature}"} if secret else {})


def _slack(message: WebhookMessage, url: str, secret: str, now: datetime) -> WebhookRequest:
    return WebhookRequest(url, {"text": html.escape(message.text, quote=False), "mrkdwn": False, "unfurl_links": False})


def _feishu(message: WebhookMessage, url: str, secret: str, now: datetime) -> WebhookRequest:
    body: Json = {"msg_type": "text", "content": {"text": message.text.translate(_LOOKALIKES)}}
    if secret:
        seconds = str(int(now.timestamp()))
        body |= {"timestamp": seconds, "sign": _sign(key=f"{seconds}\n{secret}", text="")}
    return WebhookRequest(url, body)


def _dingtalk(message: WebhookMessage, url: str, secret: str, now: datetime) -> WebhookRequest:
    if secret:
        milliseconds, parts = int(now.timestamp() * 1000), urlsplit(url)
        signature = urlencode({"timestamp": milliseconds, "sign": _sign(key=secret, text=f"{milliseconds}\n{secret}")})
        url = parts._replace(query="&".join(filter(None, [parts.query, signature]))).geturl()
    return WebhookRequest(url, {"msgtype": "text", "text": {"content": message.text.translate(_LOOKALIKES)}})


def _sign(*, key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


def _first(*values: object) -> int | None:
    return next((value for value in values if isinstance(value, int)), None)


_WRITERS: dict[str, Callable[[WebhookMessage, str, str, datetime], WebhookRequest]] = {
    WebhookFormat.JSON: _json,
    WebhookFormat.SLACK: _slack,
    WebhookFormat.FEISHU: _feishu,
    WebhookFormat.DINGTALK: _dingtalk,
}
