"""A member's revocable secrets. Only their hashes are stored."""

import hashlib
import secrets
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import InvalidInputError, must_exist
from dshweb.team import audit, labels, sql
from dshweb.team.models import Member, Token, TokenScope
from dshweb.team.permissions import Permission, may
from providers.secret import TOKEN_PREFIX, Secret

MAX_PER_MEMBER = 2000

record_use = sql.set_last_used  # for other domains, which do not import our `sql`


def digest(secret: str) -> str:
    """These secrets are long and random, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(
    member: Member, name: str, scope: str = TokenScope.SEARCH, expires_at: datetime | None = None, *, by: Member | None
) -> Secret:
    name = labels.clean_label(name, field="name")
    if not name:
        raise InvalidInputError(_("Give the token a name of up to 64 characters."), field="name")
    if expires_at and expires_at <= timezone.now():
        raise InvalidInputError(_("The expiry must be in the future."), field="expiresAt")
    secret = Secret(TOKEN_PREFIX + secrets.token_hex(24))
    with write_and_notify_workers():
        if member.tokens.count() >= MAX_PER_MEMBER:
            problem = _("A member can have %(most)d tokens. Revoke one first.") % {"most": MAX_PER_MEMBER}
            raise InvalidInputError(problem)
        member.tokens.create(
            name=name, scope=scope, digest=digest(secret.reveal()), mask=secret.mask, expires_at=expires_at
        )
        audit.record(by, "token.create", member.name, f"{name} ({scope})")
    return secret


def revoke(token_id: int, *, by: Member) -> Member:
    """Members revoke their own tokens, and admins anyone's. Returns whose it was."""
    with write_and_notify_workers():
        revocable = Token.objects.all() if may(by, Permission.MANAGE_TEAM) else by.tokens.all()
        token = must_exist(revocable.select_related("member").filter(pk=token_id).first(), _("There is no such token."))
        delete(token, by=by)
    return token.member


def delete(token: Token, *, by: Member | None) -> None:
    """Call this inside `write_and_notify_workers`."""
    token.delete()
    audit.record(by, "token.revoke", token.member.name, token.name)


def revoke_all(member: Member, *, by: Member | None) -> None:
    """Call this inside `write_and_notify_workers`."""
    if names := list(member.tokens.order_by("pk").values_list("name", flat=True)):
        member.tokens.all().delete()
        audit.record(by, "token.revoke", member.name, ", ".join(names))


def of_active_members() -> QuerySet[Token]:
    return Token.objects.filter(member__is_active=True).select_related("member")


def find(secret: str) -> Token | None:
    token = of_active_members().filter(digest=digest(secret)).first()
    return token if token and not token.expired else None


def should_record_use(token: Token, now: datetime) -> bool:
    """Whether to store this use, which happens at most once a minute. If so, `token` is updated in memory too."""
    if token.last_used_at and (now - token.last_used_at).total_seconds() < 60:
        return False
    token.last_used_at = now
    return True
