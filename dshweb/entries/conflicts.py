"""Comparing and merging two people's edits of the same revision."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _

from dshweb.entries import config_ops, diffs
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import ConfigOp, ConfigPath, differences, is_within, prefixes, value_at
from dshweb.schemaforms.nodes import segment_of


@dataclass(frozen=True)
class ConflictRow:
    path: ConfigPath
    input_name: str  # the path, as it is spelled in the names of the form's inputs
    label: str
    was: str
    theirs: str  # "" if they left it alone
    mine: str
    clash: bool  # both changed it, to different values
    chosen_side: str  # in a clash: "theirs", "mine", or "" if none has been chosen yet


def compare(
    was: Snapshot, theirs: Snapshot, ops: list[ConfigOp], sides: Mapping[str, str], compared: Snapshot
) -> list[ConflictRow]:
    """A row for each field that either side changed. A change inside another changed field joins that one's row.

    `sides` has the choices made so far, by `input_name`. `compared` is what "theirs" was when they were made.
    """
    mine = config_ops.apply_ops(was, ops)
    secrets = {*was.secret_paths, *theirs.secret_paths, *mine.secret_paths}
    their_changes = [*differences(was.base, theirs.base), *differences(was.user, theirs.user)]
    their_paths = [_cut_at_secret(secrets, path) for path, _before, _after in their_changes]
    my_paths = [_cut_at_secret(secrets, op.path) for op in ops]
    changed = dict.fromkeys([*their_paths, *my_paths])
    rows = []
    for path in changed:
        if any(outer in changed for outer in prefixes(path)[1:-1]):
            continue
        by_them = any(is_within(other, path) for other in their_paths)
        by_me = any(is_within(other, path) for other in my_paths)
        clash = by_them and by_me and not _agree(theirs, mine, path)
        name = ".".join(map(segment_of, path))
        side = sides.get(name, "") if clash else ""
        # A choice of "mine" lapses if they have changed the value again since.
        chosen = side if side == "theirs" or (side == "mine" and _agree(compared, theirs, path)) else ""
        their_text = _new_value_text(was, theirs, path) if by_them else ""
        my_text = _new_value_text(was, mine, path) if by_me else ""
        old_text = diffs.value_text(was, path)
        rows.append(ConflictRow(path, name, diffs.label(was, path), old_text, their_text, my_text, clash, chosen))
    return rows


def resolve(was: Snapshot, rows: list[ConflictRow], ops: list[ConfigOp]) -> list[ConfigOp]:
    """The operations to apply on top of theirs, without those in the rows where theirs is to stay."""
    mine = config_ops.apply_ops(was, ops)
    resolved = []
    for row in rows:
        if row.chosen_side == "theirs":
            continue
        row_ops = [op for op in ops if is_within(op.path, row.path)]
        if row.clash and all(op.path != row.path for op in row_ops):
            # They replaced the value that these operations reach into, so mine must be written whole.
            whole = documents.op_to_write(row.path, value_at(mine.user, row.path))
            row_ops = [*(op for op in row_ops if op.op == "remove"), whole]
        resolved += row_ops
    return resolved


def _agree(one: Snapshot, other: Snapshot, path: ConfigPath) -> bool:
    return documents.json_equal(value_at(diffs.in_force(one), path), value_at(diffs.in_force(other), path))


def _cut_at_secret(secrets: Collection[ConfigPath], path: ConfigPath) -> ConfigPath:
    """Shorten a path that leads into a secret, because a secret is compared whole."""
    return next((place for place in prefixes(path) if place in secrets), path)


def _new_value_text(was: Snapshot, now: Snapshot, path: ConfigPath) -> str:
    text = diffs.value_text(now, path)
    if text == diffs.value_text(was, path) and not _agree(was, now, path):
        return _("a new secret") if path in now.secret_paths else _("%(value)s, with a new secret") % {"value": text}
    return text
