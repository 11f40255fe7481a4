"""Access that was taken away after a backup was made stays away when the backup is restored.

The backup and the data that it replaces share their history up to the last audit event that both hold. If a token is
older than that event and the replaced data lacks it, it was revoked. A newer token was never in the replaced data, as
when a restore is undone or the data is another installation's, so it is kept.
"""

from django.contrib.sessions.models import Session
from django.db.models import Q

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.team import audit, members, tokens
from dshweb.team.models import AuditEvent, Link, Member, Token
from dshweb.team.permissions import GRANTS


class AccessRecord:
    """Who has access, according to the database that is open."""

    def __init__(self) -> None:
        """Read only columns that every version has, since the data may not have been upgraded."""
        events = AuditEvent.objects.filter(Q(action__startswith="member.") | Q(action__startswith="token."))
        self.events = set(events.values_list("at", "action", "target"))
        self.members = Member.objects.only("name", "is_active", "role", "password").in_bulk(field_name="name")
        self.tokens = set(Token.objects.values_list("digest", flat=True))
        self.links = set(Link.objects.values_list("digest", flat=True))
        self.sessions = set(Session.objects.values_list("pk", flat=True))


def carry_over(replaced: AccessRecord) -> list[str]:
    """Repeat in the open backup each revocation that `replaced` has made since. Returns a note for each one."""
    backup = AccessRecord()
    shared_events = backup.events & replaced.events
    if not shared_events:
        return []
    later_events = {(action, target) for _at, action, target in replaced.events - shared_events}
    diverged_at = max(at for at, _action, _target in shared_events)
    notes = []
    with write_and_notify_workers():
        for member in members.active().filter(name__in=replaced.members):
            notes += _restrict(member, replaced.members[member.name], later_events)
        for token in Token.objects.filter(created_at__lte=diverged_at).select_related("member").order_by("pk"):
            if token.digest not in replaced.tokens:
                tokens.delete(token, by=None)
                notes.append(f"The token “{token.name}” of {token.member.name} stays revoked.")
        Link.objects.filter(digest__in=backup.links - replaced.links).delete()
        Session.objects.filter(pk__in=backup.sessions - replaced.sessions).delete()
    return notes


def _restrict(member: Member, latest: Member, later_events: set[tuple[str, str]]) -> list[str]:
    actions = {action for action, target in later_events if target == member.name}
    if "member.remove" in actions and not latest.is_active:
        members.deactivate(member, by=None)
        return [f"{member.name} stays removed."]
    notes = []
    if actions & {"member.remove", "member.change"} and GRANTS[latest.role] < GRANTS[member.role]:
        audit.record(None, "member.change", member.name, f"role: {member.role} → {latest.role}")
        member.role = latest.role
        notes.append(f"{member.name} keeps the lower role of {latest.role}.")
    if actions & {"member.remove", "member.password"} and latest.password != member.password:
        audit.record(None, "member.password", member.name, "kept at a restore")
        member.password = latest.password
        notes.append(f"{member.name} keeps their newer password.")
    if notes:
        member.save()
    return notes
