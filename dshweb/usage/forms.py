"""The filters of the Activity pages and the Overview. The API reads its query strings through them too."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dshweb.core.causes import Cause
from dshweb.core.errors import ForbiddenError
from dshweb.core.forms import valid
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage.activity import FAILED, ActivityFilter
from dshweb.usage.models import OK, PENDING

OUTCOMES = {OK: _("Answered"), FAILED: _("Failed in the end"), PENDING: _("Under way"), **dict(Cause.choices)}
_MAX_ID = 2**63 - 1


class MomentField(forms.DateTimeField):
    """A time in the viewer's zone, unless it names another."""

    def validate(self, value: datetime | None) -> None:
        if value and not 1970 <= value.year < 9999:
            raise forms.ValidationError(self.error_messages["invalid"])


class FilterForm(forms.Form):
    member = forms.CharField(label=_("Member"), required=False)
    entry = forms.CharField(label=_("Entry"), required=False)
    key = forms.IntegerField(label=_("Key"), required=False, min_value=1, max_value=_MAX_ID)
    outcome = forms.ChoiceField(label=_("Outcome"), required=False, choices=list(OUTCOMES.items()))
    action = forms.CharField(label=_("Action"), required=False)
    target = forms.CharField(label=_("Target"), required=False)
    since = MomentField(label=_("From"), required=False)
    until = MomentField(label=_("Until"), required=False)
    before = forms.IntegerField(label=_("Page"), required=False, min_value=1, max_value=_MAX_ID)

    def clean_member(self) -> Member | None:
        """A removed member is found too, since they still have a history."""
        name = self.cleaned_data["member"]
        member = Member.objects.filter(name__iexact=name).first() if name else None
        if name and member is None:
            raise forms.ValidationError(_("There is no member named %(name)s.") % {"name": name})
        return member

    def clean_until(self) -> datetime | None:
        since: datetime | None = self.cleaned_data.get("since")
        until: datetime | None = self.cleaned_data["until"]
        if since and until and until <= since:
            raise forms.ValidationError(_("The end must come after the start."))
        return until


def read_filters(query: Mapping[str, Any], viewer: Member) -> ActivityFilter:
    """What the viewer asked to see. For anyone but an admin, it is narrowed to their own calls."""
    sees_everyone = may(viewer, Permission.MANAGE_TEAM)
    if not sees_everyone and (query.get("member") or viewer.name).lower() != viewer.name.lower():
        raise ForbiddenError(gettext("Only an admin can see another member's usage."))
    filters = ActivityFilter(**valid(FilterForm(query)).cleaned_data)
    return filters if sees_everyone else replace(filters, member=viewer)
