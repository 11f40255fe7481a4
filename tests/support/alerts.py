from datetime import UTC, datetime

import pytest
import time_machine

from dshweb.alerts import delivery, incidents
from dshweb.alerts.models import Delivery
from dshweb.demo.chat import ChatSimulator


@pytest.fixture
def clock():
    """Ten days into a month of 31."""
    with time_machine.travel(datetime(2031, 3, 11, tzinfo=UTC)) as traveller:
        yield traveller


@pytest.fixture
def chat(settings):
    service = ChatSimulator().start()
    settings.TRUSTED_UPSTREAMS = {*settings.TRUSTED_UPSTREAMS, service.url}
    yield service
    service.stop()


@pytest.fixture
def news(site, chat):
    """Does the background work, and returns the first line of each new message that a webhook got."""
    site.api("POST", "webhooks", {"name": "team", "format": "json", "url": chat.address("json")})

    def since_last_time():
        seen = len(chat.messages)
        incidents.review()
        incidents.review()
        for _round in range(Delivery.objects.count()):
            site.run(delivery.send_due)
        return [message.splitlines()[0].removeprefix("dshweb: ") for message in chat.messages[seen:]]

    return since_last_time
