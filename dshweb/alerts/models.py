import json

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.core.vault.models import SealedModel
from dshweb.team.models import Member


class IncidentKind(models.TextChoices):
    """Most urgent first."""

    NOT_SERVING = "not_serving"
    POOL_EMPTY = "pool_empty"
    VENDOR_FAILING = "vendor_failing"
    KEY_INVALID = "key_invalid"
    POOL_LOW = "pool_low"
    BUDGET = "budget"


class Incident(models.Model):
    """An alert, from when it opens until it is resolved.

    It holds facts rather than sentences, so that each reader gets their own language and time zone."""

    kind = models.CharField(max_length=16, choices=IncidentKind)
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

    @property
    def urgent(self) -> bool:
        """Whether calls or a key are failing already."""
        return self.kind not in (IncidentKind.POOL_LOW, IncidentKind.BUDGET)


class WebhookFormat(models.TextChoices):
    SLACK = "slack", _("Slack")
    FEISHU = "feishu", _("Feishu")
    DINGTALK = "dingtalk", _("DingTalk")
    JSON = "json", _("Plain JSON")


class Webhook(SealedModel):
    name = models.CharField(max_length=64, unique=True)
    format = models.CharField(max_length=16, choices=WebhookFormat)
    language = models.CharField(max_length=16)
    signed = models.BooleanField()
    tried_at = models.DateTimeField(null=True)
    error = models.CharField(max_length=400)  # of the last try

    @property
    def seal_label(self) -> str:
        return f"webhook/{self.pk}"

    def seal(self, url: str, secret: str) -> None:
        self.seal_text(json.dumps([url, secret]))

    def unseal(self) -> tuple[str, str]:
        url, secret = json.loads(self.unseal_text())
        return url, secret


class WebhookEvent(models.TextChoices):
    OPENED = "opened"
    RESOLVED = "resolved"
    TEST = "test"


class Delivery(models.Model):
    """A message that is waiting to be sent to a webhook."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    incident = models.ForeignKey(Incident, models.CASCADE)
    event = models.CharField(max_length=16, choices=WebhookEvent)
    tries = models.IntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
