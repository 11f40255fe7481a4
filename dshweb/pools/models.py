from datetime import UTC, datetime

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.core.vault import master_key
from dshweb.core.vault.models import Sealed
from providers import vendors
from providers.contract import Vendor
from providers.secret import Secret

NEVER = datetime(1970, 1, 1, tzinfo=UTC)


class Strategy(models.TextChoices):
    ROUND_ROBIN = "round-robin", _("Round-robin")
    LOWEST_USAGE = "lowest-usage", _("Lowest usage first")
    HIGHEST_USAGE = "highest-usage", _("Highest usage first")
    PRIMARY_FIRST = "primary-first", _("Primary first")


class KeyState(models.TextChoices):
    ACTIVE = "active", _("Active")
    COOLING = "cooling", _("Cooling")
    SPENT = "spent", _("Spent")
    INVALID = "invalid", _("Invalid")
    PAUSED = "paused", _("Paused")


class Grouping(models.TextChoices):
    """How a key came to be in its account."""

    UNSURE = "unsure"  # a guess: the key may be on any account, so it adds nothing to its pool's credit
    MATCHED = "matched"  # the vendor named the account, or readings proved it apart from the pool's others
    CONFIRMED = "confirmed"  # an admin said so


class Pool(models.Model):
    name = models.CharField(max_length=64, unique=True)
    vendor_id = models.CharField(max_length=32)
    strategy = models.CharField(max_length=16, choices=Strategy, default=Strategy.ROUND_ROBIN)
    spent = models.FloatField(default=0)  # all the use that readings have shown; it never resets
    currency = models.CharField(max_length=3, default="USD")  # of its balances, if its vendor reports any

    @property
    def vendor(self) -> Vendor:
        return vendors()[self.vendor_id]


class Account(models.Model):
    """A vendor-side allowance. A balance is kept as negative usage under a cap of 0, so one rule serves both."""

    vendor_id = models.CharField(max_length=32)
    identity = models.CharField(max_length=64, db_index=True)  # a hash of the vendor's id for it, if there is one
    cap = models.FloatField(null=True)
    reported = models.FloatField(default=0)  # usage as a reading showed it
    adjustment = models.FloatField(default=0)  # its usage is this plus its keys', so a search need only touch a key
    reset_at = models.DateTimeField(null=True)  # when readings last showed its usage start again from nothing


class Key(Sealed):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="keys", db_index=False)
    mask = models.CharField(max_length=32)
    label = models.CharField(max_length=64)
    position = models.IntegerField()
    turn = models.BigIntegerField(default=0)  # the ledger id of its last use in rotation

    paused = models.BooleanField(default=False)
    vendor_state = models.CharField(max_length=16, choices=KeyState, default=KeyState.ACTIVE)
    cooling_until = models.DateTimeField(null=True)  # the end of its cooling; other verdicts do not end by themselves
    reason = models.CharField(max_length=400)
    shows_in_usage = models.BooleanField(default=True)  # whether a reading can tell that its verdict no longer holds
    tried_at = models.DateTimeField(default=NEVER)  # while benched: when a real call last used it

    used = models.FloatField(default=0)  # `reported`, plus our own calls that the reading has not seen
    lead = models.FloatField(default=0)  # added to `used` to rank a key whose vendor reports only on accounts

    account = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="keys")
    grouping = models.CharField(max_length=16, choices=Grouping, default=Grouping.UNSURE)
    cap = models.FloatField(null=True)
    reported = models.FloatField(default=0)  # its own usage at its last reading
    account_reported = models.FloatField(null=True)  # its account's, in the same reading
    account_cap = models.FloatField(null=True)
    checked_at = models.DateTimeField(null=True)
    check_error = models.CharField(max_length=400)
    next_check_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["pool", "position"]),
            models.Index(fields=["pool", "turn", "position"]),
            models.Index(
                fields=["pool", "tried_at"], name="suspended_keys", condition=~models.Q(vendor_state="active")
            ),
        ]

    @property
    def row(self) -> str:
        return key_row(self.pool_id, self.pk)

    @property
    def secret(self) -> Secret:
        return Secret(self.unseal_text())

    def seal(self, secret: Secret) -> None:
        self.seal_text(secret.reveal())
        self.mask = secret.mask


class UsageCall(models.Model):
    """A recent call for a reading, kept so that all workers together stay inside the vendor's limit on them."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    key = models.ForeignKey(Key, models.SET_NULL, null=True)  # the vendor still counts the calls of a deleted one
    at = models.DateTimeField(db_index=True)


def key_row(pool_id: int, key_id: int) -> str:
    return f"pool/{pool_id}/key/{key_id}"


def unseal_key(sealed: str, pool_id: int, key_id: int) -> Secret:
    return Secret(master_key.unseal(sealed, key_row(pool_id, key_id)))
