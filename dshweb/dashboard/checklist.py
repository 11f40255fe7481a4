"""A new installation's way from its first provider to its first search."""

from dataclasses import dataclass

from django.db.models import F
from django.utils.translation import gettext as _

from dshweb.dashboard import folding
from dshweb.dashboard.wording import Action
from dshweb.entries import routing
from dshweb.entries.snapshots import Snapshot, Source
from dshweb.entries.status import TeamStatus
from dshweb.ledger.models import KEYLESS, OK, PENDING, Attempt
from dshweb.team.models import Member
from dshweb.team.permissions import Permission
from providers.contract import Operation


@dataclass(frozen=True)
class Step:
    done: bool
    title: str
    help: str
    action: Action | None


def steps(status: TeamStatus, viewer: Member) -> list[Step]:
    """None once a search has been answered. Each tick is for how things stand now."""
    if folding.has_ever_searched():
        return []
    providers = routing.candidates(status.entries, Operation.SEARCH).values()
    nearest = min(providers, key=lambda entry: (not entry.ready, entry.source is Source.NONE), default=None)
    serving = status.service(Operation.SEARCH).entry
    entry = serving or nearest
    tested = bool(entry and _passed_its_last_test(entry))
    keyed = bool(entry and (entry.source not in (Source.NONE, Source.KEYLESS) or tested))
    edit, see = Permission.EDIT_CONFIG, Permission.SEE_STATUS
    form = Action(_("Open the entry"), edit, "entry", (entry.id,)) if entry else None
    pool = entry.pool if entry else None
    return [
        Step(
            entry is not None,
            _("Add a provider"),
            _("Choose the vendor that the team searches with."),
            Action(_("Add an entry"), edit, "entry-new"),
        ),
        Step(
            keyed,
            _("Give it a key"),
            _("Paste one or many. They are encrypted and never shown again. Tavily can be tried without."),
            Action(_("Add keys"), Permission.MANAGE_KEYS, "pool", (pool.name,), "#paste") if pool else None,
        ),
        Step(
            tested and serving is not None,
            _("Test it and switch it on"),
            _("“Test connection” runs one real search."),
            form,
        ),
        Step(
            any(not token.expired for token in viewer.tokens.all()),
            _("Make a token"),
            _("Each member searches with a token of their own, and never sees a key."),
            Action(_("Make a token"), see, "connect"),
        ),
        Step(
            False,
            _("Search from DSH"),
            _("Paste the lines from the Connect page, and ask DSH something that needs the web."),
            Action(_("Show the lines"), see, "connect"),
        ),
    ]


def _passed_its_last_test(entry: Snapshot) -> bool:
    """A test with a key that the entry does not have says nothing about it."""
    source, secrets = entry.credentials
    attempts = Attempt.objects.filter(entry=entry.id).exclude(outcome=PENDING)
    if source is Source.POOL:
        attempts = attempts.filter(pool=entry.pool, key__mask=F("credential"))
    else:
        attempts = attempts.filter(credential__in=[secret.mask for secret in secrets] or [KEYLESS])
    return attempts.order_by("-pk").values_list("outcome", flat=True).first() == OK
