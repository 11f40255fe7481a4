from django import forms
from django.utils.translation import gettext_lazy as _

from providers import vendors


class OriginForm(forms.Form):
    origin = forms.CharField(label=_("Origin"), required=False)
    vendor = forms.ChoiceField(
        label=_("Vendor"),
        choices=lambda: [(vendor.id, vendor.name) for vendor in vendors().values()],
        error_messages=dict.fromkeys(["required", "invalid_choice"], _("Choose a vendor.")),
    )
    password = forms.CharField(label=_("Your password"), required=False, strip=False)
