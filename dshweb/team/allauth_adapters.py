"""How allauth is fitted to dshweb: no sign-up, no mail, and no second-factor secret in the clear."""

import base64
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import ratelimit
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet
from django.core.signing import JSONSerializer
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from dshweb.core.vault import master_key
from dshweb.team.models import Member

SECOND_FACTOR_LABEL = "second-factor"


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "too_many_login_attempts": _("Too many failed tries. Wait 5 minutes, or ask an admin for a password link.")
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, request: HttpRequest, level: int, message_template: Any = None, *a: Any, **kw: Any) -> None:
        if not str(message_template).endswith(("logged_in.txt", "logged_out.txt")):
            super().add_message(request, level, message_template, *a, **kw)

    def lift_lockout(self, request: HttpRequest, member: Member) -> None:
        """Forget the member's wrong passwords and wrong codes, which allauth counts under these two keys."""
        for key in self._get_login_attempts_cache_key(request, username=member.name), f"mfa-auth-user-{member.pk}":
            ratelimit.clear(request, action="login_failed", key=key)


class MFAAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return master_key.current().seal(text, SECOND_FACTOR_LABEL)

    def decrypt(self, encrypted_text: str) -> str:
        return master_key.current().unseal(encrypted_text, SECOND_FACTOR_LABEL)


class SessionSerializer(JSONSerializer):
    """Encrypts sessions, since allauth keeps a new TOTP secret in one until the member has confirmed it."""

    def dumps(self, obj: Any) -> bytes:
        return self._cipher().encrypt(super().dumps(obj))

    def loads(self, data: bytes) -> Any:
        return super().loads(self._cipher().decrypt(data))

    @staticmethod
    def _cipher() -> Fernet:
        return Fernet(base64.urlsafe_b64encode(salted_hmac("dshweb sessions", "", algorithm="sha256").digest()))
