"""The fixed fields of the entry and plugin pages. The fields that come from a schema are read by `schemaforms`."""

from functools import partial
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.core.forms import hidden_number
from dshweb.schemaforms import schema_files

_hidden_text_field = partial(forms.CharField, required=False, strip=False, widget=forms.HiddenInput)


def values_with_prefix(form: forms.Form, prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in form.data.items() if name.startswith(prefix)}


class RevisionForm(forms.Form):
    revision = hidden_number()  # the latest revision that the page knows of


class SwitchForm(RevisionForm):
    enabled = forms.BooleanField(required=False)


class RestoreForm(RevisionForm):
    restore = hidden_number()


class EditorForm(RevisionForm):
    shown = hidden_number()  # the revision that the fields were drawn from
    compared = hidden_number(required=False)  # the other person's revision in the conflict on the screen
    onto = hidden_number(required=False)  # the revision that "Apply my changes on top" saves onto
    schema = _hidden_text_field()  # the version of the plugin's schema that the fields were drawn from
    sent = _hidden_text_field()  # what the form held at its last save, if it was edited during that save


class FormPartForm(forms.Form):
    part = _hidden_text_field()
    act = _hidden_text_field()
    key = forms.CharField(required=False)  # the name of an item that is being added to a map


class FieldSearchForm(forms.Form):
    text = forms.CharField(required=False)


class ConnectionTestForm(forms.Form):
    query = forms.CharField(required=False)
    key = forms.CharField(required=False, strip=False)


class NewEntryForm(forms.Form):
    plugin = forms.CharField(required=False)  # `plugins.get` refuses a missing one in the same words as a wrong one
    id = forms.CharField(required=False)
    enabled = forms.BooleanField(required=False)


class PluginImportForm(forms.Form):
    file = forms.FileField(required=False, allow_empty_file=True)
    text = forms.CharField(required=False)
    name = forms.CharField(required=False)
    row = forms.Field(required=False, widget=forms.MultipleHiddenInput)  # the names that were ticked in the preview
    confirm = forms.BooleanField(required=False)

    def read_document(self) -> Any:
        upload, text = self.cleaned_data["file"], self.cleaned_data["text"]
        if bool(upload) == bool(text):
            raise InvalidInputError(_("Either choose a file or paste its text."))
        return schema_files.parse_json(upload.read() if upload else text)


class PluginRemovalForm(forms.Form):
    name = _hidden_text_field()
