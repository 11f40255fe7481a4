"""Operations applied to a snapshot and checked, but not saved. A probe and a save both start here."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.core.errors import InvalidInputError
from dshweb.entries import pins, snapshots
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.pools import paste, pools
from dshweb.schemaforms import documents, secret_merging
from dshweb.schemaforms.documents import MISSING, Config, ConfigOp, ConfigPath
from dshweb.schemaforms.secret_fields import FieldMarks
from providers.contract import Operation


class InvalidConfigError(InvalidInputError):
    """A refusal whose places are still paths, for a form to find: a key may have dots in it."""

    def __init__(self, problems: dict[ConfigPath, str]) -> None:
        fields = {documents.dotted(path): problem for path, problem in problems.items()}
        listed = [f"{field}: {problem}" if field else problem for field, problem in fields.items()]
        super().__init__(" ".join(listed[:10]), fields)
        self.problems = problems


def make_draft(saved: Snapshot, ops: Iterable[ConfigOp]) -> Snapshot:
    """What changes nothing is not checked, so that an entry which a newer schema made invalid can be left alone."""
    ops = list(ops)
    entry = apply_ops(saved, ops)
    entry = apply_ops(entry, refused) if (refused := _refused_in_base(entry, ops)) else entry
    return saved if documents.json_equal([entry.base, entry.user], [saved.base, saved.user]) else validate(entry, saved)


def apply_ops(saved: Snapshot, ops: Iterable[ConfigOp]) -> Snapshot:
    """Clearing a secret clears it from the base too, where nobody could otherwise reach it."""
    base, user = deepcopy(saved.base), deepcopy(saved.user)
    inherited = merging.merge(saved.plugin.shape.defaults, base)
    for op in ops:
        value = documents.safe_copy(op.value, op.path)
        marks = saved.plugin.marks.at(op.path)
        in_list = any(isinstance(step, int) for step in op.path)
        if op.op == "remove" and in_list:  # a list is replaced whole, so the base's own copy has no say
            op = replace(op, op="unset")
        if op.op == "remove" or (op.op == "unset" and not in_list and marks.hides(documents.value_at(base, op.path))):
            documents.apply(base, op, {})
            inherited = merging.merge(saved.plugin.shape.defaults, base)
        if op.op == "set" and not op.exact:
            old = documents.value_at(merging.merge(inherited, user), op.path)
            if secret_merging.is_blank_or_mask(value) and (marks.hides(value) or marks.hides(old)):
                continue
            old = old if in_list else secret_merging.own_part(documents.value_at(user, op.path), old)
            problems = partial(_new_problems, saved, replace(saved, base=base, user=user), op.path)
            value = secret_merging.keep_secrets(marks, old, value, problems, by_position=True)
        if op.op == "unset" and in_list:
            _refuse_exposure(saved.plugin.marks, merging.merge(inherited, user), op.path)
        # A form's own operations hold whole lists, in which it has already locked what is read-only.
        guarded = not op.exact and (in_list or op.op == "set")
        locked = _locked_in_lists(saved.plugin.marks, merging.merge(inherited, user), op) if guarded else {}
        documents.apply(user, replace(op, value=value), inherited)
        if guarded:
            _refuse_unlocking(locked, _locked_in_lists(saved.plugin.marks, merging.merge(inherited, user), op), op)
    return replace(saved, base=base, user=user)


def ops_between(before: Snapshot, after: Snapshot) -> list[ConfigOp]:
    """The operations that turn one draft into another."""
    removed = [path for path, _was, now in documents.differences(before.base, after.base) if now is MISSING]
    return documents.operations(removed, before.user, after.user)


def validate(entry: Snapshot, saved: Snapshot | None = None) -> Snapshot:
    if entry.plugin.vendor:
        base, user = (_with_key_read(layer, entry, saved) for layer in (entry.base, entry.user))
        entry = replace(entry, base=base, user=user)
    problems = entry.problems | (dict.fromkeys(_read_only(entry, saved), _("This is read-only.")) if saved else {})
    raise_if_any(problems | reference_problems(entry, saved, skip=problems))
    return replace(entry, enabled=entry.value[entry.plugin.switch]) if entry.plugin.switch else entry


def reference_problems(
    entry: Snapshot, saved: Snapshot | None, skip: Iterable[ConfigPath] = ()
) -> dict[ConfigPath, str]:
    """What is wrong with the pool or the entries that a config names. A name that was already saved may stay."""
    skipped = {path[0] for path in skip if path}
    problems = {}
    if entry.plugin.vendor and isinstance(name := entry.value["apiKeyEnv"], str):
        problems["apiKeyEnv"] = pools.name_problem(name, entry.vendor)
    if entry.id == WEB and saved:
        entries = snapshots.list_entries(built_in_only=True)
        for field, operation in [(pin, op) for op, pin in pins.PIN_FIELDS.items()] + [("fallbacks", Operation.SEARCH)]:
            offered = pins.entries_offering(entries, operation)
            if field not in skipped and set(_names(entry, field)) - {*offered, *_names(saved, field)}:
                problems[field] = _("Must be the id of an entry that can do this: %(ids)s.") % {
                    "ids": ", ".join(offered) or _("there is none yet")
                }
    return {(field,): problem for field, problem in problems.items() if problem}


def raise_if_any(problems: dict[ConfigPath, str]) -> None:
    if problems:
        raise InvalidConfigError(problems)


def _refused_in_base(entry: Snapshot, ops: Sequence[ConfigOp]) -> list[ConfigOp]:
    """`unset` means to inherit again, but a base value that the schema refuses is nothing to inherit."""
    unset = [op.path for op in ops if op.op == "unset" and not op.exact and all(isinstance(s, str) for s in op.path)]
    inherited = [
        path
        for path in unset
        if documents.value_at(entry.base, path) is not MISSING and documents.value_at(entry.user, path) is MISSING
    ]
    return [ConfigOp("remove", path) for path in inherited if path in entry.problems]


def _new_problems(saved: Snapshot, entry: Snapshot, path: ConfigPath, value: Any) -> set[ConfigPath]:
    """Where setting the value would leave the entry invalid, as paths inside that value; () for anywhere else."""
    found = apply_ops(entry, [ConfigOp("set", path, value, exact=True)]).problems.keys() - saved.problems.keys()
    return {place[len(path) :] if place[: len(path)] == path else () for place in found}


def _refuse_exposure(marks: FieldMarks, value: Config, removed: ConfigPath) -> None:
    """Removing an item moves those after it, and in a tuple the next position may not be secret."""
    items, marks, first = documents.value_at(value, removed[:-1]), marks.at(removed[:-1]), removed[-1]
    if isinstance(items, list) and isinstance(first, int):
        for index in range(max(first, 0) + 1, len(items)):
            if marks.child(index).exposes(items[index], marks.child(index - 1)):
                raise_if_any({removed: _("Removing this would move a secret to a place where it would be shown.")})


def _read_only(entry: Snapshot, saved: Snapshot) -> Iterator[ConfigPath]:
    """The read-only places that were given a value. Taking one away is allowed, or a wrong one could never go."""
    for path, _before, _after in documents.differences(saved.value, entry.value):
        if documents.value_at(entry.user, path) is not MISSING:
            places = (path[:length] for length in range(1, len(path) + 1))
            yield from (place for place in places if entry.plugin.marks.at(place).read_only)


def _locked_in_lists(marks: FieldMarks, value: Any, op: ConfigOp, path: ConfigPath = ()) -> dict[ConfigPath, str]:
    """The read-only values in list items that the operation can reach, as JSON."""
    if any(isinstance(step, int) for step in path) and marks.read_only:
        return {path: json.dumps(value, sort_keys=True)}
    reach = _reach(op)
    found: dict[ConfigPath, str] = {}
    for step, item in documents.children(value):
        if len(path) >= len(reach) or step == reach[len(path)]:
            found |= _locked_in_lists(marks.child(step), item, op, (*path, step))
    return found


def _reach(op: ConfigOp) -> ConfigPath:
    """Removing an item moves the others."""
    return op.path[:-1] if op.op == "unset" and op.path and isinstance(op.path[-1], int) else op.path


def _refuse_unlocking(before: dict[ConfigPath, str], after: dict[ConfigPath, str], op: ConfigOp) -> None:
    """In a list that is written whole, a read-only value may move or go with its item. None may change or appear."""
    fixed = len(_reach(op))

    def column(path: ConfigPath) -> ConfigPath:
        return (*path[:fixed], *(-1 if isinstance(step, int) else step for step in path[fixed:]))

    stock = Counter((column(path), value) for path, value in before.items())
    changed = [path for path in before if column(path) == path and path not in after]
    for path, value in sorted(after.items(), key=lambda found: before.get(found[0]) != found[1]):
        stock[column(path), value] -= 1
        if stock[column(path), value] < 0:
            changed.append(path)
    raise_if_any(dict.fromkeys(changed, _("This is read-only.")))


def _names(web: Snapshot, field: str) -> Sequence[str]:
    names = web.value.get(field) or []
    return [names] if isinstance(names, str) else names


def read_key(text: str, entry: Snapshot, *, field: str) -> str:
    for_relay = ("baseURL",) not in entry.problems and entry.has_custom_base
    return paste.parse_one_key(text, entry.vendor, field=field, for_relay=for_relay).reveal()


def _with_key_read(layer: Config, entry: Snapshot, saved: Snapshot | None) -> Config:
    """A newly typed key is read as in every other box that takes one. A saved one stays as it is."""
    key = layer.get("apiKey")
    if not isinstance(key, str) or (saved and key in (saved.base.get("apiKey"), saved.user.get("apiKey"))):
        return layer
    try:
        return layer | {"apiKey": key.strip() and read_key(key, entry, field="apiKey")}
    except InvalidInputError as refusal:
        raise InvalidConfigError({("apiKey",): refusal.message}) from None
