"""The audit log. A service records its change in the transaction that makes it."""

from dshweb.team.models import AuditEvent, Member
from providers.secret import mask_secrets


def record(actor: Member | None, action: str, target: str, detail: str = "") -> None:
    """`action` has the form `thing.verb`. The log is kept for good, so whatever has the shape of a key is masked."""
    target, detail = mask_secrets(target[:200]), mask_secrets(detail[:2000])
    AuditEvent.objects.create(actor=actor, action=action, target=target[:200], detail=detail[:2000])
