from django.db import models


class WriteLock(models.Model):
    """One row, which every write transaction passes first. See `locks`."""

    version = models.CharField(max_length=32)  # changes whenever something that workers keep in memory does
    attempts = models.BigIntegerField()  # the last ledger id handed out
