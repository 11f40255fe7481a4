"""Configs as JSON documents: paths into them, operations on them, and their differences."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, Final, Literal

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError

ConfigPath = tuple[str | int, ...]  # leads to a "place" in a config; each key or index in it is a "step"
Config = dict[str, Any]
Schema = dict[str, Any]

MAX_DEPTH = 32
MISSING: Final[Any] = object()  # no value at all, as opposed to null


@dataclass(frozen=True)
class ConfigOp:
    """`set` and `unset` change the user layer. `remove` takes a value out of the base as well."""

    op: Literal["set", "unset", "remove"]
    path: ConfigPath
    value: Any = None
    # A form's ops are applied exactly as given. A script's keep the secrets that they leave out, may not change
    # read-only values in a list, and `unset` removes an invalid base value too.
    verbatim: bool = False

    def __repr__(self) -> str:  # the value may be a secret
        return f"<{self.op} {dotted(self.path)}>"


def dotted(path: Sequence[str | int]) -> str:
    return ".".join(map(str, path))


def by_name(problems: dict[ConfigPath, str]) -> dict[str, str]:
    return {dotted(path): problem for path, problem in problems.items()}


def summarize(problems: Iterable[tuple[str, str]]) -> str:
    """The first ten problems in one message, each after the name of its field."""
    return " ".join(f"{field}: {problem}" if field else problem for field, problem in islice(problems, 10))


class InvalidConfigError(InvalidInputError):
    """It keeps each problem under its path, because a name may have dots in it and a form must find the field."""

    def __init__(self, problems: dict[ConfigPath, str]) -> None:
        super().__init__(summarize(by_name(problems).items()), by_name(problems))
        self.problems = problems


def is_within(path: ConfigPath, outer: ConfigPath) -> bool:
    return path[: len(outer)] == outer


def prefixes(path: ConfigPath) -> list[ConfigPath]:
    """Every place on the way to this one, from the root's empty path to the path itself."""
    return [path[:length] for length in range(len(path) + 1)]


def dict_or_empty(value: Any) -> Config:
    return value if isinstance(value, dict) else {}


def json_equal(left: Any, right: Any) -> bool:
    """Equal as JSON: unlike in Python, `true` is not `1`."""
    if left is MISSING or right is MISSING:
        return left is right
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)


def value_at(document: Any, path: ConfigPath) -> Any:
    for step in path:
        if not _has_step(document, step):
            return MISSING
        document = document[step]
    return document


def safe_copy(value: Any, path: ConfigPath = ()) -> Any:
    """A copy that is safe to store and hand on. DSH would run an expression, so none is accepted."""
    if len(path) > MAX_DEPTH:
        raise InvalidConfigError({path[:1]: _("Nested more than %(most)d levels deep.") % {"most": MAX_DEPTH}})
    if "__jsExpr" in path or (isinstance(value, str) and value.lstrip().startswith("!!js ")):
        raise InvalidConfigError({path[:1]: _("Expressions are not accepted. Give the value itself.")})
    if any(isinstance(text, str) and text.encode(errors="ignore").decode() != text for text in (value, *path)):
        raise InvalidConfigError({(): _("Some of the text is not valid Unicode.")})
    match value:
        case dict():
            return {name: safe_copy(item, (*path, name)) for name, item in value.items()}
        case list():
            return [safe_copy(item, (*path, index)) for index, item in enumerate(value)]
        case float() if not math.isfinite(value):
            raise InvalidConfigError({path: _("Must be a finite number.")})
        case float() if value.is_integer() and abs(value) < 2**53:
            return int(value)
    return value


def children(value: Any) -> Iterable[tuple[str | int, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def apply_op(document: Config, op: ConfigOp, inherited: Config) -> None:
    """Change `document` in place. A list is inherited whole, so an operation inside one first takes a copy of it."""
    if not op.path or len(op.path) > MAX_DEPTH:
        raise InvalidConfigError({(): _("A path needs from 1 to %(most)d steps.") % {"most": MAX_DEPTH}})
    list_path = tuple(takewhile(lambda step: isinstance(step, str), op.path))
    takes_effect = op.op == "set" or value_at(inherited, op.path) is not MISSING
    items = value_at(inherited, list_path)
    if list_path != op.path and takes_effect and value_at(document, list_path) is MISSING and isinstance(items, list):
        _set(document, list_path, items)
    if op.op == "set":
        _set(document, op.path, op.value)
    else:
        _unset(document, op.path)


def differences(before: Any, after: Any, path: ConfigPath = ()) -> Iterator[tuple[ConfigPath, Any, Any]]:
    """Each smallest change, as (path, old value, new value). A list changes as a whole."""
    if before is MISSING and isinstance(after, dict) and after:
        before = {}
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from differences(before.get(name, MISSING), after.get(name, MISSING), (*path, name))
    elif not json_equal(before, after):
        yield path, before, after


def op_to_write(path: ConfigPath, value: Any) -> ConfigOp:
    """The verbatim operation that leaves this value, which may be MISSING, in the user layer."""
    return ConfigOp("unset", path, verbatim=True) if value is MISSING else ConfigOp("set", path, value, verbatim=True)


def build_ops(removed: list[ConfigPath], before: Config, after: Config) -> list[ConfigOp]:
    """The operations that remove these places from both layers, and then turn the user layer `before` into `after`."""
    before = deepcopy(before)
    for path in removed:
        _unset(before, path)
    removals = [ConfigOp("remove", path, verbatim=True) for path in removed]
    return removals + [op_to_write(path, now) for path, _was, now in differences(before, after)]


def _has_step(container: Any, step: str | int) -> bool:
    if isinstance(container, list):
        return isinstance(step, int) and 0 <= step < len(container)
    return isinstance(container, dict) and step in container


def _set(container: Any, path: ConfigPath, value: Any) -> None:
    for depth, step in enumerate(path, 1):
        if not (_has_step(container, step) or (isinstance(container, dict) and isinstance(step, str))):
            raise InvalidConfigError({path: _("There is no such place to put a value.")})
        if depth == len(path):
            container[step] = safe_copy(value, path)
        else:
            container = container[step] if _has_step(container, step) else container.setdefault(step, {})


def _unset(document: Config, path: ConfigPath) -> None:
    container = value_at(document, path[:-1])
    if _has_step(container, path[-1]):
        del container[path[-1]]
