from typing import Any

from django import forms

from dshweb.dsh.client.setup_files import SetupFile
from dshweb.dsh.setup_import import ImportChoices
from dshweb.entries.forms import RevisionForm


class ShareForm(RevisionForm):
    shared = forms.BooleanField(required=False)


class ListField(forms.Field):
    widget = forms.MultipleHiddenInput


class SetupForm(forms.Form):
    offered = ListField(required=False)  # the entries that the preview listed
    chosen = ListField(required=False)
    model_key = forms.BooleanField(required=False)

    @property
    def choices(self) -> ImportChoices:
        data = self.cleaned_data
        return ImportChoices(set(data["offered"]) - set(data["chosen"]), data["model_key"])

    def read_files(self) -> list[SetupFile]:
        uploads: Any = self.files
        folders = {"home": "", "profile": "profiles/"}
        return [
            SetupFile(f"{folder}{upload.name}", upload.read())
            for field, folder in folders.items()
            for upload in uploads.getlist(field)
        ]
