from django.db import models

from dshweb.pools.models import Key, Pool
from dshweb.team.models import Member

PENDING = "pending"
OK = "ok"
KEYLESS = "keyless"

FOLLOW_UP = models.Q(id__gt=models.F("call_id"))  # an attempt other than its call's first
FAILURE = ~models.Q(outcome=OK) & ~models.Q(outcome=PENDING)


class Attempt(models.Model):
    """Written before the vendor is called and completed afterwards, so that a crash leaves a true record."""

    call_id = models.BigIntegerField()  # the id of its call's first attempt
    started_at = models.DateTimeField(db_index=True)
    member = models.ForeignKey(Member, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    via = models.CharField(max_length=16)  # the gateway's base, or "probe"
    entry = models.CharField(max_length=128)  # blank if the call was refused before it had one
    fallback = models.BooleanField()
    operation = models.CharField(max_length=16)
    # A row outlives its pool and key. `credential` is the key's mask, or KEYLESS; it is blank if none was sent.
    pool = models.ForeignKey(Pool, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+")
    key = models.ForeignKey(Key, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+")
    credential = models.CharField(max_length=32)
    outcome = models.CharField(max_length=24)  # PENDING, OK or a `Cause`
    status = models.SmallIntegerField(null=True)  # the vendor's
    milliseconds = models.IntegerField(default=0)
    credits = models.IntegerField()  # charged to the member; while pending, reserved

    class Meta:
        # These serve Activity's filters, newest first. Every search pays for each one that has no condition.
        indexes = [
            models.Index(fields=["entry", "id"], name="attempts_by_entry"),
            models.Index(fields=["member", "id"], name="attempts_by_member"),
            models.Index(fields=["outcome", "id"], name="attempts_by_outcome"),
            models.Index(fields=["key", "id"], name="attempts_by_key"),
            models.Index(fields=["call_id", "id"], name="follow_up_attempts", condition=FOLLOW_UP),
            models.Index(fields=["id"], name="failed_attempts", condition=FAILURE),
        ]


CONNECTION_TEST = "probe"

EVERY_MEMBER, EVERY_ENTRY = 0, "*"


class RollupProgress(models.Model):
    """One row: how far the ledger has been folded into totals."""

    folded = models.BigIntegerField(default=0)  # the last ledger id
    searched = models.BooleanField(default=False)  # a call other than a probe has been answered


class Span(models.TextChoices):
    HOUR = "hour"
    DAY = "day"


class Total(models.Model):
    """The calls of one UTC hour or day, for one member or every one, through one entry or every one."""

    span = models.CharField(max_length=4, choices=Span)
    start = models.DateTimeField()
    member = models.BigIntegerField()
    entry = models.CharField(max_length=128)
    calls = models.BigIntegerField()
    failures = models.BigIntegerField()
    answers = models.BigIntegerField()
    credits = models.BigIntegerField()
    milliseconds = models.BigIntegerField()  # of the answers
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
    unconfirmed = models.FloatField()  # the most that calls without an answer can have cost besides

    class Meta:
        constraints = [models.UniqueConstraint(fields=["vendor", "start", "pool"], name="one_total_a_pool_and_hour")]


class SpendSample(models.Model):
    """`Pool.spent`, once an hour."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    at = models.DateTimeField(db_index=True)
    level = models.FloatField()
