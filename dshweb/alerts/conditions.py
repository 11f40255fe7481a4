"""What is wrong now. It takes less to keep an incident open than to open one, so that none flaps at its threshold."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone, translation

from dshweb.alerts.models import IncidentKind
from dshweb.core.causes import CallError, Cause
from dshweb.entries import pins, snapshots
from dshweb.entries.models import Revision
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.pools import key_states
from dshweb.pools.models import Key, KeyState
from dshweb.routing import remedies
from dshweb.routing.status import ServingStatus, TeamStatus
from dshweb.team import budgets, members
from dshweb.usage import forecasts, ledger
from dshweb.usage.forecasts import Forecast
from dshweb.usage.models import CONNECTION_TEST, OK, Attempt, Call
from providers.contract import Operation
from providers.replies import Json

LOW_SHARE = 0.1
BUDGET_SHARE = 0.8
SLACK = 1.25  # how far past its threshold a figure must recover
INVALID_PER_POOL = 10  # a bad paste must not become a thousand messages

BRIEF_SECONDS = 60  # a rate limit that ends sooner than this is no incident
WANTED_FOR = timedelta(days=1)  # after a call that no entry could take

RECENT = timedelta(minutes=15)
RECENT_CALLS = 20
MIN_FAILURES = 3
ANSWERS_TO_RECOVER = 5
LONG_RUN = 10  # refusals without an answer among them, after which even a rate limit or a bad request is an incident

_VENDOR_FAULTS = {
    Cause.OUTAGE,
    Cause.NOT_SEARCHED,
    Cause.NOT_VENDOR_API,
    Cause.DNS,
    Cause.TLS,
    Cause.UNREACHABLE,
    Cause.DROPPED,
    Cause.TIMEOUT,
    Cause.BLOCKED_ADDRESS,
    Cause.NOT_ENTITLED,
}
_KEY_FAULTS = {Cause.WRONG_KEY, Cause.NO_CREDIT}  # a pool has alerts of its own for these

Open = Collection[tuple[str, str]]  # kinds and subjects


class Condition(NamedTuple):
    kind: str
    subject: str
    facts: Json | None  # None: nothing new is known, and an open incident stays as it is
    member_id: int | None = None


def current(opened: Open) -> list[Condition]:
    status = TeamStatus(snapshots.list_entries(built_in_only=True))
    entries = [entry for entry in status.entries.values() if entry.enabled and entry.plugin.vendor]
    relied_on = {entry.pool_name for entry in entries if entry.source in (KeySource.POOL, KeySource.NONE)}
    return [
        *not_serving(status, opened),
        *(
            found
            for forecast in forecasts.pool_forecasts()
            if forecast.pool.name in relied_on
            for found in _pool(forecast, opened)
        ),
        *_invalid_keys(opened),
        *(found for entry in entries for found in _vendor(entry)),
        *_budgets(opened),
    ]


def not_serving(status: TeamStatus, opened: Open) -> Iterator[Condition]:
    """Searches, and fetches, that the team relies on and that would be refused. One cause is one incident."""
    in_use = ledger.has_ever_searched() or (IncidentKind.NOT_SERVING, Operation.SEARCH) in opened
    failures = {
        service.operation: service.failure
        for service in status.services()
        if service.failure and _is_relied_on(service, status.entries, in_use)
    }
    one_cause = len(failures) > 1 and len({(one.cause, one.entry_id) for one in failures.values()}) == 1
    together = one_cause and (IncidentKind.NOT_SERVING, Operation.FETCH) not in opened
    for operation, failure in list(failures.items())[: 1 if together else None]:
        facts = {"operations": list(failures) if together else [operation], "cause": failure.cause}
        brief = failure.retry_after is not None and failure.retry_after <= BRIEF_SECONDS
        yield Condition(
            IncidentKind.NOT_SERVING, operation.value, None if brief else facts | _reasons(status, operation)
        )


def _is_relied_on(service: ServingStatus, entries: snapshots.Entries, in_use: bool) -> bool:
    """Not while a new installation is still being set up, nor for fetches in a team that only searches."""
    offered = pins.entries_offering(entries, service.operation).values()
    if any(entry.enabled for entry in offered):
        return True
    if service.operation is Operation.SEARCH:
        return in_use
    were_on = Revision.objects.filter(entry__row_id__in=[entry.id for entry in offered], enabled=True)
    if pins.pinned_id(entries, service.operation) or were_on.exists():
        return in_use or any(entry.enabled for entry in pins.entries_offering(entries, Operation.SEARCH).values())
    refused = Call.objects.filter(
        attempted=False, outcome=Cause.NO_PROVIDER, started_at__gt=timezone.now() - WANTED_FOR
    )
    return refused.filter(operation=service.operation).exists()


def _reasons(status: TeamStatus, operation: Operation) -> Json:
    def failure() -> CallError:
        found = status.service(operation).failure
        assert found
        return found

    return {
        "reason": _in_each_language(lambda: failure().message),
        "remedy": _in_each_language(lambda: failure().remedy),
    }


def _in_each_language(say: Callable[[], str]) -> dict[str, str]:
    """For a sentence that depends on more than an incident's facts could hold."""
    said = {}
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            said[language] = say()
    return said


def _pool(forecast: Forecast, opened: Open) -> Iterator[Condition]:
    gauge, name = forecast.gauge, forecast.pool.name
    was_low = (IncidentKind.POOL_LOW, name) in opened
    resets_at = gauge.resets_at.isoformat() if gauge.resets_at else None
    if not gauge.counts.in_rotation:
        facts: Json = {
            "pool": name,
            "states": gauge.states,
            "resetsAt": resets_at if gauge.counts.out_of_credit else None,
        }
        yield Condition(IncidentKind.POOL_EMPTY, name, facts)
        yield Condition(IncidentKind.POOL_LOW, name, None)  # running out is no recovery from being low
    elif gauge.remaining is not None:
        slack, days_left = SLACK if was_low else 1, forecast.days_at_this_rate
        ends_too_soon = days_left is not None and days_left < forecast.days_needed * slack
        if gauge.remaining <= (gauge.limit or 0) * LOW_SHARE * slack or ends_too_soon:
            facts = {
                "pool": name,
                "currency": gauge.currency,
                "remaining": gauge.remaining,
                "atLeast": gauge.at_least,
                "daysLeft": None if forecast.lasts_until_reset else forecast.about_days_left,
                "early": forecast.early,
                "resetsAt": resets_at,
            }
            yield Condition(IncidentKind.POOL_LOW, name, facts)


def _invalid_keys(opened: Open) -> Iterator[Condition]:
    invalid = key_states.with_state(Key.objects.all()).filter(state=KeyState.INVALID)  # type: ignore[misc]
    rows = invalid.order_by("pk").values_list("pk", "pool__name", "mask", "label", "reason")
    told: Counter[str] = Counter()
    for pk, pool, mask, label, reason in sorted(
        rows, key=lambda row: (IncidentKind.KEY_INVALID, str(row[0])) not in opened
    ):
        told[pool] += 1
        if told[pool] <= INVALID_PER_POOL:
            facts = {"pool": pool, "keyId": pk, "key": mask, "label": label, "reason": reason}
            yield Condition(IncidentKind.KEY_INVALID, str(pk), facts)


def _vendor(entry: Snapshot) -> Iterator[Condition]:
    """Judged on each call's last word from this entry. Silence is no recovery. A probe counts only if it passes."""
    rows, since = (
        list(
            Attempt.objects.filter(entry=entry.id)
            .select_related("call")
            .order_by("-call_id", "-pk")[: 5 * RECENT_CALLS]
        ),
        timezone.now() - RECENT,
    )
    answered_lately = any(row.outcome == OK and row.started_at > since for row in rows)
    calls = _last_words(rows, _is_fault)
    if not answered_lately and len(run := _last_words(rows, _is_refusal)) >= LONG_RUN:
        calls = run if all(call.outcome != OK for call in run[:LONG_RUN]) else calls
    if [call.outcome for call in calls[:ANSWERS_TO_RECOVER]] == [OK] * ANSWERS_TO_RECOVER:
        return
    recent = [call for call in calls if call.started_at > since]
    faults = [call.outcome for call in recent if call.outcome != OK]
    if len(faults) >= MIN_FAILURES and 2 * len(faults) >= len(recent):
        facts = {"entry": entry.id, "vendor": entry.vendor.name, "cause": faults[0]}
        remedy = _in_each_language(lambda: remedies.remedy(Cause(faults[0]), entry))
        counts = {"failures": len(faults), "calls": len(recent)}
        yield Condition(IncidentKind.VENDOR_FAILING, entry.id, facts | counts | {"remedy": remedy})
    elif faults or not recent:
        yield Condition(IncidentKind.VENDOR_FAILING, entry.id, None)


def _last_words(rows: list[Attempt], counts: Callable[[Attempt], bool]) -> list[Attempt]:
    """For each of the latest calls, its last attempt that was answered or that `counts`. Newest first."""
    latest: dict[int, Attempt] = {}
    for row in rows:
        if row.outcome == OK or (counts(row) and row.call.via != CONNECTION_TEST):
            latest.setdefault(row.call_id, row)
    return list(latest.values())[:RECENT_CALLS]


def _is_fault(row: Attempt) -> bool:
    """A call that was never sent says nothing of the vendor."""
    return bool(row.credential) and (row.outcome in _VENDOR_FAULTS or (row.outcome in _KEY_FAULTS and not row.pool_id))


def _is_refusal(row: Attempt) -> bool:
    """A fault, or what is usually the caller's doing: too many calls, or a search that the vendor would not take."""
    bad_search = row.outcome == Cause.BAD_REQUEST and row.call.operation == Operation.SEARCH and bool(row.credential)
    return _is_fault(row) or bad_search or row.outcome == Cause.RATE_LIMIT


def _budgets(opened: Open) -> Iterator[Condition]:
    today = timezone.now().date()
    limited = list(members.active().exclude(daily_credits=None, monthly_credits=None))
    used = budgets.credits_used([member.pk for member in limited], today)
    # A call under way has reserved its worst case, most of which may come back.
    reserved = dict(ledger.pending_attempts().values_list("call__member").annotate(Sum("credits")))
    for member in limited:
        for period, spent, limit, resets_at in [
            ("day", used[member.pk].today, member.daily_credits, budgets.next_day(today)),
            ("month", used[member.pk].this_month, member.monthly_credits, budgets.next_month(today)),
        ]:
            subject = f"{member.pk} {period}"
            counted = spent * SLACK if (IncidentKind.BUDGET, subject) in opened else spent - reserved.get(member.pk, 0)
            if limit is not None and max(counted, 0) >= limit * BUDGET_SHARE:
                facts = {"member": member.name, "period": period, "used": spent, "limit": limit}
                yield Condition(IncidentKind.BUDGET, subject, facts | {"resetsAt": resets_at.isoformat()}, member.pk)
