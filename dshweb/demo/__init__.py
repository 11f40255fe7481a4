"""The sample team, keys, history and traffic of `dshweb demo`."""

import random
import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

import httpx
from django.conf import settings
from django.db import connection
from django.utils import timezone

from dshweb.alerts import webhooks
from dshweb.demo import sample_calls, sample_keys
from dshweb.demo.chat import ChatSimulator
from dshweb.entries import plugins, store
from dshweb.pools.models import Key
from dshweb.team import members, tokens
from dshweb.team.models import Role
from providers.simulation import Simulator

QUERIES = ["htmx polling", "sqlite wal mode", "json schema unions", "aes-gcm nonce reuse", "otter diet"]


def start(simulators: Mapping[str, Simulator], url: str) -> str:
    """Fill the empty installation, start the traffic, and return the sample members' password."""
    settings.DEMO_BASES = {vendor_id: simulator.url for vendor_id, simulator in simulators.items()}
    password = secrets.token_urlsafe(9)
    password_hash = members.hash_password(password)
    team = {
        name: members.add(name, name if name in Role.values else Role.MEMBER, password_hash, by=None)
        for name in sample_calls.MEMBERS
    }
    admin = team["admin"]
    for name, route in sample_calls.ENTRIES.items():
        plugin = plugins.get(name)
        assert plugin.vendor
        simulators[plugin.vendor.id].delay = route.milliseconds / 1000
        store.create(name, name, plugin.demo_base, enabled=True, by=admin)
    keys = sample_keys.add_keys(simulators, admin)
    past = sample_calls.write(team, keys)
    sample_keys.bring_up_to_date(simulators, keys, past)
    sample_keys.set_budgets(admin)

    chat = ChatSimulator().start()
    settings.TRUSTED_UPSTREAMS = frozenset({*settings.TRUSTED_UPSTREAMS, chat.url})
    webhooks.add("On-call channel", "slack", chat.address("slack"), "", "en", by=admin)
    webhooks.add("Platform group", "feishu", chat.address("feishu"), chat.sign_with(), "zh-hans", by=admin)

    tokens.create(team["research-agent"], "server", by=admin)  # idle, so that it stays just under its budget
    team["research-agent"].tokens.update(last_used_at=timezone.now())
    issued = [tokens.create(team[role], "laptop", by=team[role]).reveal() for role in Role.values]
    issued.append(tokens.create(team["ci-runner"], "pipeline", by=admin).reveal())
    threading.Thread(target=_search_forever, args=[url, issued], daemon=True).start()
    return password


def _search_forever(url: str, issued: list[str]) -> None:
    while Key.objects.filter(checked_at=None, check_error="").exists():
        time.sleep(0.5)
    sample_keys.note_resets()
    connection.close()
    with httpx.Client(trust_env=False) as client:
        while True:
            body = {"query": random.choice(QUERIES), "entry": sample_calls.choose_entry(random.Random())}
            with suppress(httpx.HTTPError):
                client.post(f"{url}/gateway/v1/search", json=body, headers={"X-API-Key": random.choice(issued)})
            time.sleep(random.uniform(4, 12))
