from typing import Any

from django.db import models

from dshweb.core.causes import Cause
from dshweb.pools.models import Key, Pool
from dshweb.team.models import Member, Token

# The outcome of a call or an attempt is one of these two, or else the `Cause` of its failure.
PENDING = "pending"
OK = "ok"
ANSWERED = (OK, Cause.EMPTY)  # an attempt that found nothing has that outcome if its call had other entries to try
IS_FAILURE = ~models.Q(outcome=OK) & ~models.Q(outcome=PENDING)

BILLED = models.F("credits") + models.F("uncharged")  # the most that the vendor may have billed for an attempt

KEYLESS = "keyless"  # the `credential` of an attempt that was sent without a key
CONNECTION_TEST = "probe"  # the `via` of a connection test
EVERY_MEMBER = 0  # the `member` of a total over all members
EVERY_ENTRY = "*"  # the `entry` of a total over all entries

# A ledger row outlives whatever it names, so the database does not check these references.
_UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}


class Call(models.Model):
    """One request by a member, however many attempts it took. It never holds the query.

    Calls and attempts take their ids from one counter, so ids rise with time. A call has the id of its first attempt.
    """

    started_at = models.DateTimeField(db_index=True)
    member = models.ForeignKey(Member, related_name="+", **_UNCHECKED)
    token = models.ForeignKey(Token, null=True, related_name="+", **_UNCHECKED)  # a connection test has none
    token_name = models.CharField(max_length=64)  # kept here because revoking a token deletes it
    via = models.CharField(max_length=16)  # the client's format, or CONNECTION_TEST
    operation = models.CharField(max_length=16)
    attempted = models.BooleanField()  # False if it was refused, or answered from the cache, before any entry was tried
    entry = models.CharField(max_length=128)  # where it ended, or blank if it had nowhere to go
    outcome = models.CharField(max_length=24)  # what the caller was told
    milliseconds = models.IntegerField()  # how long the vendor took over the answer that the caller got
    skipped = models.CharField(max_length=128, db_default="")  # an entry that it passed over because it was failing
    saved_credits = models.IntegerField(null=True)  # set only for a cache hit: what the same call had cost
    refusals = models.IntegerField(null=True)  # set only for a row that stands for so many refusals of one kind

    class Meta:
        # These serve Activity's filters, newest first. An index with no condition costs time at every search.
        indexes = [
            models.Index(fields=["member", "id"], name="calls_by_member"),
            models.Index(fields=["id"], name="failed_calls", condition=IS_FAILURE),
            models.Index(fields=["id"], name="unattempted_calls", condition=models.Q(attempted=False)),
        ]

    @property
    def from_cache(self) -> bool:
        return self.saved_credits is not None


class AttemptNote(models.TextChoices):
    BESIDE = "beside"  # it was started while the attempt before it was still under way, because that one was slow
    SHORTENED = "shortened"  # its query was cut to the length that the vendor takes
    TRIAL = "trial"  # it was sent to a failing entry after the call had been answered


class Attempt(models.Model):
    """One try at one entry. It is written before the vendor is called, so that a crash leaves a true record."""

    call = models.ForeignKey(Call, related_name="attempts", **_UNCHECKED)
    started_at = models.DateTimeField()
    entry = models.CharField(max_length=128)
    fallback = models.BooleanField()
    pool = models.ForeignKey(Pool, null=True, related_name="+", **_UNCHECKED)
    key = models.ForeignKey(Key, null=True, related_name="+", **_UNCHECKED)
    credential = models.CharField(max_length=32)  # the key's mask, KEYLESS, or blank if nothing was sent
    outcome = models.CharField(max_length=24)
    status = models.SmallIntegerField(null=True)  # the HTTP status of the vendor's reply
    milliseconds = models.IntegerField(default=0)
    credits = models.IntegerField()  # what the member was charged, or while it is pending what is reserved
    uncharged = models.IntegerField(db_default=0)  # what the vendor may have billed on top of that
    waited = models.IntegerField(db_default=0)  # the milliseconds that it waited for a place or a key
    note = models.CharField(max_length=16, choices=AttemptNote, db_default="")

    class Meta:
        indexes = [
            models.Index(fields=["call"], name="attempts_by_call"),
            models.Index(fields=["entry", "call"], name="attempts_by_entry"),
            models.Index(fields=["key", "call"], name="attempts_by_key"),
            models.Index(fields=["outcome", "call"], name="failed_attempts_by_outcome", condition=IS_FAILURE),
        ]


class RollupProgress(models.Model):
    """One row, which says how much of the ledger has been rolled up into totals."""

    last_id = models.BigIntegerField(default=0)  # calls and attempts up to this id are in the totals
    searched = models.BooleanField(default=False)  # whether a call other than a connection test has been answered

    @classmethod
    def current(cls) -> "RollupProgress":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class Span(models.TextChoices):
    HOUR = "hour"
    DAY = "day"


class Total(models.Model):
    """The calls of one UTC hour or day, by one member or all, through one entry or all."""

    span = models.CharField(max_length=4, choices=Span)
    start = models.DateTimeField()
    member = models.BigIntegerField()
    entry = models.CharField(max_length=128)
    calls = models.BigIntegerField()
    failures = models.BigIntegerField()
    answers = models.BigIntegerField()  # by a vendor
    cache_hits = models.BigIntegerField(db_default=0)
    saved_credits = models.BigIntegerField(db_default=0)
    credits = models.BigIntegerField()
    milliseconds = models.BigIntegerField()  # the sum over the answered calls
    latencies = models.TextField()  # JSON: how many answers fell in each band

    class Meta:
        constraints = [models.UniqueConstraint(fields=["member", "span", "start", "entry"], name="one_total_a_cell")]
        indexes = [models.Index(fields=["entry", "span", "start"], name="totals_by_entry")]


class PoolTotal(models.Model):
    """What one pool's keys were charged in one UTC hour, on the scale of its gauge."""

    pool = models.BigIntegerField()
    vendor = models.CharField(max_length=32)
    start = models.DateTimeField()
    calls = models.BigIntegerField()
    amount = models.FloatField()
    unconfirmed = models.FloatField()  # the most that attempts without an answer can have cost on top of that

    class Meta:
        constraints = [models.UniqueConstraint(fields=["vendor", "start", "pool"], name="one_total_a_pool_and_hour")]


class SpendSample(models.Model):
    """A pool's running total of use, `Pool.spent`, noted once an hour. Two of them give its rate."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    at = models.DateTimeField(db_index=True)
    level = models.FloatField()
