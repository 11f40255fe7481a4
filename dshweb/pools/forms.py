from django import forms
from django.utils.translation import gettext_lazy as _

from dshweb.core.forms import hidden_number
from dshweb.pools.models import MAX_RATE_CALLS, RatePeriod, Strategy


class StrategyForm(forms.Form):
    strategy = forms.ChoiceField(
        label=_("Strategy"),
        choices=Strategy.choices,
        error_messages=dict.fromkeys(["required", "invalid_choice"], _("There is no such strategy.")),
    )


class RateForm(forms.Form):
    calls = forms.IntegerField(label=_("Calls"), required=False, min_value=1, max_value=MAX_RATE_CALLS)
    period = forms.ChoiceField(label=_("Period"), choices=RatePeriod.choices)


class KeyTestForm(forms.Form):
    """How far a test of all the pool's keys has got."""

    done = hidden_number()
    tested = hidden_number(required=False)  # fewer than `done` if the vendor's limit made it skip some


class AccountAnswerForm(forms.Form):
    account = hidden_number()
    shared = forms.BooleanField(required=False)
    seen = forms.CharField(required=False, empty_value=None)  # the digest of the question that was on the page


class PasteForm(forms.Form):
    text = forms.CharField(required=False, strip=False)


class KeyForm(forms.Form):
    """A key that is replaced keeps its id, so every form about a key also posts the mask that its page showed."""

    seen = forms.CharField(required=False)


class ReplaceKeyForm(KeyForm, PasteForm):
    pass


class ArrangeKeyForm(KeyForm):
    move = forms.CharField(required=False)
    paused = forms.BooleanField(required=False)


class RegroupKeyForm(KeyForm):
    other = hidden_number(required=False)  # the key whose account it shares


class KeyLabelForm(KeyForm):
    label = forms.CharField(required=False)
    seen_label = forms.CharField(required=False)

    def clean_seen_label(self) -> str | None:
        """An empty label is one that the page saw. A missing one means that the post is not fenced."""
        return self.cleaned_data["seen_label"] if "seen_label" in self.data else None
