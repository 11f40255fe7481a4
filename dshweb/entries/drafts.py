"""Operations applied to a snapshot and checked, but not saved. A probe and a save both start here."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from dshweb.entries import routing, snapshots
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.errors import Invalid
from dshweb.pools import paste, pools
from dshweb.schema import documents, keeping
from dshweb.schema.documents import MISSING, Config, Op, Path
from dshweb.schema.secrets import Marks
from providers.contract import Operation


class Unfit(Invalid):
    """A refusal whose places are still paths, for a form to find: a key may have dots in it."""

    def __init__(self, problems: dict[Path, str]) -> None:
        fields = {documents.dotted(path): problem for path, problem in problems.items()}
        listed = [f"{field}: {problem}" if field else problem for field, problem in fields.items()]
        super().__init__(" ".join(listed[:10]), fields)
        self.problems = problems


def draft(saved: Snapshot, ops: Iterable[Op]) -> Snapshot:
    """What changes nothing is not checked, so that an entry which a newer schema made invalid can be left alone."""
    ops = list(ops)
    entry = applied(saved, ops)
    entry = applied(entry, refused) if (refused := _refused_in_base(entry, ops)) else entry
    return saved if documents.same([entry.base, entry.user], [saved.base, saved.user]) else checked(entry, saved)


def applied(saved: Snapshot, ops: Iterable[Op]) -> Snapshot:
    """Clearing a secret clears it from the base too, where nobody could otherwise reach it."""
    base, user = deepcopy(saved.base), deepcopy(saved.user)
    inherited = documents.merge(saved.plugin.shape.defaults, base)
    for op in ops:
        value = documents.as_data(op.value, op.path)
        marks = saved.plugin.marks.at(op.path)
        in_list = any(isinstance(step, int) for step in op.path)
        if op.op == "remove" and in_list:  # a list is replaced whole, so the base's own copy has no say
            op = replace(op, op="unset")
        if op.op == "remove" or (op.op == "unset" and not in_list and marks.hides(documents.at(base, op.path))):
            documents.apply(base, op, {})
            inherited = documents.merge(saved.plugin.shape.defaults, base)
        if op.op == "set" and not op.exact:
            old = documents.at(documents.merge(inherited, user), op.path)
            if keeping.is_echo(value) and (marks.hides(value) or marks.hides(old)):
                continue
            old = old if in_list else keeping.own_part(documents.at(user, op.path), old)
            problems = partial(_new_problems, saved, replace(saved, base=base, user=user), op.path)
            value = keeping.keep(marks, old, value, problems, by_position=True)
        if op.op == "unset" and in_list:
            _refuse_exposure(saved.plugin.marks, documents.merge(inherited, user), op.path)
        # A form's own operations hold whole lists, in which it has already locked what is read-only.
        guarded = not op.exact and (in_list or op.op == "set")
        locked = _locked_in_lists(saved.plugin.marks, documents.merge(inherited, user), op) if guarded else {}
        documents.apply(user, replace(op, value=value), inherited)
        if guarded:
            _refuse_unlocking(locked, _locked_in_lists(saved.plugin.marks, documents.merge(inherited, user), op), op)
    return replace(saved, base=base, user=user)


def between(before: Snapshot, after: Snapshot) -> list[Op]:
    """The operations that turn one draft into another."""
    removed = [path for path, _was, now in documents.differences(before.base, after.base) if now is MISSING]
    return documents.operations(removed, before.user, after.user)


def checked(entry: Snapshot, saved: Snapshot | None = None) -> Snapshot:
    if entry.plugin.vendor:
        base, user = (_with_key_read(layer, entry, saved) for layer in (entry.base, entry.user))
        entry = replace(entry, base=base, user=user)
    problems = entry.problems | (dict.fromkeys(_read_only(entry, saved), _("This is read-only.")) if saved else {})
    refuse(problems | reference_problems(entry, saved, skip=problems))
    return replace(entry, enabled=entry.value[entry.plugin.switch]) if entry.plugin.switch else entry


def reference_problems(entry: Snapshot, saved: Snapshot | None, skip: Iterable[Path] = ()) -> dict[Path, str]:
    """What is wrong with the pool or the entries that a config names. A name that was already saved may stay."""
    skipped = {path[0] for path in skip if path}
    problems = {}
    if entry.plugin.vendor and isinstance(name := entry.value["apiKeyEnv"], str):
        problems["apiKeyEnv"] = pools.obstacle(name, entry.vendor)
    if entry.id == WEB and saved:
        entries = snapshots.every(built_in_only=True)
        for field, operation in [(pin, op) for op, pin in routing.PINS.items()] + [("fallbacks", Operation.SEARCH)]:
            offered = routing.candidates(entries, operation)
            if field not in skipped and set(_names(entry, field)) - {*offered, *_names(saved, field)}:
                problems[field] = _("Must be the id of an entry that can do this: %(ids)s.") % {
                    "ids": ", ".join(offered) or _("there is none yet")
                }
    return {(field,): problem for field, problem in problems.items() if problem}


def refuse(problems: dict[Path, str]) -> None:
    if problems:
        raise Unfit(problems)


def _refused_in_base(entry: Snapshot, ops: Sequence[Op]) -> list[Op]:
    """`unset` means to inherit again, but a base value that the schema refuses is nothing to inherit."""
    unset = [op.path for op in ops if op.op == "unset" and not op.exact and all(isinstance(s, str) for s in op.path)]
    inherited = [
        path
        for path in unset
        if documents.at(entry.base, path) is not MISSING and documents.at(entry.user, path) is MISSING
    ]
    return [Op("remove", path) for path in inherited if path in entry.problems]


def _new_problems(saved: Snapshot, entry: Snapshot, path: Path, value: Any) -> set[Path]:
    """Where setting the value would leave the entry invalid, as paths inside that value; () for anywhere else."""
    found = applied(entry, [Op("set", path, value, exact=True)]).problems.keys() - saved.problems.keys()
    return {place[len(path) :] if place[: len(path)] == path else () for place in found}


def _refuse_exposure(marks: Marks, value: Config, removed: Path) -> None:
    """Removing an item moves those after it, and in a tuple the next position may not be secret."""
    items, marks, first = documents.at(value, removed[:-1]), marks.at(removed[:-1]), removed[-1]
    if isinstance(items, list) and isinstance(first, int):
        for index in range(max(first, 0) + 1, len(items)):
            if marks.child(index).exposes(items[index], marks.child(index - 1)):
                refuse({removed: _("Removing this would move a secret to a place where it would be shown.")})


def _read_only(entry: Snapshot, saved: Snapshot) -> Iterator[Path]:
    """The read-only places that were given a value. Taking one away is allowed, or a wrong one could never go."""
    for path, _before, _after in documents.differences(saved.value, entry.value):
        if documents.at(entry.user, path) is not MISSING:
            places = (path[:length] for length in range(1, len(path) + 1))
            yield from (place for place in places if entry.plugin.marks.at(place).read_only)


def _locked_in_lists(marks: Marks, value: Any, op: Op, path: Path = ()) -> dict[Path, str]:
    """The read-only values in list items that the operation can reach, as JSON."""
    if any(isinstance(step, int) for step in path) and marks.read_only:
        return {path: json.dumps(value, sort_keys=True)}
    reach = _reach(op)
    found: dict[Path, str] = {}
    for step, item in documents.children(value):
        if len(path) >= len(reach) or step == reach[len(path)]:
            found |= _locked_in_lists(marks.child(step), item, op, (*path, step))
    return found


def _reach(op: Op) -> Path:
    """Removing an item moves the others."""
    return op.path[:-1] if op.op == "unset" and op.path and isinstance(op.path[-1], int) else op.path


def _refuse_unlocking(before: dict[Path, str], after: dict[Path, str], op: Op) -> None:
    """In a list that is written whole, a read-only value may move or go with its item. None may change or appear."""
    fixed = len(_reach(op))

    def column(path: Path) -> Path:
        return (*path[:fixed], *(-1 if isinstance(step, int) else step for step in path[fixed:]))

    stock = Counter((column(path), value) for path, value in before.items())
    changed = [path for path in before if column(path) == path and path not in after]
    for path, value in sorted(after.items(), key=lambda found: before.get(found[0]) != found[1]):
        stock[column(path), value] -= 1
        if stock[column(path), value] < 0:
            changed.append(path)
    refuse(dict.fromkeys(changed, _("This is read-only.")))


def _names(web: Snapshot, field: str) -> Sequence[str]:
    names = web.value.get(field) or []
    return [names] if isinstance(names, str) else names


def read_key(text: str, entry: Snapshot, *, field: str) -> str:
    for_relay = ("baseURL",) not in entry.problems and entry.has_custom_base
    return paste.one_key(text, entry.vendor, field=field, for_relay=for_relay).reveal()


def _with_key_read(layer: Config, entry: Snapshot, saved: Snapshot | None) -> Config:
    """A newly typed key is read as in every other box that takes one. A saved one stays as it is."""
    key = layer.get("apiKey")
    if not isinstance(key, str) or (saved and key in (saved.base.get("apiKey"), saved.user.get("apiKey"))):
        return layer
    try:
        return layer | {"apiKey": key.strip() and read_key(key, entry, field="apiKey")}
    except Invalid as refusal:
        raise Unfit({("apiKey",): refusal.message}) from None
