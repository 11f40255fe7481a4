"""Two edits of one revision, side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from dshweb.entries import diffs, drafts
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms.documents import MISSING, ConfigOp, ConfigPath, differences, json_equal, value_at
from dshweb.schemaforms.nodes import token_of


@dataclass(frozen=True)
class ConflictRow:
    path: ConfigPath
    label: str
    was: str
    theirs: str  # "" if they left it alone
    mine: str
    clash: bool
    kept: str = ""  # the side that was chosen in a clash: "theirs", "mine", or none yet

    @property
    def key(self) -> str:
        return _key(self.path)


@dataclass(frozen=True)
class ConflictChoices:
    sides: Mapping[str, str]  # "theirs" or "mine", by the key of a row
    compared: Snapshot  # what "theirs" was when they were chosen

    def side(self, path: ConfigPath, theirs: Snapshot) -> str:
        """Choosing to overwrite one value of theirs is no leave to overwrite a later one."""
        side = self.sides.get(_key(path), "")
        still_holds = side == "theirs" or (side == "mine" and _agree(self.compared, theirs, path))
        return side if still_holds else ""


def compare(
    was: Snapshot, theirs: Snapshot, ops: Sequence[ConfigOp], choices: ConflictChoices | None = None
) -> list[ConflictRow]:
    """A row for each place that either changed. Where one changed a whole and the other a part, the whole."""
    mine = drafts.apply_ops(was, ops)
    secrets = {*was.secret_paths, *theirs.secret_paths, *mine.secret_paths}
    their_changes = [*differences(was.base, theirs.base), *differences(was.user, theirs.user)]
    their_paths = [_outside(secrets, path) for path, _before, _after in their_changes]
    my_paths = [_outside(secrets, op.path) for op in ops]
    changed = dict.fromkeys([*their_paths, *my_paths])
    rows = []
    for path in changed:
        if not any(path[:length] in changed for length in range(1, len(path))):
            by_them, by_me = (any(other[: len(path)] == path for other in side) for side in (their_paths, my_paths))
            clash = by_them and by_me and not _agree(theirs, mine, path)
            kept = choices.side(path, theirs) if clash and choices else ""
            texts = _shown(was, theirs, path) if by_them else "", _shown(was, mine, path) if by_me else ""
            rows.append(ConflictRow(path, diffs.label(was, path), diffs.shown(was, path), *texts, clash, kept))
    return rows


def resolve(was: Snapshot, rows: Sequence[ConflictRow], ops: Sequence[ConfigOp]) -> list[ConfigOp]:
    """The operations to apply on top of theirs, without those in the rows where theirs is to stay."""
    mine, resolved = drafts.apply_ops(was, ops), []
    for row in rows:
        if row.kept != "theirs":
            own = [op for op in ops if op.path[: len(row.path)] == row.path]
            whole = row.clash and all(op.path != row.path for op in own)
            resolved += [*(op for op in own if op.op == "remove"), _setting(mine, row.path)] if whole else own
    return resolved


def _agree(one: Snapshot, other: Snapshot, path: ConfigPath) -> bool:
    return json_equal(value_at(diffs.in_force(one), path), value_at(diffs.in_force(other), path))


def _setting(entry: Snapshot, path: ConfigPath) -> ConfigOp:
    value = value_at(entry.user, path)
    return ConfigOp("unset", path, exact=True) if value is MISSING else ConfigOp("set", path, value, exact=True)


def _key(path: ConfigPath) -> str:
    return ".".join(map(token_of, path))


def _outside(secrets: Collection[ConfigPath], path: ConfigPath) -> ConfigPath:
    """A secret is one place, whatever it has inside."""
    return next((path[:length] for length in range(len(path)) if path[:length] in secrets), path)


def _shown(was: Snapshot, now: Snapshot, path: ConfigPath) -> str:
    text = diffs.shown(now, path)
    if text == diffs.shown(was, path) and not _agree(was, now, path):
        return _("a new secret") if path in now.secret_paths else _("%(value)s, with a new secret") % {"value": text}
    return text
