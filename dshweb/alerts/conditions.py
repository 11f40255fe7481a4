"""What is wrong at this moment. `incidents` opens an incident for each condition, and closes it when that has gone.

A figure must recover well past its threshold before its incident closes, so that none opens and closes repeatedly.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone, translation

from dshweb.alerts.models import IncidentKind
from dshweb.core.causes import VENDOR_FAULTS, CallError, Cause
from dshweb.entries import loading, pins, snapshots
from dshweb.entries.models import Revision
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.pools import key_states
from dshweb.pools.models import Key, KeyState
from dshweb.routing import remedies
from dshweb.routing.status import ServingStatus, TeamStatus
from dshweb.team import budgets, members
from dshweb.usage import forecasts, ledger, observations
from dshweb.usage.forecasts import Forecast
from dshweb.usage.models import ANSWERED, CONNECTION_TEST, Attempt, Call
from providers.contract import Operation
from providers.replies import Json

LOW_SHARE = 0.1
BUDGET_SHARE = 0.8
RECOVERY_MARGIN = 1.25  # how far past its threshold a figure must recover
INVALID_PER_POOL = 10  # a bad paste must not become a thousand messages

BRIEF_SECONDS = 60  # a rate limit that ends sooner than this is no incident
WANTED_FOR = timedelta(days=1)  # after a fetch that no entry could take, the team is taken to rely on fetches

RECENT = timedelta(minutes=15)
RECENT_CALLS = 20
MIN_FAILURES = 3
ANSWERS_TO_RECOVER = 5
LONG_RUN = 10  # after this many refusals in a row, even rate limits and bad requests are an incident

_VENDOR_FAULTS = VENDOR_FAULTS | {Cause.NOT_ENTITLED}
_KEY_FAULTS = {Cause.WRONG_KEY, Cause.NO_CREDIT}  # a pool has alerts of its own for these

OpenIncidents = Collection[tuple[str, str]]  # the kind and the subject of each


class Condition(NamedTuple):
    kind: str
    subject: str
    facts: Json | None  # None if nothing new is known: no incident opens, and an open one stays as it is
    member_id: int | None = None


def find_conditions(opened: OpenIncidents) -> Iterator[Condition]:
    status = observations.team_status(loading.list_entries(built_in_only=True))
    entries = [entry for entry in status.entries.values() if entry.enabled and entry.plugin.vendor]
    pools_in_use = {entry.pool_name for entry in entries if entry.key_source in (KeySource.POOL, KeySource.NONE)}
    yield from not_serving(status, opened)
    for forecast in forecasts.pool_forecasts():
        if forecast.pool.name in pools_in_use:
            yield from _pool_low_or_empty(forecast, opened)
    yield from _invalid_keys(opened)
    for entry in entries:
        yield from _vendor_failing(entry)
    yield from _budgets_nearly_used(opened)


def not_serving(status: TeamStatus, opened: OpenIncidents) -> Iterator[Condition]:
    """Searches or fetches would be refused, and the team relies on them. If both have one cause, it is one incident."""
    in_use = ledger.has_ever_searched() or (IncidentKind.NOT_SERVING, Operation.SEARCH) in opened
    failures = {
        service.operation: service.failure
        for service in status.services()
        if service.failure and _is_relied_on(service, status.entries, in_use)
    }
    has_one_cause = len(failures) > 1 and len({(error.cause, error.entry_id) for error in failures.values()}) == 1
    groups = [[operation] for operation in failures]
    if has_one_cause and (IncidentKind.NOT_SERVING, Operation.FETCH) not in opened:
        groups = [list(failures)]
    for operations in groups:
        operation, error = operations[0], failures[operations[0]]
        if error.retry_after is not None and error.retry_after <= BRIEF_SECONDS:
            yield Condition(IncidentKind.NOT_SERVING, operation.value, None)
        else:
            facts = {"operations": operations, "cause": error.cause} | _reason_and_remedy(status, operation)
            yield Condition(IncidentKind.NOT_SERVING, operation.value, facts)


def _is_relied_on(service: ServingStatus, entries: snapshots.Entries, in_use: bool) -> bool:
    """False while a new installation is still being set up, and for fetches in a team that only searches."""
    offered = pins.entries_offering(entries, service.operation).values()
    if any(entry.enabled for entry in offered):
        return True
    if service.operation is Operation.SEARCH:
        return in_use
    were_on = Revision.objects.filter(entry__row_id__in=[entry.id for entry in offered], enabled=True)
    if pins.pinned_id(entries, service.operation) or were_on.exists():
        return in_use or any(entry.enabled for entry in pins.entries_offering(entries, Operation.SEARCH).values())
    refused = Call.objects.filter(attempted=False, outcome=Cause.NO_PROVIDER, operation=service.operation)
    return refused.filter(started_at__gt=timezone.now() - WANTED_FOR).exists()


def _reason_and_remedy(status: TeamStatus, operation: Operation) -> Json:
    def failure() -> CallError:
        error = status.service(operation).failure
        assert error
        return error

    return {
        "reason": _in_each_language(lambda: failure().message),
        "remedy": _in_each_language(lambda: failure().remedy),
    }


def _in_each_language(write: Callable[[], str]) -> dict[str, str]:
    """Store a sentence in every language, where it depends on more than an incident's facts could hold."""
    sentences = {}
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            sentences[language] = write()
    return sentences


def _pool_low_or_empty(forecast: Forecast, opened: OpenIncidents) -> Iterator[Condition]:
    gauge, name = forecast.gauge, forecast.pool.name
    was_low = (IncidentKind.POOL_LOW, name) in opened
    resets_at = gauge.resets_at.isoformat() if gauge.resets_at else None
    if not gauge.counts.in_rotation:
        refills_at = resets_at if gauge.counts.out_of_credit else None
        yield Condition(IncidentKind.POOL_EMPTY, name, {"pool": name, "states": gauge.states, "resetsAt": refills_at})
        yield Condition(IncidentKind.POOL_LOW, name, None)  # running out is no recovery from being low
    elif gauge.remaining is not None:
        margin, days_left = RECOVERY_MARGIN if was_low else 1, forecast.days_at_this_rate
        ends_too_soon = days_left is not None and days_left < forecast.days_needed * margin
        if gauge.remaining <= (gauge.limit or 0) * LOW_SHARE * margin or ends_too_soon:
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


def _invalid_keys(opened: OpenIncidents) -> Iterator[Condition]:
    invalid = key_states.with_state(Key.objects.all()).filter(state=KeyState.INVALID)  # type: ignore[misc]
    rows = invalid.order_by("pk").values_list("pk", "pool__name", "mask", "label", "reason")
    open_first = sorted(rows, key=lambda row: (IncidentKind.KEY_INVALID, str(row[0])) not in opened)
    count_by_pool: Counter[str] = Counter()
    for pk, pool, mask, label, reason in open_first:
        count_by_pool[pool] += 1
        if count_by_pool[pool] <= INVALID_PER_POOL:
            facts = {"pool": pool, "keyId": pk, "key": mask, "label": label, "reason": reason}
            yield Condition(IncidentKind.KEY_INVALID, str(pk), facts)


def _vendor_failing(entry: Snapshot) -> Iterator[Condition]:
    """Judge each recent call by its last attempt at this entry. Only answers end the incident; silence does not."""
    since = timezone.now() - RECENT
    newest_first = Attempt.objects.filter(entry=entry.id).select_related("call").order_by("-call_id", "-pk")
    attempts = list(newest_first[: 5 * RECENT_CALLS])
    latest = _last_of_each_call(attempts, _is_vendor_fault)
    if not any(attempt.outcome in ANSWERED and attempt.started_at > since for attempt in attempts):
        with_refusals = _last_of_each_call(attempts, _is_refusal)
        if len(with_refusals) >= LONG_RUN and all(
            attempt.outcome not in ANSWERED for attempt in with_refusals[:LONG_RUN]
        ):
            latest = with_refusals
    if sum(attempt.outcome in ANSWERED for attempt in latest[:ANSWERS_TO_RECOVER]) == ANSWERS_TO_RECOVER:
        return
    recent = [attempt for attempt in latest if attempt.started_at > since]
    causes = [attempt.outcome for attempt in recent if attempt.outcome not in ANSWERED]
    if len(causes) >= MIN_FAILURES and 2 * len(causes) >= len(recent):
        facts = {"entry": entry.id, "vendor": entry.vendor.name, "cause": causes[0]}
        remedy = _in_each_language(lambda: remedies.remedy_for(Cause(causes[0]), entry))
        counts = {"failures": len(causes), "calls": len(recent)}
        yield Condition(IncidentKind.VENDOR_FAILING, entry.id, facts | counts | {"remedy": remedy})
    elif causes or not recent:
        yield Condition(IncidentKind.VENDOR_FAILING, entry.id, None)


def _last_of_each_call(attempts: list[Attempt], is_failure: Callable[[Attempt], bool]) -> list[Attempt]:
    """Each call's last attempt that was answered or is a failure. A connection test counts only if it passes."""
    by_call: dict[int, Attempt] = {}
    for attempt in attempts:
        if attempt.outcome in ANSWERED or (is_failure(attempt) and attempt.call.via != CONNECTION_TEST):
            by_call.setdefault(attempt.call_id, attempt)
    return list(by_call.values())[:RECENT_CALLS]


def _is_vendor_fault(attempt: Attempt) -> bool:
    """An attempt that was never sent says nothing of the vendor."""
    is_unpooled_key_fault = attempt.outcome in _KEY_FAULTS and not attempt.pool_id
    return bool(attempt.credential) and (attempt.outcome in _VENDOR_FAULTS or is_unpooled_key_fault)


def _is_refusal(attempt: Attempt) -> bool:
    """A vendor's fault, or what is usually the caller's: too many calls, or a search that the vendor would not take."""
    was_sent_search = attempt.call.operation == Operation.SEARCH and bool(attempt.credential)
    is_bad_search = was_sent_search and attempt.outcome == Cause.BAD_REQUEST
    return _is_vendor_fault(attempt) or is_bad_search or attempt.outcome == Cause.RATE_LIMIT


def _budgets_nearly_used(opened: OpenIncidents) -> Iterator[Condition]:
    today = timezone.now().date()
    limited = members.active().exclude(daily_credits=None, monthly_credits=None)
    # A call under way has reserved its worst case, most of which may come back.
    reserved = dict(ledger.pending_attempts().values_list("call__member").annotate(Sum("credits")))
    for member, used in budgets.with_credits_used(limited):
        for period, spent, limit, resets_at in [
            ("day", used.today, member.daily_credits, budgets.next_day(today)),
            ("month", used.this_month, member.monthly_credits, budgets.next_month(today)),
        ]:
            subject = f"{member.pk} {period}"
            was_open = (IncidentKind.BUDGET, subject) in opened
            counted = spent * RECOVERY_MARGIN if was_open else spent - reserved.get(member.pk, 0)
            if limit is not None and max(counted, 0) >= limit * BUDGET_SHARE:
                facts = {"member": member.name, "period": period, "used": spent, "limit": limit}
                yield Condition(IncidentKind.BUDGET, subject, facts | {"resetsAt": resets_at.isoformat()}, member.pk)
