from django.db import models
from django.utils import timezone

from dshweb.team.models import Member


class ApprovedOrigin(models.Model):
    """A public HTTPS origin that an admin lets one vendor's keys be sent to."""

    vendor = models.CharField(max_length=32)
    origin = models.CharField(max_length=300)
    approved_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    approved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["vendor", "origin"], name="one_approval")]
