from datetime import UTC, datetime
from functools import lru_cache

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.core.vault import master_key
from dshweb.core.vault.models import SealedModel
from providers import vendors
from providers.contract import RateLimit, Vendor
from providers.secret import Secret

NEVER = datetime(1970, 1, 1, tzinfo=UTC)
EVERY_SHAPE = "*"  # the `refused_shape` of a key that was refused two kinds of request
MAX_RATE_CALLS = 1_000_000
_IN_ROTATION = models.Q(paused=False, vendor_state__in=["active", "cooling"])


class Strategy(models.TextChoices):
    ROUND_ROBIN = "round-robin", _("Round-robin")
    LOWEST_USAGE = "lowest-usage", _("Lowest usage first")
    HIGHEST_USAGE = "highest-usage", _("Highest usage first")
    PRIMARY_FIRST = "primary-first", _("Primary first")


class RatePeriod(models.TextChoices):
    SECOND = "second", _("a second")
    MINUTE = "minute", _("a minute")


class KeyState(models.TextChoices):
    ACTIVE = "active", _("Active")
    COOLING = "cooling", _("Cooling")
    SPENT = "spent", _("Spent")
    INVALID = "invalid", _("Invalid")
    PAUSED = "paused", _("Paused")


class Grouping(models.TextChoices):
    """How sure we are that a key is on the account that it is listed with."""

    UNSURE = "unsure"  # a guess: the key may be on any account, so it adds nothing to its pool's credit
    MATCHED = "matched"  # the vendor named the account, or usage reports proved it apart from the pool's others
    CONFIRMED = "confirmed"  # an admin said so


class Pool(models.Model):
    name = models.CharField(max_length=64, unique=True)
    vendor_id = models.CharField(max_length=32)
    strategy = models.CharField(max_length=16, choices=Strategy, default=Strategy.ROUND_ROBIN)
    spent = models.FloatField(default=0)  # all the use that usage reports have ever shown, for forecasts
    currency = models.CharField(max_length=3, default="USD")  # matters only if the vendor reports balances
    # The rate that an admin has set for each key, or for each account where that is known. None learns it instead.
    rate_calls = models.PositiveIntegerField(null=True)
    rate_period = models.CharField(max_length=8, choices=RatePeriod, default=RatePeriod.MINUTE)

    @property
    def vendor(self) -> Vendor:
        return vendors()[self.vendor_id]

    @property
    def rate(self) -> RateLimit | None:
        if not self.rate_calls:
            return None
        return RateLimit(self.rate_calls, 1 if self.rate_period == RatePeriod.SECOND else 60)


class Account(models.Model):
    """The allowance at a vendor that one or more keys draw on.

    A balance of 20 is stored as a usage of -20 under a cap of 0, so what is left is always the cap less the usage.
    """

    vendor_id = models.CharField(max_length=32)
    identity = models.CharField(max_length=64, db_index=True)  # a hash of the vendor's id for it, or "" if it has none
    cap = models.FloatField(null=True)  # the plan's limit, or None if the vendor has reported none
    reported = models.FloatField(default=0)  # its usage according to the vendor
    # Its usage right now is `adjustment` plus the `used` of all its keys. That way a search updates only a key's row.
    adjustment = models.FloatField(default=0)
    reset_at = models.DateTimeField(null=True)  # when usage reports last showed its usage start again from nothing


class Key(SealedModel):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="keys", db_index=False)
    mask = models.CharField(max_length=32)
    label = models.CharField(max_length=64)
    position = models.IntegerField()  # its place in the pool's list; the key at 0 is the primary
    turn = models.BigIntegerField(default=0)  # the id of its latest attempt; round-robin takes the key with the lowest

    paused = models.BooleanField(default=False)  # by an admin
    # What the vendor last said of the key. Its state also depends on `paused` and the time: see `sql.KEY_STATE`.
    vendor_state = models.CharField(max_length=16, choices=KeyState, default=KeyState.ACTIVE)
    cooling_until = models.DateTimeField(null=True)  # when a rate-limited key becomes active again by itself
    reason = models.CharField(max_length=400)  # the vendor's own words for why the key is suspended
    # Whether a good usage report can end the key's suspension. It cannot if the key looks well in usage reports while
    # its searches are refused, as over an unpaid bill. Then only a trial or an admin ends it.
    check_may_reinstate = models.BooleanField(default=True)
    tried_at = models.DateTimeField(default=NEVER)  # when it was suspended, or last given a trial since then
    # The kind of request that the vendor last refused this key, although it is active: see `selection.request_shape`.
    refused_shape = models.CharField(max_length=16, default="")
    refused_at = models.DateTimeField(default=NEVER)

    used = models.FloatField(default=0)  # `reported`, plus our own calls that no usage report includes yet
    # If the vendor reports only whole accounts: how far the account's usage is ahead of this key's. Otherwise 0.
    lead = models.FloatField(default=0)  # the strategies that go by usage sort by `used + lead`

    account = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="keys")  # None until it is checked
    grouping = models.CharField(max_length=16, choices=Grouping, default=Grouping.UNSURE)
    cap = models.FloatField(null=True)  # the key's own limit in its last usage report, if it has one
    reported = models.FloatField(default=0)  # the key's own usage in that report, or our count if that gave none
    account_reported = models.FloatField(null=True)  # its account's usage in that report
    account_cap = models.FloatField(null=True)  # its account's limit in that report
    checked_at = models.DateTimeField(null=True)  # when that report was asked for
    check_error = models.CharField(max_length=400)  # why the latest usage check failed, or "" if it did not
    next_check_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["pool", "position"]),
            # These two leave out the keys that no call can take, so that thousands of those cost a search nothing.
            models.Index(fields=["pool", "turn", "position"], name="keys_by_turn", condition=_IN_ROTATION),
            models.Index(fields=["pool", "position"], name="keys_by_position", condition=_IN_ROTATION),
            models.Index(
                fields=["pool", "tried_at"], name="suspended_keys", condition=~models.Q(vendor_state="active")
            ),
        ]

    @property
    def seal_label(self) -> str:
        return key_seal_label(self.pool_id, self.pk)

    @property
    def secret(self) -> Secret:
        return Secret(self.unseal_text())

    def seal(self, secret: Secret) -> None:
        self.seal_text(secret.reveal())
        self.mask = secret.mask

    def set_vendor_state(self, state: KeyState) -> None:
        self.vendor_state = state
        self.cooling_until = None
        self.reason = self.refused_shape = ""


class StoredPace(models.Model):
    """A `pacing.Pace`, kept here so that all workers share it. A key that was never slowed has none."""

    name = models.CharField(max_length=200, primary_key=True)
    free_at = models.FloatField()
    busiest = models.BigIntegerField()
    turns_owed = models.IntegerField()
    busiest_free_at = models.FloatField()
    interval = models.FloatField()
    refused_at = models.FloatField()
    pause = models.FloatField()
    caution = models.FloatField()


class UsageCall(models.Model):
    """A recent usage check, kept so that all workers together stay inside the vendor's limit on them."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    key = models.ForeignKey(Key, models.SET_NULL, null=True)  # the vendor still counts the checks of a deleted key
    at = models.DateTimeField(db_index=True)


def key_seal_label(pool_id: int, key_id: int) -> str:
    return f"pool/{pool_id}/key/{key_id}"


@lru_cache(1024)
def unseal_key(sealed: str, pool_id: int, key_id: int) -> Secret:
    return Secret(master_key.current().unseal(sealed, key_seal_label(pool_id, key_id)))
