"""Questions about the ledger's latest rows, and closing those that a dead worker left. `search` writes the rows."""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta

from django.db.models import Count, Q, QuerySet, Subquery
from django.utils import timezone

from dshweb.core.causes import Cause
from dshweb.core.db.locks import write_lock
from dshweb.pools.models import Key
from dshweb.team import budgets
from dshweb.usage.models import BILLED, CONNECTION_TEST, OK, PENDING, Attempt, Call, RollupProgress
from providers.contract import Operation

ABANDONED_AFTER = timedelta(minutes=6)  # longer than any call may take
FLOOD_WINDOW = timedelta(seconds=10)  # for how long one row goes on counting a flood of refusals


def pending_attempts() -> QuerySet[Attempt]:
    """The roll-up stops at the first pending row, so only the few rows after that point have to be read."""
    return Attempt.objects.filter(pk__gt=RollupProgress.current().last_id, outcome=PENDING)


def has_ever_searched() -> bool:
    """Whether a call other than a connection test has ever been answered."""
    progress = RollupProgress.current()
    answered = Call.objects.filter(pk__gt=progress.last_id, outcome=OK).exclude(via=CONNECTION_TEST)
    return progress.searched or answered.exists()


def attempts_since(since: datetime) -> QuerySet[Attempt]:
    """The indexes have each attempt's call and not its time, so the calls are bounded too, by how long one can last."""
    first_call = Call.objects.filter(started_at__gte=since - ABANDONED_AFTER).order_by("started_at", "pk")
    return Attempt.objects.filter(call__gte=Subquery(first_call.values("pk")[:1]), started_at__gte=since)


def recent_use_of_account(key: Key, since: datetime) -> dict[int, float]:
    """What each key of this key's account may have been billed, in the gauge's units. Pending attempts count too."""
    keys = Key.objects.filter(Q(pk=key.pk) | Q(account__keys=key.pk))
    groups = (
        attempts_since(since).filter(key__in=keys).values_list("key", "call__operation", BILLED).annotate(Count("pk"))
    )
    amounts: defaultdict[int, float] = defaultdict(float)
    for key_id, operation, credits, count in groups:
        amounts[key_id] += count * key.pool.vendor.meter.amount(Operation(operation), credits)
    return amounts


def release_abandoned() -> None:
    """Close what a dead worker left pending. The member got no answer, so what was reserved is refunded."""
    cutoff = timezone.now() - ABANDONED_AFTER
    attempts = pending_attempts().filter(started_at__lt=cutoff)
    calls = Call.objects.filter(pk__gt=RollupProgress.current().last_id, outcome=PENDING, started_at__lt=cutoff)
    calls = calls.exclude(attempts__started_at__gte=cutoff)  # so that a call ends together with its last attempt
    if not (attempts.exists() or calls.exists()):
        return
    with write_lock():
        refunds: Counter[tuple[int, date]] = Counter()
        for member_id, started_at, credits in attempts.values_list("call__member", "started_at", "credits"):
            refunds[member_id, started_at.date()] -= credits
        budgets.charge(refunds)
        attempts.update(outcome=Cause.INTERRUPTED, uncharged=BILLED, credits=0)
        calls.update(outcome=Cause.INTERRUPTED)
