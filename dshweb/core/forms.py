"""What every domain's Django forms share."""

from typing import Any, TypeVar

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError, RequestError

Form = TypeVar("Form", bound=forms.Form)


def hidden_number(*, required: bool = True) -> forms.IntegerField:
    """A field for an id or a count that the page itself puts in the request."""
    return forms.IntegerField(min_value=0, max_value=10**15, required=required, widget=forms.HiddenInput)


def valid(form: Form) -> Form:
    """Return the form if it is valid. Otherwise raise an error that the page shows beside each field."""
    if form.is_valid():
        return form
    if any(form[name].is_hidden for name in form.errors):  # nobody typed it, so nobody can correct it
        raise RequestError(_("The request is incomplete. Reload the page and try again."))
    problems = {name: " ".join(map(str, errors)) for name, errors in form.errors.items()}
    raise InvalidInputError(" ".join(f"{form[name].label}: {problem}" for name, problem in problems.items()), problems)


def clean_post(request: HttpRequest, form_class: type[forms.Form]) -> dict[str, Any]:
    return valid(form_class(request.POST)).cleaned_data
