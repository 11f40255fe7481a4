"""Changing some lines of a text, and leaving the rest exactly as it was saved."""

import re

BOM = "\ufeff"

_BREAK = re.compile(r"\r\n|\r|\n")


def newline_of(text: str) -> str:
    line_break = _BREAK.search(text)
    return line_break[0] if line_break else "\n"


def with_lf(text: str) -> str:
    return _BREAK.sub("\n", text)


def with_final_newline(text: str) -> str:
    return text if not text.removeprefix(BOM) or text.endswith(("\r", "\n")) else text + newline_of(text)


def start_of_line(text: str, index: int) -> int:
    return max(text.rfind(mark, 0, index) for mark in ("\r", "\n", BOM)) + 1


def end_of_line(text: str, index: int) -> int:
    """The index just past the line break."""
    line_break = _BREAK.search(text, index)
    return line_break.end() if line_break else len(text)


def line_number_at(text: str, index: int) -> int:
    return len(_BREAK.findall(text, 0, index)) + 1
