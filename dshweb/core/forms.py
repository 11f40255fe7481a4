"""Reading what a browser posts."""

from typing import TypeVar

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError, RequestError

Form = TypeVar("Form", bound=forms.Form)


def number(data: QueryDict, name: str) -> int:
    """A number that the page itself put in the request."""
    text = data.get(name, "")
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise RequestError(_("The request is incomplete. Reload the page and try again."))
    return int(text)


def valid(form: Form) -> Form:
    if not form.is_valid():
        raise InvalidInputError(
            " ".join(f"{form[name].label}: {' '.join(map(str, problems))}" for name, problems in form.errors.items())
        )
    return form
