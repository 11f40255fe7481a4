"""One-time links, which stand in for mail: the first admin's set-up, invitations and password resets."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers, write_lock
from dshweb.core.errors import NotFoundError
from dshweb.team import audit, members, tokens
from dshweb.team.models import Link, Member, Role

INVITATION_LIFETIME = timedelta(days=7)
RESET_LIFETIME = timedelta(days=1)


def site_url(request: HttpRequest) -> str:
    """Where people reach this server, without a closing slash."""
    return str(settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}")


def join_url(request: HttpRequest, code: str) -> str:
    return f"{site_url(request)}/join/{code}/"


def invite_first_admin() -> str:
    with write_lock():
        return _issue(RESET_LIFETIME, role=Role.ADMIN)


def invite(role: str, *, by: Member) -> str:
    with write_lock():
        audit.record(by, "member.invite", role)
        return _issue(INVITATION_LIFETIME, role=role, issuer=by)


def reset_password(member: Member, *, keep_tokens: bool = False, by: Member | None) -> str:
    """Make a password link. Tokens are revoked now and again when it is used, as the old password can make more."""
    with write_and_notify_workers():
        Link.objects.filter(member=member).delete()
        audit.record(by, "member.reset_link", member.name, "tokens kept" if keep_tokens else "")
        if not keep_tokens:
            _revoke_all_made_by(member, by=by)
        return _issue(RESET_LIFETIME, role=member.role, member=member, issuer=by, keeps_tokens=keep_tokens)


def pending() -> QuerySet[Link]:
    return Link.objects.filter(expires_at__gt=timezone.now()).select_related("member", "issuer").order_by("pk")


def withdraw(link_id: int, *, by: Member) -> None:
    with write_lock():
        _withdraw_each(pending().filter(pk=link_id), by=by)


def withdraw_password_link(member: Member) -> None:
    """Call this under the write lock when a member has changed how they sign in: the link would undo their change."""
    _withdraw_each(pending().filter(member=member), by=member)


def find(code: str) -> Link:
    link = pending().filter(digest=tokens.digest(code)).first()
    if link is None or (not link.issuer and not link.member and members.has_admin()):
        raise NotFoundError(_("This link has been used or has expired. Ask an admin for a new one."))
    return link


def redeem(code: str, name: str, password: str) -> Member:
    """Add the member that the link invites, or give the one that it names a new password."""
    password_hash = members.hash_password(password)
    with write_and_notify_workers():
        link = find(code)
        link.delete()
        if link.member is None:
            return members.add(name, link.role, password_hash, by=link.issuer)
        link.member.password = password_hash
        link.member.save(update_fields=["password"])
        audit.record(link.member, "member.password", link.member.name, "by link")
        members.remove_factors_and_links(link.member, by=link.member)  # the link is also for a lost phone
        if not link.keeps_tokens:
            _revoke_all_made_by(link.member, by=link.issuer)
        return link.member


def _revoke_all_made_by(member: Member, *, by: Member | None) -> None:
    """Revoke the member's tokens, and their links too: whoever stole a token could have made one as a way back in."""
    tokens.revoke_all(member, by=by)
    _withdraw_each(pending().filter(issuer=member), by=by)


def _withdraw_each(links: QuerySet[Link], *, by: Member | None) -> None:
    for link in links:
        link.delete()
        audit.record(by, "member.withdraw_link", link.member.name if link.member else link.role)


def _issue(lifetime: timedelta, **fields: object) -> str:
    code = secrets.token_hex(20)
    Link.objects.filter(expires_at__lte=timezone.now()).delete()
    Link.objects.create(digest=tokens.digest(code), expires_at=timezone.now() + lifetime, **fields)
    return code
