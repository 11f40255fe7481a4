"""Every write to an entry. Each is fenced by the revision that its author saw, and is all or nothing."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import ConflictError, ForbiddenError, InvalidInputError
from dshweb.entries import drafts, history, pins, plugins, snapshots
from dshweb.entries.models import Entry, Revision, RevisionAction, StandIn
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import EntryContext, Snapshot, get_snapshot
from dshweb.pools import pools
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import Config, ConfigOp
from dshweb.team import audit, labels
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may

_ROW_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}")


class StaleRevisionError(ConflictError):
    code = "stale_revision"

    def __init__(self, row_id: str, seen: int) -> None:
        message = _("%(id)s has changed since revision %(seen)d. Nothing was written.")
        super().__init__(message % {"id": row_id, "seen": seen})


def create(
    row_id: str, plugin_name: str, base: Config | None = None, *, enabled: bool = False, by: Member | None
) -> Snapshot:
    plugin = plugins.get(plugin_name)
    if not _ROW_ID.fullmatch(row_id):
        problem = _("Use up to 128 letters, digits and . _ : @ -, starting with a letter or a digit.")
        raise InvalidInputError(problem, {"id": problem})
    labels.refuse_secret(row_id, field="id")
    if plugin.name == WEB and row_id != WEB:
        raise InvalidInputError(problem := _("There is only one web entry."), {"plugin": problem})
    user = {plugin.switch: True} if plugin.switch and enabled else {}
    entry = Snapshot(row_id, plugin, enabled, 0, documents.safe_copy(base or {}), user, EntryContext.load())
    if base or plugin.vendor:  # an empty one may lack what is required: its form is where that gets filled in
        entry = drafts.validate(entry)
    with write_and_notify_workers():
        if snapshots.current_revisions().filter(entry__row_id=row_id).exists():
            raise ConflictError(problem := _("The id %(id)s is taken.") % {"id": row_id}, {"id": problem})
        plugins.get(plugin_name)  # it may have been removed meanwhile
        row, _new = Entry.objects.update_or_create(row_id=row_id, defaults={"created_at": timezone.now()})
        _commit(replace(entry, revision=row.revision), None, RevisionAction.CREATE, by)
        return get_snapshot(row_id)


def ensure_web_entry() -> None:
    with write_and_notify_workers():
        if not Entry.objects.filter(row_id=WEB).exists():
            create(WEB, WEB, enabled=True, by=None)


def mutate(row_id: str, ops: Iterable[ConfigOp], *, seen: int, by: Member | None) -> Snapshot:
    """`set` and `unset` operations on the user layer."""
    saved = _as_seen(row_id, seen, by)
    return _save(drafts.make_draft(saved, ops), saved, RevisionAction.EDIT, by)


def restore(row_id: str, number: int, *, seen: int, by: Member | None) -> Snapshot:
    """An earlier revision's settings as a new one. The switch, sharing and the secrets that still fit are today's."""
    saved = _as_seen(row_id, seen, by)
    return _save(drafts.validate(history.restored(saved, number), saved), saved, RevisionAction.RESTORE, by)


def switch(row_id: str, enabled: bool, *, seen: int, by: Member | None) -> Snapshot:
    saved = _as_seen(row_id, seen, by)
    if enabled == saved.enabled:
        return saved
    _not_web(saved)
    field = saved.plugin.switch
    entry = drafts.make_draft(saved, [ConfigOp("set", (field,), enabled)]) if field else replace(saved, enabled=enabled)
    return _save(entry, saved, RevisionAction.SWITCH_ON if enabled else RevisionAction.SWITCH_OFF, by)


def share(row_id: str, shared: bool, *, seen: int, by: Member) -> Snapshot:
    """Mark an imported plugin's entry for `dshweb sync`, or take the mark off."""
    saved = _as_seen(row_id, seen, by)
    if not may(by, Permission.MANAGE_SERVER):
        raise ForbiddenError(_("Only admins can share an entry."))
    if saved.plugin.name in plugins.built_in():
        raise InvalidInputError(_("A built-in plugin runs here, behind the gateway, so there is nothing to share."))
    if shared:
        drafts.raise_if_any(saved.problems)
    return _save(replace(saved, shared=shared), saved, RevisionAction.SHARE if shared else RevisionAction.UNSHARE, by)


def delete(row_id: str, *, seen: int, by: Member | None) -> None:
    saved = _as_seen(row_id, seen, by)
    _not_web(saved)
    with write_and_notify_workers():
        _commit(replace(saved, enabled=False, base={}, user={}), saved, RevisionAction.DELETE, by)


def delete_unused_pool(name: str, *, by: Member) -> None:
    with write_and_notify_workers():
        pool = pools.get(name)
        if users := [entry.id for entry in snapshots.list_entries(built_in_only=True).values() if entry.pool == pool]:
            raise ConflictError(_("These entries still name the pool: %(ids)s.") % {"ids": ", ".join(users)})
        pools.delete_empty(pool, by=by)


def may_write(member: Member, entry: Snapshot) -> bool:
    """Config can name a program to run, so what reaches members' machines is for admins alone."""
    return may(member, Permission.MANAGE_SERVER if entry.shared else Permission.EDIT_CONFIG)


@contextmanager
def keep_serving_entry() -> Iterator[None]:
    """If the change inside makes a second entry available, the one that was serving goes on doing so.

    Where nothing is pinned, dshweb pins it. Where the pinned entry is off, the pin stays and it becomes the stand-in.
    """
    with write_and_notify_workers():
        before = snapshots.list_entries(built_in_only=True)
        yield
        after = snapshots.list_entries(built_in_only=True)
        new_pins = []
        for operation, field in pins.PIN_FIELDS.items():
            was, now = (pins.first_choice(entries, operation) for entries in (before, after))
            pinned = pins.pinned_id(after, operation)
            StandIn.objects.filter(operation=operation).delete()
            if was is None or was.id not in after or not after[was.id].available:
                continue
            if pinned and not (now and now.id == pinned):
                StandIn(operation, was.id).save()
            elif now is None:
                new_pins.append(ConfigOp("set", (field,), was.id))
        if new_pins:
            mutate(WEB, new_pins, seen=after[WEB].revision, by=None)


def _as_seen(row_id: str, seen: int, by: Member | None) -> Snapshot:
    saved = get_snapshot(row_id)
    if by and not may_write(by, saved):
        raise ForbiddenError(_("Only admins can change a shared entry."))
    if saved.revision != seen:
        raise StaleRevisionError(row_id, seen)
    return saved


def _not_web(entry: Snapshot) -> None:
    if entry.id == WEB:
        raise InvalidInputError(_("The web entry is always there and always on."))


def _save(entry: Snapshot, saved: Snapshot, action: RevisionAction, by: Member | None) -> Snapshot:
    if documents.json_equal(*([one.enabled, one.shared, one.base, one.user] for one in (entry, saved))):
        return saved
    with write_and_notify_workers():
        _commit(entry, saved, action, by)
        return get_snapshot(entry.id)


def _commit(entry: Snapshot, saved: Snapshot | None, action: RevisionAction, by: Member | None) -> None:
    if entry.plugin.vendor:
        with keep_serving_entry():
            _write(entry, saved, action, by)
            if action is not RevisionAction.DELETE:
                drafts.raise_if_any(
                    drafts.reference_problems(entry, saved)
                )  # again, now that no pool can appear meanwhile
                pools.ensure(entry.pool_name, entry.vendor, by=by)
    else:
        _write(entry, saved, action, by)
    if entry.id == WEB and saved:
        repinned = [op for op, field in pins.PIN_FIELDS.items() if entry.value.get(field) != saved.value.get(field)]
        StandIn.objects.filter(operation__in=repinned).delete()


def _write(entry: Snapshot, saved: Snapshot | None, action: RevisionAction, by: Member | None) -> None:
    number = entry.revision + 1
    if not Entry.objects.filter(row_id=entry.id, revision=entry.revision).update(revision=number):
        raise StaleRevisionError(entry.id, entry.revision)
    row = Entry.objects.get(row_id=entry.id)
    revision = Revision(
        entry=row,
        number=number,
        author=by,
        action=action,
        plugin=entry.plugin.name,
        enabled=entry.enabled,
        shared=entry.shared,
    )
    revision.seal(entry.base, entry.user)
    revision.save()
    edited = (
        documents.differences(saved.value, entry.value)
        if saved and action in (RevisionAction.EDIT, RevisionAction.RESTORE)
        else ()
    )
    fields = ", ".join(dict.fromkeys(str(path[0]) for path, _before, _after in edited))
    audit.record(by, f"entry.{action}", entry.id, f"revision {number}: {fields}".removesuffix(": "))
