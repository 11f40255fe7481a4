"""What someone asked to see, narrowed to what they may. Pages and the API read a query string through this."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dshweb.core.causes import Cause
from dshweb.core.errors import ForbiddenError, InvalidInputError
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from dshweb.usage.models import OK, PENDING

FAILED = "failed"  # the call as a whole; any other outcome is that of one of its attempts
OUTCOMES = {
    OK: gettext_lazy("Answered"),
    FAILED: gettext_lazy("Failed in the end"),
    PENDING: gettext_lazy("Under way"),
    **dict(Cause.choices),
}
# A call without a good token has no member, and one without a database has nowhere to be written.
IN_THE_LEDGER = {name: label for name, label in OUTCOMES.items() if name not in (Cause.BAD_TOKEN, Cause.DATABASE)}
_MAX_ID = 2**63 - 1


@dataclass(frozen=True)
class ActivityFilter:
    member: Member | None = None
    entry: str = ""
    key: int | None = None
    outcome: str = ""
    action: str = ""
    target: str = ""
    since: datetime | None = None
    until: datetime | None = None  # not included
    before: int | None = None  # an id, to go on from


class _Moment(forms.DateTimeField):
    """In the viewer's zone unless it names another."""

    def validate(self, value: datetime | None) -> None:
        if value and not 1970 <= value.year < 9999:
            raise forms.ValidationError(self.error_messages["invalid"])


class _Form(forms.Form):
    member = forms.CharField(label=gettext_lazy("Member"), required=False)
    entry = forms.CharField(label=gettext_lazy("Entry"), required=False)
    key = forms.IntegerField(label=gettext_lazy("Key"), required=False, min_value=1, max_value=_MAX_ID)
    outcome = forms.ChoiceField(label=gettext_lazy("Outcome"), required=False, choices=list(OUTCOMES.items()))
    action = forms.CharField(label=gettext_lazy("Action"), required=False)
    target = forms.CharField(label=gettext_lazy("Target"), required=False)
    since = _Moment(label=gettext_lazy("From"), required=False)
    until = _Moment(label=gettext_lazy("Until"), required=False)
    before = forms.IntegerField(label=gettext_lazy("Page"), required=False, min_value=1, max_value=_MAX_ID)

    def clean_member(self) -> Member | None:
        """A removed member still has a history."""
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


def read(query: Mapping[str, Any], viewer: Member) -> ActivityFilter:
    sees_all = may(viewer, Permission.MANAGE_TEAM)
    if not sees_all and (query.get("member") or viewer.name).lower() != viewer.name.lower():
        raise ForbiddenError(_("Only an admin can see another member's usage."))
    form = _Form(query)
    if not form.is_valid():
        fields = {name: " ".join(map(str, problems)) for name, problems in form.errors.items()}
        raise InvalidInputError(" ".join(f"{form[name].label}: {problem}" for name, problem in fields.items()), fields)
    wanted = ActivityFilter(**form.cleaned_data)
    return wanted if sees_all else replace(wanted, member=viewer)
