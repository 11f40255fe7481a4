"""The Overview's checklist, which leads a new installation to its first search."""

from dataclasses import dataclass

from django.db.models import F
from django.utils.translation import gettext as _

from dshweb.entries import pins
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.routing.status import TeamStatus
from dshweb.team.models import Member
from dshweb.team.permissions import ActionLink, Permission
from dshweb.usage import ledger
from dshweb.usage.models import KEYLESS, OK, PENDING, Attempt
from providers.contract import Operation


@dataclass(frozen=True)
class ChecklistStep:
    done: bool
    title: str
    help: str
    action: ActionLink | None


def steps(status: TeamStatus, viewer: Member) -> list[ChecklistStep]:
    """Each step is ticked by how things stand now. The list is empty once a search has been answered."""
    if ledger.has_ever_searched():
        return []
    providers = pins.entries_offering(status.entries, Operation.SEARCH).values()
    most_ready = min(providers, key=lambda entry: (not entry.ready, entry.key_source is KeySource.NONE), default=None)
    serving = status.service(Operation.SEARCH).entry
    entry = serving or most_ready
    tested = bool(entry and _passed_its_last_test(entry))
    has_key = bool(entry and (entry.key_source not in (KeySource.NONE, KeySource.KEYLESS) or tested))
    form = ActionLink(_("Open the entry"), Permission.EDIT_CONFIG, "entry", (entry.id,)) if entry else None
    pool = entry.pool if entry else None
    return [
        ChecklistStep(
            entry is not None,
            _("Add a provider"),
            _("Choose the vendor that the team searches with."),
            ActionLink(_("Add an entry"), Permission.EDIT_CONFIG, "entry-new"),
        ),
        ChecklistStep(
            has_key,
            _("Give it a key"),
            _("Paste one or many. They are encrypted and never shown again. Some vendors can be tried without."),
            ActionLink(_("Add keys"), Permission.MANAGE_KEYS, "pool", (pool.name,), "#paste") if pool else None,
        ),
        ChecklistStep(
            tested and serving is not None,
            _("Test it and switch it on"),
            _("“Test connection” runs one real search."),
            form,
        ),
        ChecklistStep(
            any(not token.expired for token in viewer.tokens.all()),
            _("Make a token"),
            _("Each member searches with a token of their own, and never sees a key."),
            ActionLink(_("Make a token"), Permission.SEE_STATUS, "connect"),
        ),
        ChecklistStep(
            False,
            _("Search from DSH"),
            _("Paste the lines from the Connect page, and ask DSH something that needs the web."),
            ActionLink(_("Show the lines"), Permission.SEE_STATUS, "connect"),
        ),
    ]


def _passed_its_last_test(entry: Snapshot) -> bool:
    """A test with a key that the entry does not have says nothing about it."""
    source, secrets = entry.credentials
    attempts = Attempt.objects.filter(entry=entry.id).exclude(outcome=PENDING)
    if source is KeySource.POOL:
        attempts = attempts.filter(pool=entry.pool, key__mask=F("credential"))
    else:
        attempts = attempts.filter(credential__in=[secret.mask for secret in secrets] or [KEYLESS])
    return attempts.order_by("-call_id", "-pk").values_list("outcome", flat=True).first() == OK
