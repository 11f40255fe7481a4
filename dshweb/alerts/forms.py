from django import forms


class WebhookForm(forms.Form):
    """`webhooks.add` checks the values, for the API too."""

    name = forms.CharField(required=False)
    format = forms.CharField(required=False)
    url = forms.CharField(required=False)
    secret = forms.CharField(required=False)
    language = forms.CharField(required=False)
