from django.db import models


class WriteLock(models.Model):
    """The one row that every write transaction updates first. See `locks`."""

    version = models.CharField(max_length=32)  # changes whenever something that workers keep in memory does
    attempts = models.BigIntegerField()  # the last ledger id handed out
