import random
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from dshweb.team import members
from dshweb.usage import reports, rollups
from dshweb.usage.activity import ActivityFilter
from dshweb.usage.models import Attempt, Call, RollupProgress
from tests.support.usage import write

pytestmark = pytest.mark.slow


def roll_up_all():
    while rollups.roll_up():
        pass


def counted_by_hand(since, member=None, entry=""):
    def wanted(row, call):
        return row.started_at >= since and member in (None, call.member) and entry in ("", row.entry)

    calls = [call for call in Call.objects.all() if wanted(call, call)]
    failures = sum(call.outcome not in ("ok", "pending") for call in calls)
    return (
        len(calls),
        failures,
        sum(attempt.credits for attempt in Attempt.objects.all() if wanted(attempt, attempt.call)),
    )


def figures(of):
    return of.calls, of.failures, of.credits


@pytest.mark.parametrize("seed", range(3))
def test_totals_equal_the_ledger_whenever_it_is_rolled_up(clock, admin, monkeypatch, seed):
    monkeypatch.setattr(rollups, "BATCH", 7)
    chance, unfinished = random.Random(seed), []
    team = [admin, members.add("other", "member", "!", by=None)]
    for step in range(120):
        clock.shift(timedelta(minutes=chance.choice([0, 0, 1, 50, 900])))
        after = unfinished.pop() if unfinished and chance.random() < 0.7 else None
        outcome = chance.choice(["ok", "ok", "no_credit", "timeout", "pending"])
        member = after.call.member if after else chance.choice(team)
        attempt = write(member, outcome, after=after, entry=chance.choice("ab"), credits=chance.randrange(3))
        if outcome == "no_credit":  # the call goes on to another key
            Call.objects.filter(pk=attempt.call_id).update(outcome="pending")
            unfinished.append(attempt)
        if chance.random() < 0.3:
            Call.objects.filter(attempts__outcome="pending").update(outcome="ok")
            Attempt.objects.filter(outcome="pending").update(outcome="ok", credits=5)
        if chance.random() < 0.3:
            rollups.roll_up()
        if step % 20 == 19:
            for over in reports.RANGES.values():
                member, entry = chance.choice([None, *team]), chance.choice(["", "a"])
                report = reports.summarize(over, ActivityFilter(member, entry))
                since = report.series[0][0]
                assert figures(report.total) == counted_by_hand(since, member, entry)
                for name, each in report.entries:
                    assert figures(each) == counted_by_hand(since, member, name)
                for name, each in report.members:
                    assert figures(each) == counted_by_hand(since, members.get(name), entry)
                for rows in report.entries, report.members:
                    assert sum(each.calls for _name, each in rows) == report.total.calls
    assert RollupProgress.current().last_id > 50


def test_a_worker_that_is_overtaken_counts_nothing_twice(admin, monkeypatch):
    write(admin)
    lock = rollups.write_lock

    def overtaken():
        monkeypatch.setattr(rollups, "write_lock", lock)
        rollups.roll_up()
        write(admin)
        rollups.roll_up()
        return lock()

    monkeypatch.setattr(rollups, "write_lock", overtaken)
    rollups.roll_up()
    assert RollupProgress.current().last_id == Attempt.objects.latest("pk").pk
    assert reports.summarize(reports.RANGES["24h"], ActivityFilter()).total.calls == 2


def test_a_page_that_a_roll_up_overtakes_counts_nothing_twice(admin, monkeypatch):
    write(admin)
    progress = RollupProgress.current

    def then_roll_up():
        monkeypatch.setattr(RollupProgress, "current", progress)
        before = progress()
        rollups.roll_up()
        return before

    monkeypatch.setattr(RollupProgress, "current", then_roll_up)
    assert reports.summarize(reports.RANGES["24h"], ActivityFilter()).total.calls == 1


def test_old_calls_are_dropped_whole_and_the_totals_stay(clock, site, admin, monkeypatch):
    monkeypatch.setattr(rollups, "BATCH", 2)
    for _call in range(4):
        write(admin, milliseconds=900)
    refused = write(admin, "no_credit")
    clock.shift(timedelta(minutes=2))
    write(admin, after=refused)
    young = write(admin, "outage")
    clock.shift(rollups.ROWS_KEPT - timedelta(minutes=1))
    before = site.api("GET", "usage/days")

    assert not rollups.delete_old_calls()
    assert Attempt.objects.count() == 7, "rows that are not in the totals yet must stay"
    roll_up_all()
    while rollups.delete_old_calls():
        pass
    rollups.delete_old_totals()

    assert list(Attempt.objects.all()) == [young]
    assert site.api("GET", "usage/days") == before
    no_hits = {"day": "2031-03-11", "cacheHits": 0, "savedCredits": 0}
    assert before == [no_hits | {"calls": 6, "failures": 1, "credits": 5, "meanMilliseconds": 820}]


def test_latency_is_that_of_answers(admin):
    for milliseconds in range(10, 1001, 10):
        write(admin, milliseconds=milliseconds)
        if milliseconds == 500:
            roll_up_all()
    write(admin, "timeout", milliseconds=30_000)
    total = reports.summarize(reports.RANGES["7d"], ActivityFilter()).total
    assert total.mean_latency == 505
    assert 950 <= total.slow_latency <= 950 * 1.1


def test_each_range_ends_with_the_current_hour_or_day(clock, admin):
    for days in 30, 29, 7, 6, 1, 0:
        write(admin, started_at=timezone.now() - timedelta(days=days))
    roll_up_all()
    found = Counter(
        {name: reports.summarize(over, ActivityFilter()).total.calls for name, over in reports.RANGES.items()}
    )
    assert found == {"24h": 1, "7d": 3, "30d": 5}
