"""The names and labels that people give to things. They are stored in the clear, so none may hold a secret."""

import os
import unicodedata
from collections.abc import Iterator

from django.apps import apps
from django.db.models import F
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from providers import vendors
from providers.secret import Secret, mask_secrets, normalize_pasted

MAX_LENGTH = 64
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}  # Unicode's categories for controls, formatting and line breaks
_JOINERS = "\u200c\u200d"  # invisible too, but Persian and some emoji need them


def clean_label(label: str, *, field: str) -> str:
    """The label as it is to be stored. It may be empty."""
    label = label.strip()
    if problem := label_problem(label):
        raise InvalidInputError(problem, field=field)
    return label


def label_problem(label: str) -> str:
    """Why this label cannot be stored, or "" if it can."""
    if len(label) > MAX_LENGTH or any(unicodedata.category(c) in _INVISIBLE and c not in _JOINERS for c in label):
        return _("Use one line of up to 64 characters.")
    return secret_problem(label)


def refuse_secret(name: str, *, field: str) -> None:
    """Refuse a name that holds a secret. Limit its length first, because searching a long text is slow."""
    if problem := secret_problem(name):
        raise InvalidInputError(problem, field=field)


def secret_problem(text: str) -> str:
    if mask_known_secrets(text) == text:
        return ""
    return _("That holds a key or a token, and names and labels are not encrypted.")


def mask_known_secrets(text: str) -> str:
    """`text` with a mask in place of each secret. Use it where no person is there to correct a refused name."""
    return mask_secrets(text, _known_secrets(normalize_pasted(text)))


def _known_secrets(text: str) -> Iterator[Secret]:
    """The server's own secrets that may be in `text`, since a key need not have a form that gives it away.

    The apps that hold them stand above this one, so their models are looked up and not imported.
    """
    keys = apps.get_model("pools", "Key").objects
    # A mask shows the end of its key, so only keys whose end is in the text need decrypting.
    likely = [pk for pk, mask in keys.values_list("pk", "mask") if mask.partition("…")[2] in text]
    yield from (key.secret for key in keys.filter(pk__in=likely))

    imported = apps.get_model("entries", "ImportedPlugin").objects.values("name")
    current = apps.get_model("entries", "Revision").objects.filter(number=F("entry__revision"))
    for revision in current.exclude(plugin__in=imported):
        yield from (Secret(layer["apiKey"]) for layer in revision.layers() if layer.get("apiKey"))

    for webhook in apps.get_model("dashboard", "Webhook").objects.all():
        yield from map(Secret, webhook.unseal())

    for vendor in vendors().values():
        for variable in vendor.key_variables:
            yield from map(Secret, os.environ.get(variable, "").replace(",", " ").split())
