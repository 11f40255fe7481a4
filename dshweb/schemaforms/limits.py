"""Limits on the size of a schema and on the time that checking it may take, its regular expressions included."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import regex
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_ROWS = 1000  # of a dump
MAX_SUBSCHEMAS = 20_000
MAX_NESTING = 64
MAX_RULES_AT_ONE_PLACE = 2000
MAX_PATTERN_LENGTH = 4000
MAX_REPEATS = 10_000
PATTERN_SECONDS = 0.1
CHECK_SECONDS = 3
DUMP_SECONDS = 10

_deadline: ContextVar[float] = ContextVar("deadline")
_PATTERN_ELEMENT = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\{(\d{1,12})(?:,\d*)?\}|.", regex.DOTALL)


class SchemaTooComplexError(InvalidInputError):
    def __init__(self, problem: str) -> None:
        super().__init__(problem, {"": problem})


@contextmanager
def timed() -> Iterator[None]:
    """Start the deadline that `check_deadline` enforces. It counts this thread's CPU time, so load refuses nothing."""
    token = _deadline.set(_deadline.get(time.thread_time() + CHECK_SECONDS))
    try:
        yield
    except RecursionError:
        raise SchemaTooComplexError(_("The schema's rules are nested too deeply to check.")) from None
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    if time.thread_time() > _deadline.get():
        problem = _("The schema's rules take more than %(n)d seconds to check.")
        raise SchemaTooComplexError(problem % {"n": CHECK_SECONDS})


def matches(pattern: str, text: str) -> bool:
    try:
        return _compile(pattern).search(text, timeout=PATTERN_SECONDS, concurrent=True) is not None
    except TimeoutError:
        problem = _("The pattern %(pattern)s is too slow: a match may take %(seconds)s s.")
        raise SchemaTooComplexError(problem % {"pattern": pattern[:80], "seconds": PATTERN_SECONDS}) from None


@lru_cache(4096)
def may_match(pattern: str, name: str) -> bool:
    """Like `matches`, but it never fails. A pattern that is too slow counts as matching, to keep secrets hidden."""
    try:
        return matches(pattern, name)
    except SchemaTooComplexError:
        return True


def check_pattern(pattern: str) -> None:
    """Refuse a pattern that is too large, cannot be compiled, or is slow on a long run of one of its characters."""
    if len(pattern) > MAX_PATTERN_LENGTH or _expanded_size(pattern) > MAX_REPEATS:
        problem = _("The pattern %(pattern)s is too large: it may have %(length)d characters and %(repeats)d repeats.")
        details = {"pattern": pattern[:80], "length": MAX_PATTERN_LENGTH, "repeats": MAX_REPEATS}
        raise SchemaTooComplexError(problem % details)
    try:
        _compile(pattern)
    except (regex.error, OverflowError):
        problem = _("The pattern %(pattern)s is not a regular expression.")
        raise InvalidInputError(problem % {"pattern": pattern[:80]}) from None
    for character in list(dict.fromkeys(["a", "0", " ", *filter(str.isalnum, pattern)]))[:12]:
        matches(pattern, character * 64 + "\x00\n!")


@lru_cache(2048)
def _compile(pattern: str) -> regex.Pattern[str]:
    """Compile it with JavaScript's meanings, which JSON Schema uses."""
    pattern = regex.sub(r"\\u\{([0-9A-Fa-f]{1,6})\}", lambda match: f"\\U{match[1]:0>8}", pattern)
    pattern = _PATTERN_ELEMENT.sub(lambda match: {"$": r"\Z", "[^]": r"[\s\S]"}.get(match[0], match[0]), pattern)
    return regex.compile(pattern, 0 if "\\p" in pattern.lower() else regex.ASCII)


def _expanded_size(pattern: str) -> int:
    """How many elements it has once counted repeats such as `{999}` are written out, as compiling does."""
    group_sizes = [0]  # one for each group that is still open
    last_size = 0
    for element in _PATTERN_ELEMENT.finditer(pattern):
        if element[0] == "(":
            group_sizes.append(0)
        elif repeats := element[1]:
            group_sizes[-1] += last_size * max(int(repeats) - 1, 0)
            last_size *= max(int(repeats), 1)
        else:
            last_size = group_sizes.pop() if element[0] == ")" and len(group_sizes) > 1 else 1
            group_sizes[-1] += last_size
    return sum(group_sizes)
