"""Working out which account a key is on. Call these while holding the write lock.

Counting one account twice would overstate what is left. So where the vendor does not name the account, a key is
*unsure*, and adds nothing to its pool's credit, until an admin answers for it or it is proved to be on another
account than the keys that already count.

Two keys' usage reports *contradict* each other if one account could not have given both. A reset, a top-up or a change
of plan between the reports can explain one contradiction, but not two. So a proof takes three reports in a row: this
key's, the other key's, and this key's again. The keys are on different accounts if:
- both of this key's reports contradict the other key's; or
- this key's two reports agree, and the other key's is far from them. One account would not leap and come back exactly.
"""

from datetime import timedelta

from django.db.models import F, Q, Value
from django.db.models.functions import Greatest

from dshweb.pools import accounts
from dshweb.pools.accounts import KeyUsage
from dshweb.pools.models import Account, Grouping, Key
from dshweb.team.tokens import digest

KEY_SKEW = 1.02  # a vendor's count for a key can run this far ahead of its count for the account
FAR_SHARE = 0.05  # a usage is far from another if it exceeds twice that one by this share of the plan
LONGEST_PROOF = timedelta(hours=1)  # from the first report of a proof to the last
_NO_KEYS = Q(pk=None)


def find_account(
    key: Key, previous: KeyUsage | None, latest: KeyUsage, vendor_account_id: str
) -> tuple[Account | None, Grouping]:
    """The account of a key that has just been checked (None for a new one of its own), and how sure that is."""
    if key.account and key.grouping == Grouping.CONFIRMED:
        return key.account, Grouping.CONFIRMED
    if vendor_account_id:
        account, _new = Account.objects.get_or_create(vendor_id=key.pool.vendor_id, identity=digest(vendor_account_id))
        return account, Grouping.MATCHED
    same_plan = previous is not None and previous.account_limit == latest.account_limit
    if key.account and key.grouping == Grouping.MATCHED and same_plan:
        return key.account, Grouping.MATCHED

    per_key = key.pool.vendor.meter.kind == "credits"  # whether the vendor reports each key's own usage
    others = key.pool.keys.exclude(pk=key.pk).exclude(account=None)
    counted = others.exclude(grouping=Grouping.UNSURE)
    proved_apart = counted.filter(_proved_apart(previous, latest, per_key))
    may_be_counted = counted.exclude(account__in=proved_apart.values("account")).exists()
    grouping = Grouping.UNSURE if may_be_counted else Grouping.MATCHED

    # Guessing which account to list the key with needs no proof. It stays in its present one if that still fits.
    seem_apart = others.filter(_contradicts(latest, per_key) | _is_far(latest, per_key) | _usage_fell(previous, latest))
    may_share = others.exclude(account__in=seem_apart.values("account"))
    shares_with = may_share.filter(account=key.account).first() or may_share.order_by("account").first()
    return (shares_with.account if shares_with else accounts.unshared_account(key)), grouping


def schedule_proof(key: Key) -> None:
    """Make the keys that count, and this new one, due for a usage check now. That gives the reports for a proof."""
    key.pool.keys.filter(Q(pk=key.pk) | ~Q(grouping=Grouping.UNSURE)).update(next_check_at=key.checked_at)


def _contradicts(usage: KeyUsage, per_key: bool) -> Q:
    """The keys that are on another plan, or that have used more together with this one than the account has."""
    if not per_key:  # then the account's figure is all there is to compare
        return ~Q(account_reported=usage.account_used)
    other_plan = ~Q(account_cap=usage.account_limit)
    account_used = Greatest(F("account_reported"), Value(float(usage.account_used)))
    too_much_together = Q(reported__gt=0) & Q(reported__gt=account_used * KEY_SKEW - usage.key_used)
    return other_plan | too_much_together if usage.key_used > 0 else other_plan


def _is_far(usage: KeyUsage, per_key: bool) -> Q:
    """The keys whose account has used so much more than this one's, or so much less, that lag cannot explain it."""
    if not per_key or usage.account_limit is None:
        return _NO_KEYS
    used, margin = usage.account_used, FAR_SHARE * usage.account_limit
    return Q(account_reported__gt=2 * used + margin) | Q(account_reported__lt=(used - margin) / 2)


def _usage_fell(previous: KeyUsage | None, latest: KeyUsage) -> Q:
    """The keys that could share this one's account only if its usage had fallen. Lag can do that, so it is no proof."""
    fell_after = Q(checked_at__lt=latest.checked_at, account_reported__gt=latest.account_used)
    if previous is None or latest.account_used < previous.account_used:
        return fell_after
    return fell_after | Q(checked_at__gt=previous.checked_at, account_reported__lt=previous.account_used)


def _proved_apart(previous: KeyUsage | None, latest: KeyUsage, per_key: bool) -> Q:
    """The keys whose usage report came between these two and completes a proof, as described at the top."""
    if previous is None or previous.account_limit != latest.account_limit:
        return _NO_KEYS
    if latest.checked_at - previous.checked_at > LONGEST_PROOF:
        return _NO_KEYS
    in_between = Q(checked_at__gt=previous.checked_at, checked_at__lt=latest.checked_at)
    contradicts_both = _contradicts(previous, per_key) & _contradicts(latest, per_key)
    if latest.account_used == previous.account_used:
        return in_between & (contradicts_both | _is_far(latest, per_key))
    # Any use at all makes two reports of one balance differ, so a balance proves something only while it stands still.
    return in_between & contradicts_both if per_key and latest.account_used > previous.account_used else _NO_KEYS
