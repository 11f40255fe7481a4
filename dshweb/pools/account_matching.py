"""Which account a key is on. Call this while holding the write lock.

Counting one account twice would overstate what is left. So where the vendor does not name the account, a key adds
nothing to its pool's credit until an admin says so, or its readings prove it apart from every account that counts.

Two keys' readings *contradict* each other if one account could not have given both. A reset, a top-up or a change of
plan between two readings can explain one contradiction. It cannot explain two, so the proof is this: the key's
readings from just before and just after another key's reading both contradict it. Or they are the same, and the
other key's is far from them: one account's usage would have had to leap away and then come back exactly.
"""

from datetime import timedelta

from django.db.models import F, Q, Value
from django.db.models.functions import Greatest

from dshweb.pools import accounts
from dshweb.pools.accounts import KeyUsage
from dshweb.pools.models import Account, Grouping, Key
from dshweb.team.tokens import digest

SKEW = 1.02  # a vendor's count for a key can run a little ahead of its count for the account
FAR = 0.05  # of the plan: with a factor of two, more than a reading is taken to lag by
LONGEST_GAP = timedelta(hours=1)  # between the two readings of a proof


def find_account(
    key: Key, before: KeyUsage | None, now: KeyUsage, vendor_account_id: str
) -> tuple[Account | None, Grouping]:
    """The account of a key that has just been read (None for a new one of its own), and how sure that is."""
    if key.account and key.grouping == Grouping.CONFIRMED:
        return key.account, Grouping.CONFIRMED
    if vendor_account_id:
        account, _new = Account.objects.get_or_create(vendor_id=key.pool.vendor_id, identity=digest(vendor_account_id))
        return account, Grouping.MATCHED
    same_plan = before is not None and before.account_limit == now.account_limit
    if key.account and key.grouping == Grouping.MATCHED and same_plan:
        return key.account, Grouping.MATCHED

    by_key = key.pool.vendor.meter.kind == "credits"  # other vendors report only on accounts
    others = key.pool.keys.exclude(pk=key.pk).exclude(account=None)
    counted = others.exclude(grouping=Grouping.UNSURE)
    told_apart = counted.filter(_proof(before, now, by_key))
    proved = not counted.exclude(account__in=told_apart.values("account")).exists()

    seemingly_apart = others.filter(_contradicts(now, by_key) | _is_far(now, by_key) | _usage_fell(before, now))
    possible = others.exclude(account__in=seemingly_apart.values("account"))
    if mate := possible.filter(account=key.account).first() or possible.order_by("account").first():
        return mate.account, Grouping.MATCHED if proved else Grouping.UNSURE
    return accounts.unshared_account(key), Grouping.MATCHED if proved else Grouping.UNSURE


def hasten_proof(key: Key) -> None:
    """Have a new key that seems to be on an account of its own read again at once, after the keys that count."""
    key.pool.keys.filter(Q(pk=key.pk) | ~Q(grouping=Grouping.UNSURE)).update(next_check_at=key.checked_at)


def _contradicts(figures: KeyUsage, by_key: bool) -> Q:
    """The keys that are on another plan, or that have used more together with this one than the account has."""
    if not by_key:
        return ~Q(account_reported=figures.account_used)
    other_plan = ~Q(account_cap=figures.account_limit)
    account_used = Greatest(F("account_reported"), Value(float(figures.account_used)))
    too_much = Q(reported__gt=0) & Q(reported__gt=account_used * SKEW - figures.key_used)
    return other_plan | too_much if figures.key_used > 0 else other_plan


def _is_far(figures: KeyUsage, by_key: bool) -> Q:
    """The keys whose account has used far more than this one's, or far less."""
    if not by_key or figures.account_limit is None:
        return Q(pk=None)
    used, margin = figures.account_used, FAR * figures.account_limit
    return Q(account_reported__gt=2 * used + margin) | Q(account_reported__lt=(used - margin) / 2)


def _usage_fell(before: KeyUsage | None, now: KeyUsage) -> Q:
    """The keys whose reading would mean that one account's usage had fallen. Lag can do that, so it proves nothing."""
    fell_since = Q(checked_at__lt=now.at, account_reported__gt=now.account_used)
    if before is None or now.account_used < before.account_used:
        return fell_since
    return fell_since | Q(checked_at__gt=before.at, account_reported__lt=before.account_used)


def _proof(before: KeyUsage | None, now: KeyUsage, by_key: bool) -> Q:
    """The keys whose reading came between these two, and contradicts both."""
    if before is None or now.at - before.at > LONGEST_GAP or before.account_limit != now.account_limit:
        return Q(pk=None)
    in_between = Q(checked_at__gt=before.at, checked_at__lt=now.at)
    contradicts_both = _contradicts(before, by_key) & _contradicts(now, by_key)
    if now.account_used == before.account_used:
        return in_between & (contradicts_both | _is_far(now, by_key))
    # A balance differs from another after any use at all, so it proves something only while it stands still.
    return in_between & contradicts_both if by_key and now.account_used > before.account_used else Q(pk=None)
