"""allauth's forms for a second factor's code, taking the code as apps show it and as people type it."""

import re
from typing import Any

from allauth.mfa.base.forms import AuthenticateForm, ReauthenticateForm
from allauth.mfa.totp.forms import ActivateTOTPForm
from django import forms
from django.utils.translation import gettext_lazy as _

from dshweb.team import members
from dshweb.team.models import Role, TokenScope
from providers.secret import normalize_pasted

_LOST_PHONE = _(
    "Lost your phone? Type one of your recovery codes here instead. Without those, ask an admin for a password link."
)


class CodeField(forms.CharField):
    """Drops spaces and hyphens, as in "123 456", and reads full-width digits."""

    def __init__(self, **options: Any) -> None:
        widget = forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"})
        super().__init__(label=_("Code"), widget=widget, **options)

    def to_python(self, value: Any) -> str:
        return re.sub(r"[\s-]", "", normalize_pasted(super().to_python(value) or ""))


class SignInCodeForm(AuthenticateForm):
    code = CodeField(help_text=_LOST_PHONE)


class ConfirmCodeForm(ReauthenticateForm):
    code = CodeField(help_text=_LOST_PHONE)


class ActivateCodeForm(ActivateTOTPForm):
    code = CodeField()


class RoleForm(forms.Form):
    role = forms.ChoiceField(label=_("Role"), choices=Role.choices)


class MemberForm(RoleForm):
    daily_credits = forms.IntegerField(
        label=_("Credits a day"), min_value=0, max_value=members.MAX_CREDITS, required=False
    )
    monthly_credits = forms.IntegerField(
        label=_("Credits a month"), min_value=0, max_value=members.MAX_CREDITS, required=False
    )


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=64)
    scope = forms.ChoiceField(label=_("Scope"), choices=TokenScope.choices)
    days = forms.IntegerField(label=_("Expires"), min_value=1, max_value=3650, required=False)
