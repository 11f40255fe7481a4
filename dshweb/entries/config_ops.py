"""Applying `set`, `unset` and `remove` to an entry's layers without losing or revealing a secret."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.entries import read_only
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import documents, secret_merging
from dshweb.schemaforms.documents import Config, ConfigOp, ConfigPath, InvalidConfigError, value_at


def apply_ops(entry: Snapshot, ops: list[ConfigOp]) -> Snapshot:
    """Return a copy of the entry with the operations applied in order. It is not checked against the schema."""
    layers = _Layers(entry)
    for op in ops:
        layers.apply(replace(op, value=documents.safe_copy(op.value, op.path)))
    return layers.to_snapshot()


class _Layers:
    """Working copies of an entry's base and user layers."""

    def __init__(self, entry: Snapshot) -> None:
        self.entry = entry
        self.marks = entry.plugin.marks
        self.base = deepcopy(entry.base)
        self.user = deepcopy(entry.user)
        self.inherited = merging.merge(entry.plugin.shape.defaults, self.base)

    @property
    def value(self) -> Config:
        return merging.merge(self.inherited, self.user)

    def to_snapshot(self) -> Snapshot:
        return replace(self.entry, base=self.base, user=self.user)

    def apply(self, op: ConfigOp) -> None:
        if op.op == "set":
            self._set(op)
        elif read_only.is_in_list(op.path):
            # The user's list replaces the base's whole, so there is never anything to remove from the base.
            self._refuse_revealing_secret(op.path)
            self._write_keeping_read_only(replace(op, op="unset"))
        else:
            self._unset(op)

    def _set(self, op: ConfigOp) -> None:
        """A script reads values without their secrets, so writing one back keeps the secrets that it held."""
        if not op.verbatim:
            old = value_at(self.value, op.path)
            marks = self.marks.at(op.path)
            if secret_merging.is_blank_or_mask(op.value) and (marks.hides(op.value) or marks.hides(old)):
                return
            if not read_only.is_in_list(op.path):
                old = secret_merging.replaced_part(value_at(self.user, op.path), old)
            new_problems = partial(self._new_problems, op.path)
            op = replace(op, value=secret_merging.keep_secrets(marks, old, op.value, new_problems, by_position=True))
        self._write_keeping_read_only(op)

    def _new_problems(self, path: ConfigPath, value: Any) -> set[ConfigPath]:
        """Where setting this value would make the entry invalid: paths inside the value, and () for anywhere else."""
        candidate = apply_ops(self.to_snapshot(), [ConfigOp("set", path, value, verbatim=True)])
        places = candidate.problems.keys() - self.entry.problems.keys()
        return {place[len(path) :] if documents.is_within(place, path) else () for place in places}

    def _unset(self, op: ConfigOp) -> None:
        """`remove` clears the base too. So does `unset` on a secret, which would otherwise stay in force unseen."""
        if op.op == "remove" or self.marks.at(op.path).hides(value_at(self.base, op.path)):
            documents.apply_op(self.base, op, {})
            self.inherited = merging.merge(self.entry.plugin.shape.defaults, self.base)
        documents.apply_op(self.user, op, self.inherited)

    def _refuse_revealing_secret(self, removed: ConfigPath) -> None:
        """Removing an item moves up those after it, and in a tuple their new positions may not be secret."""
        list_path, position = removed[:-1], removed[-1]
        items = value_at(self.value, list_path)
        marks = self.marks.at(list_path)
        if isinstance(items, list) and isinstance(position, int):
            for index in range(max(position, 0) + 1, len(items)):
                if marks.child(index).exposes(items[index], marks.child(index - 1)):
                    problem = _("Removing this would move a secret to a place where it would be shown.")
                    raise InvalidConfigError({removed: problem})

    def _write_keeping_read_only(self, op: ConfigOp) -> None:
        """Write to the user layer, and refuse if that changes a read-only value inside a list."""
        if op.verbatim:  # the form that made it has locked its read-only fields
            documents.apply_op(self.user, op, self.inherited)
            return
        removes_item = op.op == "unset" and isinstance(op.path[-1], int)
        affected = op.path[:-1] if removes_item else op.path
        before = read_only.values_in_lists(self.marks, self.value, affected)
        documents.apply_op(self.user, op, self.inherited)
        after = read_only.values_in_lists(self.marks, self.value, affected)
        if problems := read_only.problems_in_lists(before, after, affected):
            raise InvalidConfigError(problems)
