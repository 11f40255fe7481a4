"""Writing a value that was read without its secrets must not lose them. Clearing one is its own action."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from dshweb.schemaforms import field_names
from dshweb.schemaforms.documents import MISSING, ConfigPath, children, json_equal, value_at
from dshweb.schemaforms.secret_fields import FieldMarks

_BLANK_OR_MASK = re.compile(r"\s*|[*•●]+|\S*…\S{0,4}")


def is_blank_or_mask(value: Any) -> bool:
    """Whether a client is sending back what it was shown in place of a secret."""
    return isinstance(value, str) and _BLANK_OR_MASK.fullmatch(value) is not None


def keep_secrets(
    marks: FieldMarks, old: Any, new: Any, problems: Callable[[Any], set[ConfigPath]], *, by_position: bool
) -> Any:
    """`new`, with the secrets of `old` that it leaves out or echoes, but for those that would only cause `problems`."""
    made = _carry(marks, old, new, by_position)
    carried = [
        p for p in marks.paths(made) if isinstance(p[-1], str) and not json_equal(value_at(made, p), value_at(new, p))
    ]
    found = problems(made) if carried else set()
    if not found or found <= problems(_without(made, carried, new)):
        return made
    # Deepest first, so that as few go as possible. Some fit, or fail to, only together with their neighbours.
    places = dict.fromkeys(path[:length] for path in carried for length in range(len(path) + 1))
    for place in sorted(places, key=len, reverse=True):
        if any(place[: len(problem[:-1])] == problem[:-1][: len(place)] for problem in found):
            trial = _without(made, [path for path in carried if path[: len(place)] == place], new)
            if (left := problems(trial)) < found:
                made, found = trial, left
    return made


def own_part(own: Any, effective: Any) -> Any:
    """What setting an object replaces: the user's own keys, and the lists that it would otherwise inherit."""
    if not isinstance(effective, dict):
        return effective if isinstance(effective, list) else own
    parts = {name: own_part(value_at(own, (name,)), item) for name, item in effective.items()}
    return {name: part for name, part in parts.items() if part is not MISSING}


def _carry(marks: FieldMarks, old: Any, new: Any, by_position: bool) -> Any:
    if is_blank_or_mask(new) and (marks.hides(new) or marks.hides(old)):
        return old
    if new is MISSING and marks.hides(old):
        return old
    if new is MISSING:
        return _carry(marks, old, {}, by_position) or MISSING
    if isinstance(new, dict):
        before = old if isinstance(old, dict) and not marks.hides(old) else {}
        made = {
            name: _carry(marks.child(name), value_at(before, (name,)), value_at(new, (name,)), by_position)
            for name in new | before
            # A map's entry that was there to be seen, and is left out, is meant to go.
            if name in new or marks.declares(name) or marks.child(name).hides(before[name])
        }
        return {name: item for name, item in made.items() if item is not MISSING}
    if isinstance(new, list):
        partners = _partners(marks, old if isinstance(old, list) else [], new, by_position)
        items = [_carry(marks.child(n), partners.get(n, MISSING), item, by_position) for n, item in enumerate(new)]
        return [item for item in items if item is not MISSING]
    return new


def _without(made: Any, secrets: list[ConfigPath], asked: Any) -> Any:
    """A copy without these secrets, and without the objects that were there only to hold them."""
    made = deepcopy(made)
    for path in secrets:
        while path and isinstance(holder := value_at(made, path[:-1]), dict):
            holder.pop(path[-1], None)
            path = () if holder or value_at(asked, path[:-1]) is not MISSING else path[:-1]
    return made


def _partners(marks: FieldMarks, old: list[Any], new: list[Any], by_position: bool) -> dict[int, Any]:
    """Which old item each new one is. In doubt, none: a lost key can be typed again, one sent astray is disclosed."""
    if not any(marks.paths(old)):
        return {}
    before, after = dict(enumerate(marks.withhold(old))), dict(enumerate(marks.withhold(new)))
    found = {}

    def pair(index: int, partner: int) -> None:
        found[index] = old[partner]
        del before[partner], after[index]

    for index in [index for index in after if index in before and json_equal(before[index], after[index])]:
        pair(index, index)
    for index, item in list(after.items()):
        if (partner := next((place for place, other in before.items() if other == item), None)) is not None:
            pair(index, partner)
    was, now = ({index: _identity(item) for index, item in side.items()} for side in (before, after))
    alike = [(index, place) for index in now for place in was if _agree(now[index], was[place])]
    claims, claimed = Counter(index for index, _place in alike), Counter(place for _index, place in alike)
    for index, place in alike:
        if claims[index] == claimed[place] == 1:
            pair(index, place)
    if by_position and len(old) == len(new):
        for index in before.keys() & after.keys():
            if now[index] == was[index]:
                pair(index, index)
    return found


_Facts = set[tuple[ConfigPath, Any]]


def _identity(item: Any) -> list[_Facts]:
    """What tells an item from others, the surest first: its name, where it leads, and all of its text."""
    leaves = set(_leaves(item, ()))
    fields = {(path, value) for path, value in leaves if path and all(isinstance(step, str) for step in path)}
    return [
        {(path, value) for path, value in fields if len(path) == 1 and field_names.is_identifier(str(path[0]))},
        {(path, value) for path, value in fields if field_names.is_address(str(path[-1]))},
        {(path, value) for path, value in leaves if isinstance(value, str)},
    ]


def _agree(one: list[_Facts], other: list[_Facts]) -> bool:
    for ours, theirs in zip(one, other, strict=True):
        if ours or theirs:
            return bool(ours and theirs) and (ours <= theirs or theirs <= ours)
    return False


def _leaves(value: Any, path: ConfigPath) -> Iterator[tuple[ConfigPath, Any]]:
    if isinstance(value, str | int) and not is_blank_or_mask(value):
        yield path, value
    for step, item in children(value):
        yield from _leaves(item, (*path, step))
