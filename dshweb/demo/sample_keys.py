"""The demo's keys and budgets, set so that the vendors, the gauges and the history all tell one story."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from math import ceil

from django.utils import timezone

from dshweb.demo.sample_calls import REVOKED_KEY, SPENT_KEY, SampleAttempt
from dshweb.pools import billing_periods, key_states, keys, pools
from dshweb.pools.models import Account, Key
from dshweb.team import budgets, members
from dshweb.team.models import Member
from dshweb.usage import forecasts
from dshweb.usage.models import SpendSample
from providers.contract import Operation, VendorFailure, Verdict
from providers.simulation import SimulatedAccount, Simulator

LABELS = {
    "TAVILY_API_KEY": ["Production", "Staging", SPENT_KEY, REVOKED_KEY],
    "TINYFISH_API_KEY": ["Crawler"],
    "YDC_API_KEY": ["News"],
}


def add_keys(simulators: Mapping[str, Simulator], admin: Member) -> dict[str, Key]:
    for name, labels in LABELS.items():
        pool = pools.get(name)
        keys.add(pool, "\n".join(simulators[pool.vendor_id].add_key() for _label in labels), by=admin)
        for key, label in zip(pool.keys.order_by("position"), labels, strict=True):
            keys.update(pool, key.pk, label=label, by=admin)
    return {key.label: key for key in Key.objects.select_related("pool")}


def bring_up_to_date(
    simulators: Mapping[str, Simulator], stocked: Mapping[str, Key], past: Sequence[SampleAttempt]
) -> None:
    """Charge this period's history to each key, here and at its vendor."""
    now, tavily = timezone.now(), simulators["tavily"]
    theirs = {label: simulators[key.pool.vendor_id].keys[key.secret.reveal()] for label, key in stocked.items()}
    shared = theirs["Production"].account = theirs["Staging"].account = SimulatedAccount(limit=0)
    weekly = dict.fromkeys(LABELS, 0.0)
    for label, key in stocked.items():
        meter = key.pool.vendor.meter
        price, since = meter.amount(Operation.SEARCH, 1), billing_periods.current_period(meter, now).start
        own = [each for each in past if each.key == label]
        credits = sum(each.credits for each in own if each.at >= since)
        theirs[label].pay(credits * (price * 100 if meter.kind == "balance" else 1))  # in cents
        weekly[key.pool.name] += price * sum(each.credits for each in own if each.at > now - forecasts.WINDOW)
    week_ago = now - forecasts.WINDOW + timedelta(hours=1)
    SpendSample.objects.bulk_create(
        SpendSample(pool=pools.get(name), at=week_ago, level=-spent) for name, spent in weekly.items()
    )

    # On any day of the month, the shared account has too little to last until the reset.
    to_reset = (budgets.next_month(now.date()) - now) / timedelta(days=1)
    shared.limit = shared.used + max(20, 0.5 * to_reset * weekly["TAVILY_API_KEY"] / 7)
    shared.limit = 10 * ceil(shared.limit / 10) if to_reset < 5 else 500 * ceil(shared.limit / 500)
    theirs[SPENT_KEY].pay(theirs[SPENT_KEY].account.limit)  # by someone who also has it outside dshweb
    del tavily.keys[stocked[REVOKED_KEY].secret.reveal()]
    for label, failure in [
        (SPENT_KEY, VendorFailure(Verdict.NO_CREDIT, "This request exceeds your plan's set usage limit.")),
        (REVOKED_KEY, VendorFailure(Verdict.WRONG_KEY, "Unauthorized: missing or invalid API key.")),
    ]:
        key_states.suspend_key(Key.objects.filter(label=label), failure, now)


def note_resets() -> None:
    """Call this after the first usage checks. A team with this much history would have seen its month begin."""
    month_start = billing_periods.current_period(pools.get("TAVILY_API_KEY").vendor.meter, timezone.now()).start
    Account.objects.filter(vendor_id="tavily").update(reset_at=month_start)


def set_budgets(admin: Member) -> None:
    members.update("member", {"daily_credits": 400, "monthly_credits": 5000}, by=admin)
    nearly = budgets.credits_used_by(members.get("research-agent")).this_month / 0.87
    members.update("research-agent", {"monthly_credits": 10 * ceil(nearly / 10) or 10}, by=admin)
