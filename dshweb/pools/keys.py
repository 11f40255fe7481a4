"""What admins do with keys."""

import dataclasses

from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import ConflictError, InvalidInputError, must_exist
from dshweb.pools import accounts, paste, sql
from dshweb.pools.models import Key, KeyState, Pool, unseal_key
from dshweb.team import audit, labels
from dshweb.team.models import Member
from providers.secret import Secret


def get(pool: Pool, key_id: int) -> Key:
    return must_exist(pool.keys.filter(pk=key_id).first(), _("There is no such key in this pool."))


def preview(pool: Pool, text: str) -> list[paste.PastedItem]:
    return _compare_with_pool(pool, paste.parse(text, pool.vendor))


def add(pool: Pool, text: str, *, by: Member | None) -> list[paste.PastedItem]:
    """Store the new keys in `text`, and return all that was found there. Call it without the write lock."""
    items = paste.parse(text, pool.vendor)
    if not any(item.secret for item in items):
        problem = " ".join([_("No usable key was found."), *dict.fromkeys(item.note for item in items)])
        raise InvalidInputError(problem, field="text")
    with write_and_notify_workers():
        items = _compare_with_pool(pool, items)
        secrets = [item.secret for item in items if item.secret and item.status == "new"]
        first_position = pool.keys.count()
        keys = Key.objects.bulk_create(Key(pool=pool, position=first_position + n) for n in range(len(secrets)))
        for key, secret in zip(keys, secrets, strict=True):  # a ciphertext is bound to its row, so the row comes first
            key.seal(secret)
        sql.save_secrets(keys)
        if keys:
            audit.record(by, "key.add", pool.name, ", ".join(key.mask for key in keys))
    return items


def update(
    pool: Pool,
    key_id: int,
    *,
    label: str | None = None,
    seen_label: str | None = None,
    paused: bool | None = None,
    position: int | None = None,
    by: Member | None,
) -> None:
    """`seen_label` is the label that a form began with. Positions count from 0, and the key at 0 is the primary."""
    label = None if label is None or label.strip() == seen_label else labels.clean_label(label, field="label")
    with write_and_notify_workers():
        key = get(pool, key_id)
        if label is not None and label != key.label:
            if seen_label not in (None, key.label):
                problem = _("Someone else has changed the label to “%(label)s”. Nothing was saved.")
                raise ConflictError(problem % {"label": key.label}, field="label")
            key.label = label
            audit.record(by, "key.label", pool.name, f"{key.mask}: {key.label}")
        if paused is not None and paused != key.paused:
            key.paused = paused
            audit.record(by, "key.pause" if paused else "key.resume", pool.name, key.mask)
        position = key.position if position is None else max(0, min(position, pool.keys.count() - 1))
        if position != key.position:
            _close_gap(key)
            pool.keys.filter(position__gte=position).update(position=F("position") + 1)
            key.position = position
            audit.record(by, "key.move", pool.name, f"{key.mask}: {position}")
        key.save()


def reinstate(pool: Pool, key_id: int, *, by: Member) -> None:
    """Put a suspended key back in rotation now, for an admin who has mended it at the vendor."""
    with write_and_notify_workers():
        key = get(pool, key_id)
        key.set_vendor_state(KeyState.ACTIVE)
        key.next_check_at = timezone.now()
        key.save()
        audit.record(by, "key.reinstate", pool.name, key.mask)


def replace(pool: Pool, key_id: int, text: str, *, by: Member) -> None:
    """Swap in another key. The label, position, pause and past attempts stay; the state and the usage start afresh."""
    secret = paste.parse_one_key(text, pool.vendor, field="text")
    with write_and_notify_workers():
        old = get(pool, key_id)
        if secret in _stored_secrets(pool):
            raise InvalidInputError(_("That key is already in this pool."), field="text")
        new = Key(pk=old.pk, pool=pool, label=old.label, position=old.position, paused=old.paused, turn=old.turn)
        new.seal(secret)
        accounts.detach_key(old)
        old.usagecall_set.update(key=None)  # they count against the old key's account, not the new one's
        new.save()
        audit.record(by, "key.replace", pool.name, f"{old.mask} → {new.mask}")


def delete(pool: Pool, key_id: int, *, by: Member) -> None:
    with write_and_notify_workers():
        key = get(pool, key_id)
        accounts.detach_key(key)
        _close_gap(key)
        key.delete()
        audit.record(by, "key.delete", pool.name, key.mask)


def _compare_with_pool(pool: Pool, items: list[paste.PastedItem]) -> list[paste.PastedItem]:
    """Mark the keys that the pool already holds as duplicates, and refuse more keys than it has room for."""
    stored = _stored_secrets(pool)
    if len(stored | {item.secret for item in items if item.secret}) > paste.MAX_KEYS:
        raise paste.too_many_keys_error()
    return [dataclasses.replace(item, status="duplicate") if item.secret in stored else item for item in items]


def _stored_secrets(pool: Pool) -> set[Secret]:
    return {unseal_key(sealed, pool.pk, key_id) for key_id, sealed in pool.keys.values_list("pk", "sealed")}


def _close_gap(key: Key) -> None:
    key.pool.keys.filter(position__gt=key.position).update(position=F("position") - 1)
