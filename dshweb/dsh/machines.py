"""Who is connected, and whether each machine has the team's current settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from django.db.models import Max, QuerySet, TextChoices
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import BaseModel, Field

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import ForbiddenError, InvalidInputError, must_exist
from dshweb.dsh import sharing
from dshweb.dsh.client.patch_rows import digest
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.models import Machine
from dshweb.entries import loading
from dshweb.routing import routes
from dshweb.team import audit, labels
from dshweb.team.models import Member, Token
from dshweb.team.permissions import Permission, may

MAX_PER_MEMBER = 100
RANDOM_ID_LENGTH = 32  # of the id that `dshweb connect` gives a home

RowId = Annotated[str, Field(pattern=r"^[!-~]{1,128}$")]
Word = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,64}$")]


class MachineState(TextChoices):
    """A machine's status is the first of these that is true of it."""

    EXPIRED = "expired", gettext_lazy("Token expired")
    BEHIND = "behind", gettext_lazy("Behind")
    NOT_APPLIED = "not_applied", gettext_lazy("Not all applied")
    UNCHECKED = "unchecked", gettext_lazy("Not checked")
    CURRENT = "current", gettext_lazy("Up to date")


class MachineBody(BaseModel, strict=True):
    machine: str = Field(pattern=r"^[A-Za-z0-9-]{1,64}$")


class MachineReport(MachineBody):
    """What a machine says of itself. The fields are those of `Machine`."""

    name: str
    tools: bool
    revisions: dict[RowId, Annotated[int, Field(ge=0, lt=2**31)]] | None  # None keeps its last word on shared entries
    skipped: list[RowId]
    digests: dict[RowId, Word] = {}  # `dshweb sync` 0.1.0 sends neither this nor `reasons`
    reasons: dict[RowId, Word] = {}


@dataclass(frozen=True)
class OutdatedEntry:
    id: str
    has: int | None  # None if the machine has never synced it
    current: int | None  # None if it is no longer shared


@dataclass(frozen=True)
class UnappliedEntry:
    id: str
    reason: SkipReason


@dataclass(frozen=True)
class MachineStatus:
    machine: Machine
    lags: list[OutdatedEntry]
    tools_differ: bool
    not_applied: list[UnappliedEntry]  # this and `unchecked` leave out the entries that are in `lags`
    unchecked: list[str]

    @property
    def status(self) -> MachineState:
        if self.machine.token.expired:
            return MachineState.EXPIRED
        if self.lags or self.tools_differ:
            return MachineState.BEHIND
        if self.not_applied:
            return MachineState.NOT_APPLIED
        return MachineState.UNCHECKED if self.unchecked else MachineState.CURRENT

    @property
    def behind(self) -> bool:
        """Whether it is known to lack something of the team's."""
        return bool(self.lags or self.tools_differ or self.not_applied)


def record_report(token: Token, report: MachineReport) -> None:
    member, uid = token.member, report.machine
    name = labels.mask_known_secrets("".join(filter(str.isprintable, report.name))[:128])[:64] or "?"
    with write_lock():
        if not Token.objects.filter(pk=token.pk).exists():
            raise ForbiddenError(_("The dshweb token is missing, wrong, expired or revoked."))
        own_machines = Machine.objects.filter(token__member=member)
        former_listings = _under_other_members(uid, name, member)
        machine = own_machines.filter(uid=uid).first() or former_listings.first() or Machine(uid=uid)
        if own_machines.exclude(uid=uid).count() >= MAX_PER_MEMBER:
            problem = _("A member can have %(most)d machines. Forget one on the Machines page.")
            raise InvalidInputError(problem % {"most": MAX_PER_MEMBER})
        if machine.token_id != token.pk:
            audit.record(member, "machine.connect", name, token.name)
        if report.revisions is not None:
            if report.revisions != machine.revisions:
                listed = ", ".join(f"{row_id} {number}" for row_id, number in report.revisions.items())
                audit.record(member, "machine.sync", name, listed)
            machine.revisions = report.revisions
            machine.digests = report.digests
            machine.skipped = report.skipped
            machine.reasons = report.reasons
        machine.token = token
        machine.name = name
        machine.tools = report.tools
        machine.reported_at = timezone.now()
        machine.save()
        former_listings.delete()
        Token.objects.filter(pk=token.pk).update(last_used_at=machine.reported_at)


def record_disconnect(member: Member, uid: str) -> None:
    with write_lock():
        for machine in Machine.objects.filter(token__member=member, uid=uid):
            machine.delete()
            audit.record(member, "machine.disconnect", machine.name)


def forget(machine_id: int, *, by: Member) -> None:
    """Remove a machine that is gone. Its token stays valid, and its next `sync` would list it again."""
    with write_lock():
        machine = must_exist(_visible_to(by).filter(pk=machine_id).first(), _("There is no such machine."))
        machine.delete()
        audit.record(by, "machine.forget", machine.name, machine.token.member.name)


def list_statuses(viewer: Member) -> list[MachineStatus]:
    """Those that need attention come first."""
    entries = loading.list_entries()
    shared = {entry.id: sharing.sync_payload(entry) for entry in sharing.entries_to_sync(entries)}
    current = {row_id: (payload["revision"], digest(payload)) for row_id, payload in shared.items()}
    tools = routes.entry_for_tools(entries) is not None
    machines = _visible_to(viewer).order_by("token__member__name", "name", "pk")
    statuses = [_status_of(machine, current, tools) for machine in machines]
    return sorted(statuses, key=lambda machine_status: list(MachineState).index(machine_status.status))


def list_members_without_machine(viewer: Member) -> list[Member]:
    """Each member has `last_call`, which tells those who connected by hand from those who have not started."""
    members = Member.objects.filter(is_active=True).exclude(pk__in=Machine.objects.values("token__member"))
    visible = members if may(viewer, Permission.MANAGE_TEAM) else members.none()
    return list(visible.annotate(last_call=Max("tokens__last_used_at")).order_by("name"))


def _visible_to(viewer: Member) -> QuerySet[Machine]:
    machines = Machine.objects.filter(token__member__is_active=True).select_related("token__member")
    return machines if may(viewer, Permission.MANAGE_TEAM) else machines.filter(token__member=viewer)


def _under_other_members(uid: str, name: str, member: Member) -> QuerySet[Machine]:
    """The same home, as it was listed before `member` connected it. Only an id too long to guess proves that."""
    same_home = Machine.objects.filter(uid=uid, name=name).exclude(token__member=member)
    return same_home if len(uid) >= RANDOM_ID_LENGTH else same_home.none()


def _status_of(machine: Machine, current: Mapping[str, tuple[int, str]], tools: bool) -> MachineStatus:
    """Whether a machine is current is decided here alone. `current` has each shared entry's revision and digest."""
    status = MachineStatus(machine, lags=[], tools_differ=machine.tools != tools, not_applied=[], unchecked=[])
    for row_id in sorted({*machine.revisions, *current}):
        revision, current_digest = current.get(row_id, (None, None))
        reason = machine.reasons.get(row_id)
        if machine.revisions.get(row_id) != revision or machine.digests.get(row_id, current_digest) != current_digest:
            status.lags.append(OutdatedEntry(row_id, machine.revisions.get(row_id), revision))
        elif row_id in machine.skipped:
            known_reason = SkipReason(reason) if reason in list(SkipReason) else SkipReason.UNSTATED
            status.not_applied.append(UnappliedEntry(row_id, known_reason))
        elif reason or row_id not in machine.digests:
            status.unchecked.append(row_id)
    return status
