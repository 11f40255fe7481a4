"""Changing some lines of a text, and leaving the rest exactly as it was saved."""

import re

BOM = "\ufeff"

_BREAK = re.compile(r"\r\n|\r|\n")


def newline_of(text: str) -> str:
    found = _BREAK.search(text)
    return found[0] if found else "\n"


def with_lf(text: str) -> str:
    return _BREAK.sub("\n", text)


def ended(text: str) -> str:
    """The text with its last line finished."""
    return text if not text.removeprefix(BOM) or text.endswith(("\r", "\n")) else text + newline_of(text)


def start_of_line(text: str, index: int) -> int:
    return max(text.rfind(mark, 0, index) for mark in ("\r", "\n", BOM)) + 1


def end_of_line(text: str, index: int) -> int:
    """Just past the line's break."""
    found = _BREAK.search(text, index)
    return found.end() if found else len(text)


def number_at(text: str, index: int) -> int:
    return len(_BREAK.findall(text, 0, index)) + 1
