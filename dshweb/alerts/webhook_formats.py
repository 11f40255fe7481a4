"""How to send a message to each chat service, and how to tell that the service has refused it."""

import base64
import hmac
import html
import re
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

import orjson
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.alerts.models import WebhookFormat
from providers.replies import Json, Reply, dig

# Feishu reads <at> tags and [links](…) even in plain text, and neither it nor DingTalk has an escape for them.
_LOOKALIKES = str.maketrans("<>@[]", "＜＞＠［］")
# These two refuse a message inside a 200, with a code in one of these fields.
_CODE_FIELDS: dict[str, list[str]] = {WebhookFormat.FEISHU: ["code", "StatusCode"], WebhookFormat.DINGTALK: ["errcode"]}
_TOO_FAST = {130101, 410100, 11232}  # DingTalk's two codes for it, and Feishu's


@dataclass(frozen=True, repr=False)
class WebhookRequest:
    url: str
    body: Json
    headers: dict[str, str] = field(default_factory=dict)


def build_request(format: str, message: Json, url: str, secret: str) -> WebhookRequest:
    """A JSON webhook gets the whole message, and a chat service only its `text`."""
    now, text = timezone.now(), message["text"]
    if format == WebhookFormat.SLACK:
        return WebhookRequest(url, {"text": html.escape(text, quote=False), "mrkdwn": False, "unfurl_links": False})
    if format == WebhookFormat.FEISHU:
        body: Json = {"msg_type": "text", "content": {"text": text.translate(_LOOKALIKES)}}
        if secret:
            seconds = str(int(now.timestamp()))
            body |= {"timestamp": seconds, "sign": _sign(key=f"{seconds}\n{secret}", text="")}
        return WebhookRequest(url, body)
    if format == WebhookFormat.DINGTALK:
        if secret:
            stamp, parts = int(now.timestamp() * 1000), urlsplit(url)
            signature = urlencode({"timestamp": stamp, "sign": _sign(key=secret, text=f"{stamp}\n{secret}")})
            url = parts._replace(query="&".join(filter(None, [parts.query, signature]))).geturl()
        return WebhookRequest(url, {"msgtype": "text", "text": {"content": text.translate(_LOOKALIKES)}})
    body = message | {"sentAt": now.isoformat()}
    signature = hmac.digest(secret.encode(), orjson.dumps(body), "sha256").hex()
    return WebhookRequest(url, body, {"X-Dshweb-Signature": f"sha256={signature}"} if secret else {})


def refusal(format: str, reply: Reply) -> str:
    """Why the message was not accepted, or "". A reply may quote the URL, so only its codes are repeated."""
    codes = (dig(reply.json, name) for name in _CODE_FIELDS.get(format, ()))
    code = next((code for code in codes if isinstance(code, int)), None)
    if code:
        advice = _("Check the URL, the signing secret, this server's clock, and the bot's keywords and IP list.")
        if code in _TOO_FAST:
            advice = _("The bot has had too many messages. Check whether anything else sends to it.")
        return f"{_('The service refused the message with the code %(code)d.') % {'code': code}} {advice}"
    if not reply.is_success:
        word = re.fullmatch(rb"[a-z]+(_[a-z]+){1,5}", reply.body) if format == WebhookFormat.SLACK else None
        status = f"{reply.status} ({word[0].decode()})" if word else reply.status
        return _("The service answered %(status)s.") % {"status": status}
    if code is None and format in _CODE_FIELDS:
        return _("The address answered, but not as %(service)s does.") % {"service": WebhookFormat(format).label}
    return ""


def _sign(*, key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()
