"""Keeping stored secrets when a client writes back a value that it was shown without them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from dshweb.schemaforms import field_names
from dshweb.schemaforms.documents import MISSING, ConfigPath, children, is_within, json_equal, prefixes, value_at
from dshweb.schemaforms.secret_fields import FieldMarks

_BLANK_OR_MASK = re.compile(r"\s*|[*•●]+|\S*…\S{0,4}")
_Leaves = set[tuple[ConfigPath, Any]]


def is_blank_or_mask(value: Any) -> bool:
    """Whether a client is sending back what it was shown in place of a secret."""
    return isinstance(value, str) and _BLANK_OR_MASK.fullmatch(value) is not None


def keep_secrets(
    marks: FieldMarks, old: Any, new: Any, problems: Callable[[Any], set[ConfigPath]], *, by_position: bool
) -> Any:
    """`new`, with the secrets of `old` that it leaves out or masks, except those that would add to its `problems`."""
    merged = _carry_over(marks, old, new, by_position)
    named_secrets = (path for path in marks.find_secrets(merged) if isinstance(path[-1], str))
    carried = [path for path in named_secrets if not json_equal(value_at(merged, path), value_at(new, path))]
    remaining = problems(merged) if carried else set()
    if not remaining or remaining <= problems(_without(merged, carried, new)):
        return merged
    # Try dropping the secrets under each place near a problem. The deepest come first, so that as few go as possible.
    places = dict.fromkeys(place for path in carried for place in prefixes(path))
    for place in sorted(places, key=len, reverse=True):
        if any(is_within(place, problem[:-1]) or is_within(problem[:-1], place) for problem in remaining):
            candidate = _without(merged, [path for path in carried if is_within(path, place)], new)
            if (candidate_problems := problems(candidate)) < remaining:
                merged, remaining = candidate, candidate_problems
    return merged


def replaced_part(own: Any, effective: Any) -> Any:
    """What setting an object replaces: the user's own keys, and the lists that it would otherwise inherit."""
    if not isinstance(effective, dict):
        return effective if isinstance(effective, list) else own
    parts = {name: replaced_part(value_at(own, (name,)), item) for name, item in effective.items()}
    return {name: part for name, part in parts.items() if part is not MISSING}


def _carry_over(marks: FieldMarks, old: Any, new: Any, by_position: bool) -> Any:
    if is_blank_or_mask(new) and (marks.hides(new) or marks.hides(old)):
        return old
    if new is MISSING:
        return old if marks.hides(old) else _carry_over(marks, old, {}, by_position) or MISSING
    if isinstance(new, dict):
        before = old if isinstance(old, dict) and not marks.hides(old) else {}
        merged = {
            name: _carry_over(marks.child(name), value_at(before, (name,)), value_at(new, (name,)), by_position)
            for name in new | before
            # The client could see a map's other keys, so one that it leaves out is deleted with its secrets.
            if name in new or marks.declares(name) or marks.child(name).hides(before[name])
        }
        return {name: item for name, item in merged.items() if item is not MISSING}
    if isinstance(new, list):
        matched = _match_items(marks, old if isinstance(old, list) else [], new, by_position)
        items = [_carry_over(marks.child(n), matched.get(n, MISSING), item, by_position) for n, item in enumerate(new)]
        return [item for item in items if item is not MISSING]
    return new


def _without(merged: Any, secrets: list[ConfigPath], new: Any) -> Any:
    """A copy without these secrets, and without the objects that were there only to hold them."""
    merged = deepcopy(merged)
    for path in secrets:
        while path and isinstance(holder := value_at(merged, path[:-1]), dict):
            holder.pop(path[-1], None)
            path = () if holder or value_at(new, path[:-1]) is not MISSING else path[:-1]
    return merged


def _match_items(marks: FieldMarks, old: list[Any], new: list[Any], by_position: bool) -> dict[int, Any]:
    """The old item for each new index. In doubt there is none, since a secret on the wrong item could be disclosed."""
    if not any(marks.find_secrets(old)):
        return {}
    old_left, new_left = dict(enumerate(marks.withhold(old))), dict(enumerate(marks.withhold(new)))
    matched = {}

    def pair(new_index: int, old_index: int) -> None:
        matched[new_index] = old[old_index]
        del old_left[old_index], new_left[new_index]

    for index, item in list(new_left.items()):  # unchanged, and in the same place
        if json_equal(old_left.get(index, MISSING), item):
            pair(index, index)
    for new_index, item in list(new_left.items()):  # unchanged, but moved
        if (old_index := next((index for index in old_left if old_left[index] == item), None)) is not None:
            pair(new_index, old_index)
    for new_index, old_index in _sole_lookalikes(new_left, old_left):  # edited
        pair(new_index, old_index)
    if by_position and len(old) == len(new):
        for index in old_left.keys() & new_left.keys():
            if _identity(new_left[index]) == _identity(old_left[index]):
                pair(index, index)
    return matched


def _sole_lookalikes(new_items: dict[int, Any], old_items: dict[int, Any]) -> list[tuple[int, int]]:
    """The indexes of each new item and old item that resemble each other, and resemble no other item."""
    new_ids = {index: _identity(item) for index, item in new_items.items()}
    old_ids = {index: _identity(item) for index, item in old_items.items()}
    alike = [(new, old) for new in new_ids for old in old_ids if _resembles(new_ids[new], old_ids[old])]
    new_counts, old_counts = Counter(new for new, _old in alike), Counter(old for _new, old in alike)
    return [(new, old) for new, old in alike if new_counts[new] == old_counts[old] == 1]


def _identity(item: Any) -> list[_Leaves]:
    """What tells an item from others, the surest first: its name, its addresses, and all of its text."""
    leaves = set(_leaves(item, ()))
    fields = {(path, value) for path, value in leaves if path and all(isinstance(step, str) for step in path)}
    return [
        {(path, value) for path, value in fields if len(path) == 1 and field_names.is_identifier(str(path[0]))},
        {(path, value) for path, value in fields if field_names.is_address(str(path[-1]))},
        {(path, value) for path, value in leaves if isinstance(value, str)},
    ]


def _resembles(identity: list[_Leaves], other: list[_Leaves]) -> bool:
    for ours, theirs in zip(identity, other, strict=True):
        if ours or theirs:
            return bool(ours and theirs) and (ours <= theirs or theirs <= ours)
    return False


def _leaves(value: Any, path: ConfigPath) -> Iterator[tuple[ConfigPath, Any]]:
    if isinstance(value, str | int) and not is_blank_or_mask(value):
        yield path, value
    for step, item in children(value):
        yield from _leaves(item, (*path, step))
