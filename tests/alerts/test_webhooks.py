import asyncio
import hmac
from datetime import timedelta

import orjson
import pytest
from django.core import serializers

from dshweb.alerts import delivery, incidents
from dshweb.alerts.models import Delivery, Webhook
from dshweb.team.models import AuditEvent
from providers.simulation import SimulatedResponse
from tests.support.usage import text


def add(site, chat, format, **more):
    body = {"name": format, "format": format, "url": chat.address(format)} | more
    return f"webhooks/{site.api('POST', 'webhooks', body)['id']}"


@pytest.mark.parametrize("format", ["feishu", "dingtalk"])
def test_a_signature_is_accepted_and_a_refusal_inside_a_200_is_a_failure(site, chat, format):
    right, wrong = add(site, chat, format, secret=chat.sign_with()), add(site, chat, format, name="b", secret="wrong")
    for _signature in range(8):  # some will hold a + or a /
        assert site.api("POST", f"{right}/test") == {"ok": True, "message": None}
    refused = site.api("POST", f"{wrong}/test")
    assert not refused["ok"]
    assert {"feishu": "19021", "dingtalk": "310000"}[format] in refused["message"]
    assert len(chat.messages) == 8
    chat.script(SimulatedResponse(200, b"<html>Sign in to the proxy</html>"))
    assert not site.api("POST", f"{right}/test")["ok"]


def add_an_entry_without_a_key(site, youcom):
    """Beside one that serves, so that its empty pool is the only incident."""
    site.add_entry(youcom, id="serving", apiKey=youcom.add_key())
    site.add_entry(youcom)


def test_two_workers_keep_one_pace_through_a_backlog_for_dingtalk(clock, site, chat, tavily):
    for pool in "ABC":
        site.add_entry(
            tavily, *(f"tvly-dev-{pool}{n:031}" for n in range(9)), tavily.add_key(), id=pool, apiKeyEnv=pool
        )
        site.search(entry=pool)
    incidents.review()
    add(site, chat, "dingtalk")

    for _round in range(90):  # two workers, each with a round every three seconds
        site.run(delivery.send_due)
        clock.shift(timedelta(seconds=1.5))

    assert len(chat.messages) == len(chat.requests) == 27


def test_dingtalks_own_limit_is_not_blamed_on_the_secret(site, chat):
    webhook = add(site, chat, "dingtalk")

    *_accepted, refused = [site.api("POST", f"{webhook}/test") for _ in range(21)]

    assert "too many messages" in refused["message"]
    assert "secret" not in refused["message"]


def test_plain_json_carries_the_facts_and_a_signature(site, chat, youcom):
    add(site, chat, "json", secret="s3cret")
    add_an_entry_without_a_key(site, youcom)
    incidents.review()
    site.run(delivery.send_due)
    (request,) = chat.requests
    assert (request.body["event"], request.body["incident"]["facts"]["pool"]) == ("opened", "YDC_API_KEY")
    signature = hmac.new(b"s3cret", orjson.dumps(request.body), "sha256").hexdigest()
    assert request.headers["x-dshweb-signature"] == f"sha256={signature}"


@pytest.mark.parametrize("format", ["slack", "feishu", "dingtalk"])
def test_a_label_cannot_mention_anyone_or_become_a_link(site, chat, tavily, format):
    site.add_entry(tavily, "tvly-dev-" + "0" * 32, tavily.add_key())
    site.change_key(0, label='<!channel> <at user_id="all"></at> <@U1|x>')
    site.search()
    incidents.review()
    add(site, chat, format)  # after the incident began
    site.run(delivery.send_due)
    (message,) = chat.messages
    assert "!channel" in message
    assert not set("<>") & set(message)
    assert chat.requests[0].body.get("mrkdwn") is False or "@" not in message


def test_messages_are_retried_in_order_and_one_webhook_holds_up_no_other(clock, site, chat, youcom):
    add(site, chat, "slack")
    add_an_entry_without_a_key(site, youcom)
    incidents.review()
    site.switch("youcom", False)
    incidents.review()

    async def two_workers(engine):
        await asyncio.gather(delivery.send_due(engine), delivery.send_due(engine))

    for wait, failure in zip(
        delivery.RETRY_DELAYS,
        [SimulatedResponse(500), SimulatedResponse(0), SimulatedResponse(404, b"no_service")],
        strict=False,
    ):
        chat.script(failure)
        site.run(two_workers)
        site.run(two_workers)
        assert chat.messages == []
        clock.shift(wait)
    site.api("POST", "webhooks", {"name": "other", "format": "json", "url": chat.address("json")})
    assert "Alerts do not reach slack The service answered 404 (no_service)." in text(site.signed_in().get("/"))
    for _round in range(3):
        site.run(two_workers)
        clock.shift(timedelta(seconds=2))
    assert ["Resolved" in message for message in chat.messages] == [False, True]
    assert len(chat.requests) == 5
    assert "Alerts do not reach" not in text(site.signed_in().get("/"))


def test_a_message_is_given_up_in_the_end_and_a_passing_test_ends_its_wait(clock, site, chat, youcom):
    webhook = add(site, chat, "slack")
    add_an_entry_without_a_key(site, youcom)
    incidents.review()
    chat.script(*[SimulatedResponse(500)] * 13)
    for _try in range(len(delivery.RETRY_DELAYS) + 1):
        site.run(delivery.send_due)
        clock.shift(timedelta(days=1))
    assert not Delivery.objects.exists()

    site.switch("youcom", False)
    incidents.review()
    for _try in range(4):
        clock.shift(timedelta(days=1))
        site.run(delivery.send_due)
    assert site.api("POST", f"{webhook}/test")["ok"]
    clock.shift(timedelta(seconds=2))
    site.run(delivery.send_due)
    assert "Resolved" in chat.messages[-1]


def test_the_url_and_the_secret_never_come_back(site, chat, caplog):
    webhook, browser = add(site, chat, "dingtalk", secret=chat.sign_with()), site.signed_in()
    said = ""
    echo = chat.address("dingtalk") + chat.secret
    for reply in (
        SimulatedResponse(200, {"errcode": 1, "errmsg": echo}),
        SimulatedResponse(400, echo.encode()),
        SimulatedResponse(0),
    ):
        chat.script(reply)
        said += str(site.api("POST", f"{webhook}/test")) + browser.get("/alerts/webhooks/").text
    said += site.get("/api/v1/webhooks").text + caplog.text
    said += serializers.serialize("json", [*Webhook.objects.all(), *AuditEvent.objects.all()])
    for secret in chat.token, chat.secret, chat.url.removeprefix("http://"):
        assert secret not in said
    site.api("DELETE", webhook)
    actions = [event["action"] for event in site.api("GET", "audit?action=webhook.")["events"]]
    assert actions == ["webhook.delete", "webhook.add"]


def test_the_address_guard_holds_when_adding_and_when_sending(site, chat, settings):
    webhook = add(site, chat, "slack")
    settings.TRUSTED_UPSTREAMS = set()
    assert site.api("POST", f"{webhook}/test") == {"ok": False, "message": "Blocked address."}
    for url in chat.address("slack"), chat.address("slack").replace("http:", "https:"):
        answer = site.post("/api/v1/webhooks", json={"name": "b", "format": "slack", "url": url})
        assert "DSHWEB_TRUSTED_UPSTREAMS" in answer.json()["error"]["fields"]["url"]
    assert not chat.requests


def test_a_redirect_is_not_followed(site, chat):
    chat.script(SimulatedResponse(307, headers={"Location": chat.address("json")}))
    assert not site.api("POST", f"{add(site, chat, 'json')}/test")["ok"]
    assert len(chat.requests) == 1


def test_bad_input_names_its_field_and_stores_nothing(site, chat):
    add(site, chat, "slack")
    good = {"name": "new", "format": "slack", "url": chat.address("slack")}
    for field, value in [
        ("name", " "),
        ("name", "slack"),
        ("name", "a\0b"),
        ("name", chat.address("slack")),
        ("url", "hook"),
        ("url", chat.address("slack").replace("//", "//me:pw@")),
        ("secret", "for slack"),
        ("language", "fr"),
        ("format", "irc"),
    ]:
        answer = site.post("/api/v1/webhooks", json=good | {field: value})
        assert list(answer.json()["error"]["fields"]) == [field]
        assert chat.token not in answer.text
    assert Webhook.objects.count() == 1
    assert site.post(f"/api/v1/webhooks/{10**30}/test").status_code == 404
