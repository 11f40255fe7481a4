"""The forms for members, tokens and signing in."""

import re
from functools import partial
from typing import Any

from allauth.mfa.base.forms import AuthenticateForm, ReauthenticateForm
from allauth.mfa.totp.forms import ActivateTOTPForm
from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from dshweb.team import members
from dshweb.team.models import Role, TokenScope
from providers.secret import normalize_pasted

_LOST_PHONE = _(
    "Lost your phone? Type one of your recovery codes here instead. Without those, ask an admin for a password link."
)


class CodeField(forms.CharField):
    """A second factor's code as apps show it and people type it: with spaces, hyphens or full-width digits."""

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


_budget_field = partial(forms.IntegerField, min_value=0, max_value=members.MAX_CREDITS, required=False)


class MemberForm(RoleForm):
    daily_credits = _budget_field(label=_("Credits a day"))
    monthly_credits = _budget_field(label=_("Credits a month"))


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=64)
    scope = forms.ChoiceField(label=_("Scope"), choices=TokenScope.choices)
    days = forms.IntegerField(label=_("Expires"), min_value=1, max_value=3650, required=False)


class SeenMemberForm(MemberForm):
    """The values that the member's form began with, which it posts back in hidden fields."""

    prefix = "seen"

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        for field in self.fields.values():
            field.widget = forms.HiddenInput()


class MemberPageForm(forms.Form):
    """For a button that is on several pages. On a member's page it also posts their name."""

    member = forms.CharField(required=False)


class ResetForm(forms.Form):
    keep_tokens = forms.BooleanField(required=False)


class JoinForm(forms.Form):
    name = forms.CharField(required=False)
    password = forms.CharField(required=False, strip=False)
    again = forms.CharField(label=_("Repeat it"), required=False, strip=False)

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.cleaned_data["password"]:
            raise forms.ValidationError(_("The two passwords differ."))
