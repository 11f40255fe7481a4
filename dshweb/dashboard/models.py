import json

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.pools.models import Pool
from dshweb.team.models import Member
from dshweb.vault.models import Sealed

EVERY_MEMBER, EVERY_ENTRY = 0, "*"


class Progress(models.Model):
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


class Sample(models.Model):
    """`Pool.spent`, once an hour."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    at = models.DateTimeField(db_index=True)
    level = models.FloatField()


class Kind(models.TextChoices):
    """Most urgent first."""

    NOT_SERVING = "not_serving"
    POOL_EMPTY = "pool_empty"
    VENDOR_FAILING = "vendor_failing"
    KEY_INVALID = "key_invalid"
    POOL_LOW = "pool_low"
    BUDGET = "budget"


class Incident(models.Model):
    """It holds facts rather than sentences, so that each reader gets their own language and time zone."""

    kind = models.CharField(max_length=16, choices=Kind)
    subject = models.CharField(max_length=128)
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")  # whose budget
    facts = models.JSONField()
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "subject"], condition=models.Q(closed_at=None), name="one_open_incident"
            )
        ]


class Format(models.TextChoices):
    SLACK = "slack", _("Slack")
    FEISHU = "feishu", _("Feishu")
    DINGTALK = "dingtalk", _("DingTalk")
    JSON = "json", _("Plain JSON")


class Webhook(Sealed):
    name = models.CharField(max_length=64, unique=True)
    format = models.CharField(max_length=16, choices=Format)
    language = models.CharField(max_length=16)
    signed = models.BooleanField()
    tried_at = models.DateTimeField(null=True)
    error = models.CharField(max_length=400)  # of the last try

    @property
    def row(self) -> str:
        return f"webhook/{self.pk}"

    @property
    def language_name(self) -> str:
        return dict(settings.LANGUAGES)[self.language]

    def seal(self, url: str, secret: str) -> None:
        self.seal_text(json.dumps([url, secret]))

    def unseal(self) -> tuple[str, str]:
        url, secret = json.loads(self.unseal_text())
        return url, secret


class Event(models.TextChoices):
    OPENED = "opened"
    RESOLVED = "resolved"
    TEST = "test"


class Delivery(models.Model):
    """A message that a webhook has yet to accept."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    incident = models.ForeignKey(Incident, models.CASCADE)
    event = models.CharField(max_length=16, choices=Event)
    tries = models.IntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
