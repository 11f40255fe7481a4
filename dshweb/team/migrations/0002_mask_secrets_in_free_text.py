"""Mask the keys and tokens in labels, names, the audit log and incidents."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.db import migrations

from dshweb.core.vault import master_key
from dshweb.core.vault.cipher import DecryptionError, fingerprint_in
from providers.secret import Secret, mask_secrets

FREE_TEXT = [
    ("pools.Key", "label"),
    ("team.Token", "name"),
    ("team.AuditEvent", "target"),
    ("team.AuditEvent", "detail"),
    ("machines.Machine", "name"),
    ("dashboard.Webhook", "name"),
    ("dashboard.Incident", "facts"),
]


def mask_free_text(apps: Any, schema_editor: Any) -> None:
    # By their last four characters, so that each text is compared only with the secrets that it may hold.
    known: dict[str, set[str]] = {}
    for secret in stored_secrets(apps):
        if len(secret) >= 20 or any(map(str.isdigit, secret)):  # masking is for good, so spare a mere word
            known.setdefault(secret[-4:], set()).add(secret)

    for model_name, field_name in FREE_TEXT:
        model = apps.get_model(model_name)
        field = model._meta.get_field(field_name)
        rows = model.objects.values_list("pk", field_name).iterator()
        changed = {pk: new for pk, old in rows if (new := masked(old, known)) != old}
        for pk, new in changed.items():
            if field.unique and model.objects.filter(**{field_name: new}).exists():
                new = f"({pk}) {new}"
            model.objects.filter(pk=pk).update(**{field_name: new[: field.max_length] if field.max_length else new})


def masked(value: Any, known: dict[str, set[str]]) -> Any:
    if isinstance(value, dict):
        return {name: masked(item, known) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    likely = {secret for start in range(len(value)) for secret in known.get(value[start : start + 4], ())}
    return mask_secrets(value, map(Secret, sorted(likely, key=len, reverse=True)))


def stored_secrets(apps: Any) -> Iterator[str]:
    yield from unsealed(apps, "pools.Key", "pool/{}/key/{}", "pool_id", "pk")
    for text in unsealed(apps, "dashboard.Webhook", "webhook/{}", "pk"):
        yield from json.loads(text)
    for text in unsealed(apps, "entries.Revision", "entry/{}/revision/{}", "entry_id", "number"):
        yield from (layer["apiKey"] for layer in json.loads(text).values() if isinstance(layer.get("apiKey"), str))


def unsealed(apps: Any, model_name: str, row: str, *ids: str) -> Iterator[str]:
    """A backup may be under a retired master key. Data that is about to be replaced by one may be unreadable."""
    for sealed, *values in apps.get_model(model_name).objects.values_list("sealed", *ids).iterator():
        if key := master_key.find(fingerprint_in(sealed)):
            with suppress(DecryptionError):
                yield key.unseal(sealed, row.format(*values))


class Migration(migrations.Migration):
    dependencies = [
        ("team", "0001_initial"),
        ("pools", "0001_initial"),
        ("entries", "0001_initial"),
        ("machines", "0001_initial"),
        ("dashboard", "0001_initial"),
    ]

    operations = [migrations.RunPython(mask_free_text, migrations.RunPython.noop)]
