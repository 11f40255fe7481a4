"""Adding, changing and removing members."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import ConflictError, InvalidInputError, must_exist
from dshweb.team import audit, labels
from dshweb.team.models import Link, Member, Role

MAX_CREDITS = 1_000_000_000
_NAME = re.compile(r"\w[\w.@+-]{0,63}")


class MemberChangedError(ConflictError):
    """Someone else changed a field that the caller also changed. `current` holds what they saved."""

    def __init__(self, current: dict[str, Any]) -> None:
        super().__init__(_("Someone else has changed this member. Nothing was saved."))
        self.current = current


def active() -> QuerySet[Member]:
    return Member.objects.filter(is_active=True).order_by("name")


def get(name: str) -> Member:
    member = active().filter(name__iexact=name).first() if _NAME.fullmatch(name) else None
    return must_exist(member, _("There is no member named %(name)s.") % {"name": name})


def has_admin() -> bool:
    return active().filter(role=Role.ADMIN).exists()


def hash_password(password: str | None) -> str:
    """Check and hash a new password; None gives one that matches nothing. Do not hold the write lock: it is slow."""
    try:
        if password is not None:
            validate_password(password)
    except ValidationError as error:
        raise InvalidInputError(" ".join(error.messages), field="password") from None
    return make_password(password)


def add(name: str, role: str, password_hash: str, *, by: Member | None) -> Member:
    """Only the command line (`by` is None) can reuse a removed member's name, because their history comes with it."""
    name = name.strip()
    if len(name) <= labels.MAX_LENGTH:  # normalising a long text can take many seconds
        name = unicodedata.normalize("NFKC", name)
    if not _NAME.fullmatch(name):
        raise InvalidInputError(_("Use up to 64 letters, digits and . _ - + @, without spaces."), field="name")
    labels.refuse_secret(name, field="name")
    with write_and_notify_workers():
        member = Member.objects.filter(name__iexact=name).first() or Member()
        if member.pk and (member.is_active or by):
            raise ConflictError(_("The name %(name)s is taken.") % {"name": name}, field="name")
        member.name = name
        member.role = role
        member.password = password_hash
        member.is_active = True
        member.save()
        audit.record(by, "member.add", name, role)
    return member


def update(name: str, changes: Mapping[str, Any], *, seen: Mapping[str, Any] | None = None, by: Member) -> Member:
    """`changes` may hold `role`, `daily_credits` and `monthly_credits`; a budget of None is no limit.

    A form gives all three, and in `seen` the values that it began with. Only those that differ are saved.
    """
    with write_and_notify_workers():
        member = get(name)
        changed = {field: value for field, value in changes.items() if getattr(member, field) != value}
        if seen is not None:
            changed = {field: value for field, value in changed.items() if value != seen[field]}
            if theirs := {field: getattr(member, field) for field in changed if getattr(member, field) != seen[field]}:
                raise MemberChangedError(theirs)
        if "role" in changed:
            _give_up_role(member)
        for field, value in changed.items():
            old, new = ("no limit" if each is None else each for each in (getattr(member, field), value))
            audit.record(by, "member.change", member.name, f"{field}: {old} → {new}")
            setattr(member, field, value)
        member.save(update_fields=changed)
    return member


def remove(name: str, *, by: Member) -> None:
    with write_and_notify_workers():
        member = get(name)
        _give_up_role(member)
        deactivate(member, by=by)


def deactivate(member: Member, *, by: Member | None) -> None:
    """Call this inside `write_and_notify_workers`. Unlike `remove`, it does not spare the last admin."""
    member.is_active = False
    member.set_unusable_password()  # a session is bound to the password's hash, so this ends them all for good
    member.save()
    member.tokens.all().delete()
    remove_factors_and_links(member, by=by)
    audit.record(by, "member.remove", member.name)


def remove_factors_and_links(member: Member, *, by: Member | None) -> None:
    for factor in Authenticator.objects.filter(user=member).order_by("pk"):
        factor.delete()
        audit.record(by, "member.remove_factor", member.name, factor.type)
    Link.objects.filter(member=member).delete()


def _give_up_role(member: Member) -> None:
    if member.role == Role.ADMIN and not active().filter(role=Role.ADMIN).exclude(pk=member.pk).exists():
        raise ConflictError(_("%(name)s is the last admin. Make someone else an admin first.") % {"name": member.name})
    Link.objects.filter(issuer=member).delete()  # or an invitation that they kept would let them back in
