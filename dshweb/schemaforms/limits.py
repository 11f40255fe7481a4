"""How much a schema may ask of the server, and patterns that cannot run away."""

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
_TOKEN = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\{(\d{1,12})(?:,\d*)?\}|.", regex.DOTALL)


class SchemaTooComplexError(InvalidInputError):
    def __init__(self, problem: str) -> None:
        super().__init__(problem, {"": problem})


@contextmanager
def timed() -> Iterator[None]:
    """Work that calls `keep_time`. The clock is this thread's own, so a busy server refuses nothing."""
    token = _deadline.set(_deadline.get(time.thread_time() + CHECK_SECONDS))
    try:
        yield
    except RecursionError:
        raise SchemaTooComplexError(_("The schema's rules are nested too deeply to check.")) from None
    finally:
        _deadline.reset(token)


def keep_time() -> None:
    if time.thread_time() > _deadline.get():
        raise SchemaTooComplexError(
            _("The schema's rules take more than %(n)d seconds to check.") % {"n": CHECK_SECONDS}
        )


def matches(pattern: str, text: str) -> bool:
    try:
        return _compiled(pattern).search(text, timeout=PATTERN_SECONDS, concurrent=True) is not None
    except TimeoutError:
        problem = _("The pattern %(pattern)s is too slow: a match may take %(seconds)s s.")
        raise SchemaTooComplexError(problem % {"pattern": pattern[:80], "seconds": PATTERN_SECONDS}) from None


@lru_cache(4096)
def covers(pattern: str, name: str) -> bool:
    """`matches`, for showing what is already stored, which must not fail. A secret's pattern errs towards hiding."""
    try:
        return matches(pattern, name)
    except SchemaTooComplexError:
        return True


def check_pattern(pattern: str) -> None:
    """Refuse a pattern that cannot be compiled, or that long runs of its own characters already make slow."""
    if len(pattern) > MAX_PATTERN_LENGTH or _repeats(pattern) > MAX_REPEATS:
        problem = _("The pattern %(pattern)s is too large: it may have %(length)d characters and %(repeats)d repeats.")
        raise SchemaTooComplexError(
            problem % {"pattern": pattern[:80], "length": MAX_PATTERN_LENGTH, "repeats": MAX_REPEATS}
        )
    try:
        _compiled(pattern)
    except (regex.error, OverflowError):
        problem = _("The pattern %(pattern)s is not a regular expression.")
        raise InvalidInputError(problem % {"pattern": pattern[:80]}) from None
    for character in list(dict.fromkeys(["a", "0", " ", *filter(str.isalnum, pattern)]))[:12]:
        matches(pattern, character * 64 + "\x00\n!")


@lru_cache(2048)
def _compiled(pattern: str) -> regex.Pattern[str]:
    """With JavaScript's meanings, which JSON Schema uses."""
    pattern = regex.sub(r"\\u\{([0-9A-Fa-f]{1,6})\}", lambda found: f"\\U{found[1]:0>8}", pattern)
    translated = _TOKEN.sub(lambda token: {"$": r"\Z", "[^]": r"[\s\S]"}.get(token[0], token[0]), pattern)
    return regex.compile(translated, 0 if "\\p" in pattern.lower() else regex.ASCII)


def _repeats(pattern: str) -> int:
    """Its size once counted repeats are written out, as compiling does."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
        elif token[1]:
            groups[-1] += last * max(int(token[1]) - 1, 0)
            last *= max(int(token[1]), 1)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
