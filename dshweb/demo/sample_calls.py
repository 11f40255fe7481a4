"""Thirty days of made-up calls, with an outage and a key that ran dry, written as the gateway would have."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from math import cos, pi
from typing import NamedTuple

from django.utils import timezone

from dshweb.alerts import conditions
from dshweb.alerts.models import Incident, IncidentKind
from dshweb.core.causes import Cause
from dshweb.core.db.locks import write_lock
from dshweb.core.db.sql import to_db_time
from dshweb.pools.models import Key
from dshweb.team import budgets
from dshweb.team.models import Member
from dshweb.usage import rollups
from dshweb.usage.models import OK
from dshweb.usage.sql import NewAttempt, NewCall, insert_rows


class SampleEntry(NamedTuple):
    share: int
    milliseconds: int
    keys: tuple[str, ...]  # their labels


class SampleAttempt(NamedTuple):
    at: datetime
    member: str
    entry: str
    key: str
    outcome: str
    milliseconds: int
    first: bool = True

    @property
    def credits(self) -> int:
        return int(self.outcome in (OK, Cause.TIMEOUT))


DAYS = 30
CALLS_AN_HOUR = 22
MEMBERS = {"admin": 2, "editor": 3, "member": 4, "research-agent": 8, "ci-runner": 5}  # with their shares
TOKENS = dict.fromkeys(MEMBERS, "laptop") | {"research-agent": "server", "ci-runner": "pipeline"}
ENTRIES = {
    "web-search-tavily": SampleEntry(6, 820, ("Production", "Production", "Production", "Staging")),
    "web-search-tinyfish": SampleEntry(2, 430, ("Crawler",)),
    "youcom": SampleEntry(1, 610, ("News",)),
}
TAVILY = "web-search-tavily"
SPENT_KEY, REVOKED_KEY = "Research", "Old laptop"
_STATUSES = {OK: 200, Cause.WRONG_KEY: 401, Cause.RATE_LIMIT: 429, Cause.NO_CREDIT: 432, Cause.OUTAGE: 503}


def write(team: Mapping[str, Member], keys: Mapping[str, Key]) -> list[SampleAttempt]:
    now = timezone.now()
    outage = now - timedelta(days=9, hours=2), now - timedelta(days=9)
    tries = list(_tries(now, outage))
    spent: Counter[tuple[int, date]] = Counter()
    calls: list[NewCall] = []
    attempts = []
    with write_lock(ledger_ids=len(tries)) as ids:
        for row_id, each in zip(ids, tries, strict=True):
            key, member, at, outcome = keys[each.key], team[each.member], to_db_time(each.at), str(each.outcome)
            if each.first:
                via = "v1" if each.member == "ci-runner" else "dsh"
                calls.append(NewCall(row_id, at, member.pk, None, TOKENS[each.member], via, "search", True, each.entry))
            calls[-1] = calls[-1]._replace(outcome=outcome, milliseconds=each.milliseconds if outcome == OK else 0)
            sent = row_id, calls[-1].id, at, each.entry, False, key.pool_id, key.pk, key.mask
            attempts.append(NewAttempt(*sent, outcome, each.credits, _STATUSES.get(outcome), each.milliseconds))
            spent[member.pk, each.at.date()] += each.credits
        insert_rows(calls, attempts)
        budgets.charge(spent)
    while rollups.roll_up():
        pass
    failed = sum(each.outcome == Cause.OUTAGE and each.at > outage[1] - conditions.RECENT for each in tries)
    facts = {"entry": TAVILY, "vendor": "Tavily", "cause": Cause.OUTAGE, "failures": failed, "calls": failed}
    Incident.objects.create(
        kind=IncidentKind.VENDOR_FAILING, subject=TAVILY, facts=facts, opened_at=outage[0], closed_at=outage[1]
    )
    return tries


def choose_entry(chance: random.Random) -> str:
    return chance.choices(list(ENTRIES), [route.share for route in ENTRIES.values()])[0]


def _tries(now: datetime, outage: tuple[datetime, datetime]) -> Iterator[SampleAttempt]:
    chance = random.Random(1)
    mishaps = [
        (now - timedelta(minutes=25), SPENT_KEY, Cause.NO_CREDIT),
        (now - timedelta(minutes=12), REVOKED_KEY, Cause.WRONG_KEY),
    ]
    at = now - timedelta(days=DAYS)
    while (at := at + timedelta(hours=chance.expovariate(_rate(at, now)))) < now:
        (member,) = chance.choices(list(MEMBERS), list(MEMBERS.values()))
        entry = choose_entry(chance)
        route = ENTRIES[entry]
        key = chance.choice(route.keys)
        answer = SampleAttempt(at, member, entry, key, OK, round(route.milliseconds * chance.lognormvariate(0, 0.35)))
        refused = answer._replace(milliseconds=chance.randint(60, 140))
        if entry == TAVILY and outage[0] <= at < outage[1]:
            yield refused._replace(outcome=Cause.OUTAGE)
        elif entry == TAVILY and mishaps and at > mishaps[0][0]:
            _when, key, cause = mishaps.pop(0)
            yield refused._replace(key=key, outcome=cause)
            yield answer._replace(first=False)
        elif entry == TAVILY and chance.random() < 0.02:
            yield refused._replace(key="Staging", outcome=Cause.RATE_LIMIT)
            yield answer._replace(key="Production", first=False)
        elif chance.random() < 0.008:
            yield answer._replace(outcome=Cause.TIMEOUT, milliseconds=30_000)
        else:
            yield answer


def _rate(at: datetime, now: datetime) -> float:
    """Calls an hour. The team's day peaks shortly before whenever the demo starts, and its week has a weekend."""
    days_ago = (now - at) / timedelta(days=1)
    weekend = int(days_ago + 0.5) % 7 in (3, 4)
    time_of_day = 1.2 + 0.85 * cos(2 * pi * (days_ago - 0.1))
    return CALLS_AN_HOUR * time_of_day * (0.45 if weekend else 1) * (1.1 - days_ago / 90)
