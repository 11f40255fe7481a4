"""The reserve stage: each attempt's budget, its key and its pending row. Call it while holding the write lock."""

from collections import defaultdict
from datetime import datetime

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.pools import selection
from dshweb.pools.key_states import PoolErrors
from dshweb.pools.selection import Credential, KeySelector, KeyWait
from dshweb.search.jobs import Reservation, ReserveJob
from dshweb.search.ledger_rows import LedgerRows
from dshweb.team.budgets import BatchBudgets
from dshweb.usage.models import PENDING, Attempt


def reserve(
    jobs: list[ReserveJob], rows: LedgerRows, pool_errors: PoolErrors, now: datetime
) -> list[Reservation | KeyWait | CallError]:
    """Nothing is written for a job that must wait, or is refused."""
    budgets = BatchBudgets([job.call.caller.member for job in jobs], now)
    selector = KeySelector((job.need for job in jobs), now)
    amounts: defaultdict[int, float] = defaultdict(float)
    turns = {}

    results: list[Reservation | KeyWait | CallError] = []
    for job in jobs:
        member, need, ids = job.call.caller.member, job.need, rows.next_ids(job)
        if job.charge and (over_budget := _over_budget(job, budgets)):
            results.append(over_budget)
            continue
        amount = job.gauge_amount(job.credits)
        taken = selector.take(need, member.pk, ids[-1], amount)
        if not isinstance(taken, Credential):
            results.append(taken or _no_key_error(job, pool_errors, now))
            continue
        budgets.reserve(member, job.charge)
        if key_id := taken.key_id:
            amounts[key_id] += amount
            if not need.is_connection_test:
                turns[key_id] = ids[-1]
        results.append(rows.add_attempt(job, ids, taken))

    budgets.save()
    selector.save()
    selection.add_usage(amounts, turns)
    return results


def _over_budget(job: ReserveJob, budgets: BatchBudgets) -> CallError | None:
    """The member will pay for only one attempt, so what the call's others have reserved does not count against it."""
    member = job.call.caller.member
    refusal = budgets.refusal(member, job.charge)
    if refusal is None or job.call.id is None:
        return refusal
    others = Attempt.objects.filter(call=job.call.id, outcome=PENDING)
    return budgets.refusal(member, job.charge, sum(others.values_list("credits", flat=True)))


def _no_key_error(job: ReserveJob, pool_errors: PoolErrors, now: datetime) -> CallError:
    if job.need.pool:
        return pool_errors.explain(job.need.pool, job.call.caller.config.version, now)
    return CallError(Cause.NO_KEY, _("Every key of %(id)s has been tried.") % {"id": job.need.entry_id})
