"""Access that was taken away after a backup was made stays away when the backup is restored.

The audit log tells what the data being replaced knows: it shares its history with the backup up to the last event that
both logs hold. A token that is older than that, and which the data lacks, was revoked. A newer one is unknown to it,
as when a restore is undone or the data is another installation's.
"""

from dataclasses import dataclass
from datetime import datetime

from django.contrib.sessions.models import Session
from django.db.models import Q

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.team import audit, members, tokens
from dshweb.team.models import AuditEvent, Link, Member, Token
from dshweb.team.permissions import GRANTS


@dataclass(frozen=True)
class AccessRecord:
    """Who can get in, by one database's account."""

    events: set[tuple[datetime, str, str]]  # the audit log on members and tokens: when, the action and its target
    members: dict[str, tuple[bool, str, str]]  # by name: whether active, the role and the password's hash
    tokens: set[str]
    links: set[str]
    sessions: set[str]


def read() -> AccessRecord:
    """It names only columns that every version has, since the data may not have been upgraded."""
    people = Member.objects.values_list("name", "is_active", "role", "password")
    events = AuditEvent.objects.filter(Q(action__startswith="member.") | Q(action__startswith="token."))
    return AccessRecord(
        events=set(events.values_list("at", "action", "target")),
        members={name: (active, role, password) for name, active, role, password in people},
        tokens=set(Token.objects.values_list("digest", flat=True)),
        links=set(Link.objects.values_list("digest", flat=True)),
        sessions=set(Session.objects.values_list("pk", flat=True)),
    )


def carry_over(replaced: AccessRecord) -> list[str]:
    """Take away again, in the open backup, what `replaced` has taken away since. Returns a sentence for each thing."""
    backup = read()
    shared = backup.events & replaced.events
    if not shared:
        return []
    since = {(action, target) for _at, action, target in replaced.events - shared}
    said = []
    with write_and_notify_workers():
        for member in members.active().filter(name__in=replaced.members):
            said += _restrict(member, *replaced.members[member.name], since=since)
        for token in Token.objects.filter(created_at__lte=max(shared)[0]).select_related("member").order_by("pk"):
            if token.digest not in replaced.tokens:
                tokens.delete(token, by=None)
                said.append(f"The token “{token.name}” of {token.member.name} stays revoked.")
        Link.objects.filter(digest__in=backup.links - replaced.links).delete()
        Session.objects.filter(pk__in=backup.sessions - replaced.sessions).delete()
    return said


def _restrict(member: Member, active: bool, role: str, password: str, *, since: set[tuple[str, str]]) -> list[str]:
    removed = ("member.remove", member.name) in since
    if removed and not active:
        members.deactivate(member, by=None)
        return [f"{member.name} stays removed."]
    said = []
    if (removed or ("member.change", member.name) in since) and GRANTS[role] < GRANTS[member.role]:
        audit.record(None, "member.change", member.name, f"role: {member.role} → {role}")
        member.role = role
        said.append(f"{member.name} keeps the lower role of {role}.")
    if (removed or ("member.password", member.name) in since) and password != member.password:
        audit.record(None, "member.password", member.name, "kept at a restore")
        member.password = password
        said.append(f"{member.name} keeps their newer password.")
    if said:
        member.save()
    return said
