"""allauth's forms for a second factor's code, taking the code as apps show it and as people type it."""

import re
from typing import Any

from allauth.mfa.base.forms import AuthenticateForm, ReauthenticateForm
from allauth.mfa.totp.forms import ActivateTOTPForm
from django import forms
from django.utils.translation import gettext_lazy as _

from providers.secret import clean

_LOST_PHONE = _(
    "Lost your phone? Type one of your recovery codes here instead. Without those, ask an admin for a password link."
)


class CodeField(forms.CharField):
    """Drops spaces and hyphens, as in "123 456", and reads full-width digits."""

    def __init__(self, **options: Any) -> None:
        widget = forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"})
        super().__init__(label=_("Code"), widget=widget, **options)

    def to_python(self, value: Any) -> str:
        return re.sub(r"[\s-]", "", clean(super().to_python(value) or ""))


class SignInForm(AuthenticateForm):
    code = CodeField(help_text=_LOST_PHONE)


class ConfirmForm(ReauthenticateForm):
    code = CodeField(help_text=_LOST_PHONE)


class ActivateForm(ActivateTOTPForm):
    code = CodeField()
