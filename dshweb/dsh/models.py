from django.db import models
from django.utils import timezone

from dshweb.team.models import Token


class Machine(models.Model):
    """A DSH home, as it last described itself. Revoking its token cuts it off, and so removes it."""

    token = models.ForeignKey(Token, models.CASCADE, related_name="machines")
    uid = models.CharField(max_length=64)  # chosen by the machine
    name = models.CharField(max_length=64)
    tools = models.BooleanField(default=False)  # whether the team's MCP tools were on at its last report
    revisions = models.JSONField(default=dict)  # the revision of each shared entry, by id
    digests = models.JSONField(default=dict)  # a hash of what it was sent for each; dshweb 0.1.0 reports none
    skipped = models.JSONField(default=list)  # the ids among those that are not in effect in its DSH
    reasons = models.JSONField(default=dict)  # a `SkipReason` for each of those, and for any not checked
    reported_at = models.DateTimeField(default=timezone.now)
