import json
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.core.vault.models import SealedModel
from dshweb.schemaforms.documents import Config
from dshweb.team.models import Member


class ImportedPlugin(SealedModel):
    """It is encrypted because it keeps its earlier schemas, which may quote a value that a later one calls secret."""

    name = models.CharField(max_length=214, primary_key=True)
    version = models.CharField(max_length=32)  # new at each import
    imported_at = models.DateTimeField()

    @property
    def seal_label(self) -> str:
        return f"plugin/{self.name}"

    def seal(self, contents: dict[str, Any]) -> None:
        self.seal_text(json.dumps(contents))

    def contents(self) -> Any:
        return json.loads(self.unseal_text())


class Entry(models.Model):
    """An entry's id and latest revision number. The row outlives a deletion, so that no number is ever reused."""

    row_id = models.CharField(max_length=128, unique=True)
    revision = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)


class StandIn(models.Model):
    """The entry that took over when the pinned one went off. It goes on serving however many others come on."""

    operation = models.CharField(max_length=16, primary_key=True)
    row_id = models.CharField(max_length=128)


class RevisionAction(models.TextChoices):
    CREATE = "create", _("created it")
    EDIT = "edit", _("edited it")
    RESTORE = "restore", _("restored an earlier revision")
    SWITCH_ON = "switch_on", _("switched it on")
    SWITCH_OFF = "switch_off", _("switched it off")
    SHARE = "share", _("shared it")
    UNSHARE = "unshare", _("stopped sharing it")
    DELETE = "delete", _("deleted it")


class Revision(SealedModel):
    """An entry's whole state after one write. Both layers are encrypted whole, whatever the schema calls secret."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    author = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")  # null if dshweb wrote it
    at = models.DateTimeField(default=timezone.now)
    action = models.CharField(max_length=16, choices=RevisionAction)
    plugin = models.CharField(max_length=214)
    enabled = models.BooleanField()
    shared = models.BooleanField(default=False)  # `dshweb sync` brings it to members' machines

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "number"], name="one_revision_a_number")]

    @property
    def seal_label(self) -> str:
        return f"entry/{self.entry_id}/revision/{self.number}"

    def seal(self, base: Config, user: Config) -> None:
        self.seal_text(json.dumps({"base": base, "user": user}))

    def layers(self) -> tuple[Config, Config]:
        stored = json.loads(self.unseal_text())
        return stored["base"], stored["user"]
