"""Every write to an entry. Each is all or nothing, and is refused unless its author saw the latest revision."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import ConflictError, ForbiddenError, InvalidInputError
from dshweb.entries import drafts, history, loading, pins, plugins
from dshweb.entries.loading import get_snapshot
from dshweb.entries.models import Entry, Revision, RevisionAction
from dshweb.entries.plugins import WEB, Plugin
from dshweb.entries.snapshots import Snapshot
from dshweb.pools import pools
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import Config, ConfigOp, InvalidConfigError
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
        raise InvalidInputError(problem, field="id")
    labels.refuse_secret(row_id, field="id")
    if plugin.name == WEB and row_id != WEB:
        raise InvalidInputError(_("There is only one web entry."), field="plugin")
    user = {plugin.switch: True} if plugin.switch and enabled else {}
    entry = Snapshot(row_id, plugin, enabled, 0, documents.safe_copy(base or {}), user, loading.load_context())
    if base or plugin.vendor:  # an imported plugin's entry may start empty, and be filled in through its form
        entry = drafts.validate(entry)
    with write_and_notify_workers():
        if loading.current_revisions().filter(entry__row_id=row_id).exists():
            raise ConflictError(_("The id %(id)s is taken.") % {"id": row_id}, field="id")
        plugins.get(plugin_name)  # it may have been removed meanwhile
        row, _new = Entry.objects.update_or_create(row_id=row_id, defaults={"created_at": timezone.now()})
        return _commit(replace(entry, revision=row.revision), None, RevisionAction.CREATE, by)


def find_free_id(plugin: Plugin) -> str:
    """An id for a new entry, made from its plugin's name."""
    taken = set(loading.current_revisions().values_list("entry__row_id", flat=True))
    stem = plugin.name.rpartition("/")[2].lstrip("@._:-")[:120] or "entry"
    return next(row_id for row_id in plugins.numbered_names(stem) if row_id not in taken)


def ensure_web_entry() -> None:
    with write_and_notify_workers():
        if not Entry.objects.filter(row_id=WEB).exists():
            create(WEB, WEB, enabled=True, by=None)


def mutate(row_id: str, ops: list[ConfigOp], *, seen: int, by: Member | None) -> Snapshot:
    return edit(get_snapshot(row_id), ops, seen=seen, by=by)


def edit(saved: Snapshot, ops: list[ConfigOp], *, seen: int, by: Member | None) -> Snapshot:
    """Apply the operations to an entry that the caller has already loaded, and save the result."""
    _check_write(saved, seen, by)
    return _save(drafts.make_draft(saved, ops), saved, RevisionAction.EDIT, by)


def restore(row_id: str, number: int, *, seen: int, by: Member | None) -> Snapshot:
    """Save an earlier revision's settings as a new one. The switch, sharing and secrets stay as they are now."""
    saved = get_snapshot(row_id)
    _check_write(saved, seen, by)
    return _save(drafts.validate(history.with_settings_of(saved, number), saved), saved, RevisionAction.RESTORE, by)


def switch(row_id: str, enabled: bool | None, *, seen: int, by: Member | None) -> Snapshot:
    saved = get_snapshot(row_id)
    _check_write(saved, seen, by)
    if enabled is None or enabled == saved.enabled:
        return saved
    _refuse_web(saved)
    field = saved.plugin.switch
    entry = drafts.make_draft(saved, [ConfigOp("set", (field,), enabled)]) if field else replace(saved, enabled=enabled)
    return _save(entry, saved, RevisionAction.SWITCH_ON if enabled else RevisionAction.SWITCH_OFF, by)


def share(row_id: str, shared: bool, *, seen: int, by: Member) -> Snapshot:
    """Mark an imported plugin's entry for `dshweb sync`, or take the mark off."""
    saved = get_snapshot(row_id)
    _check_write(saved, seen, by)
    if not may(by, Permission.MANAGE_SERVER):
        raise ForbiddenError(_("Only admins can share an entry."))
    if not saved.plugin.is_imported:
        raise InvalidInputError(_("A built-in plugin runs here, behind the gateway, so there is nothing to share."))
    if shared and saved.problems:
        raise InvalidConfigError(saved.problems)
    return _save(replace(saved, shared=shared), saved, RevisionAction.SHARE if shared else RevisionAction.UNSHARE, by)


def delete(row_id: str, *, seen: int, by: Member | None) -> None:
    saved = get_snapshot(row_id)
    _check_write(saved, seen, by)
    _refuse_web(saved)
    _commit(replace(saved, enabled=False, base={}, user={}), saved, RevisionAction.DELETE, by)


def delete_unused_pool(name: str, *, by: Member) -> None:
    with write_and_notify_workers():
        pool = pools.get(name)
        if ids := [entry.id for entry in loading.list_entries(built_in_only=True).values() if entry.pool == pool]:
            raise ConflictError(_("These entries still name the pool: %(ids)s.") % {"ids": ", ".join(ids)})
        pools.delete_empty(pool, by=by)


def may_write(member: Member, entry: Snapshot) -> bool:
    """A shared entry reaches members' machines and can name a program to run, so only admins may change it."""
    return may(member, Permission.MANAGE_SERVER if entry.shared else Permission.EDIT_CONFIG)


@contextmanager
def preserve_first_choice() -> Iterator[None]:
    """Wrap a change that may make a second entry available. It pins the one that was serving, in `web`, if need be."""
    with write_and_notify_workers():
        before = loading.list_entries(built_in_only=True)
        yield
        after = loading.list_entries(built_in_only=True)
        pins.update_stand_ins(before, after)
        if ops := pins.missing_pins(before, after):
            edit(after[WEB], ops, seen=after[WEB].revision, by=None)


def _check_write(saved: Snapshot, seen: int, by: Member | None) -> None:
    """No lock is needed: if the entry is changed or shared after it was loaded, `_write_revision` refuses."""
    if by and not may_write(by, saved):
        raise ForbiddenError(_("Only admins can change a shared entry."))
    if saved.revision != seen:
        raise StaleRevisionError(saved.id, seen)


def _refuse_web(entry: Snapshot) -> None:
    if entry.id == WEB:
        raise InvalidInputError(_("The web entry is always there and always on."))


def _save(entry: Snapshot, saved: Snapshot, action: RevisionAction, by: Member | None) -> Snapshot:
    if (entry.enabled, entry.shared) == (saved.enabled, saved.shared) and entry.has_same_layers(saved):
        return saved
    return _commit(entry, saved, action, by)


def _commit(entry: Snapshot, saved: Snapshot | None, action: RevisionAction, by: Member | None) -> Snapshot:
    """Write the entry, bring its pool and the routing into line with it, and return it as it now stands."""
    affects_routing = entry.plugin.vendor and (not saved or entry.availability_settings != saved.availability_settings)
    with write_and_notify_workers():
        with preserve_first_choice() if affects_routing else nullcontext():
            _write_revision(entry, action, by)
            audit.record(by, f"entry.{action}", entry.id, _audit_detail(entry, saved, action))
            if entry.plugin.takes_key and action is not RevisionAction.DELETE:
                _ensure_pool(entry, by)
        if entry.id == WEB and saved:
            pins.end_stand_ins_of_changed_pins(saved, entry)
        return replace(entry, revision=entry.revision + 1, context=loading.load_context(), saved_at=timezone.now())


def _ensure_pool(entry: Snapshot, by: Member | None) -> None:
    """The name is checked again under the write lock, in case another vendor's pool has just taken it."""
    if problems := drafts.pool_problems(entry):
        raise InvalidConfigError(problems)
    pools.create_if_missing(entry.pool_name, entry.vendor, by=by)


def _write_revision(entry: Snapshot, action: RevisionAction, by: Member | None) -> None:
    number = entry.revision + 1
    if not Entry.objects.filter(row_id=entry.id, revision=entry.revision).update(revision=number):
        raise StaleRevisionError(entry.id, entry.revision)
    revision = Revision(
        entry=Entry.objects.get(row_id=entry.id),
        number=number,
        author=by,
        action=action,
        plugin=entry.plugin.name,
        enabled=entry.enabled,
        shared=entry.shared,
    )
    revision.seal(entry.base, entry.user)
    revision.save()


def _audit_detail(entry: Snapshot, saved: Snapshot | None, action: RevisionAction) -> str:
    detail = f"revision {entry.revision + 1}"
    if not saved or action not in (RevisionAction.EDIT, RevisionAction.RESTORE):
        return detail
    fields = dict.fromkeys(str(path[0]) for path, _old, _new in documents.differences(saved.value, entry.value))
    return f"{detail}: {', '.join(fields)}" if fields else detail
