"""A `.env`, and the token that dshweb keeps at its end. As in a patch, the last line for a name wins."""

import re
from collections.abc import Iterator

from dshweb.dsh.client import text_lines
from dshweb.dsh.client.command_errors import CommandError
from dshweb.dsh.client.dsh_names import TOKEN_VARIABLE

# This comment marks the token as dshweb's, and keeps it off line 1, where DSH misreads a byte-order mark.
# It has no quotes of any kind, since one would close a quote that the member has left open.
_COMMENT = "# Added by dshweb connect; dshweb disconnect takes it out."
_TOKEN_LINES = re.compile(rf"{re.escape(_COMMENT)}[ \t]*[\r\n]+{TOKEN_VARIABLE}=[^\r\n]*(?:\r\n|\r|\n)?")

# DSH reads the file as Node does. A quote cannot be escaped, and what follows the closing one is dropped.
_STATEMENT = re.compile(
    r"""[ \t]*\#.*\n?
    | (?P<name>[^=\n]*) (?: =[ \t]* (?: (?P<quoted>"[^"]*"|'[^']*'|`[^`]*`) | (?P<bare>[^\#\n]*) ) )? .*\n?""",
    re.X,
)


def values(text: str) -> dict[str, str]:
    return {name: value for _line, name, value in _statements(text) if value is not None}


def skipped_lines(text: str) -> list[int]:
    return [line for line, _name, value in _statements(text) if value is None]


def with_token(file: str, text: str, token: str) -> str:
    if values(text).get(TOKEN_VARIABLE) == token and _TOKEN_LINES.search(text):
        return text
    newline = text_lines.newline_of(text)
    added = f"{text_lines.with_final_newline(without_token(text))}{_COMMENT}{newline}{TOKEN_VARIABLE}={token}{newline}"
    if values(added).get(TOKEN_VARIABLE) != token:
        raise CommandError(
            f"DSH would not find a token at the end of {file}. Save the file with LF or CRLF line breaks."
        )
    return added


def without_token(text: str) -> str:
    return _TOKEN_LINES.sub("", text)


def _statements(text: str) -> Iterator[tuple[int, str, str | None]]:
    """Yield each statement's line number, name and value. The value is None if the statement sets nothing."""
    text = text.removeprefix(text_lines.BOM).replace("\r", "")
    line = 1
    for statement in _STATEMENT.finditer(text):
        if statement["name"] is not None and statement[0].strip():
            name = statement["name"].strip().removeprefix("export ").strip()
            yield line, name, _unquote(statement["quoted"], statement["bare"]) if name else None
        line += statement[0].count("\n")


def _unquote(quoted: str | None, bare: str | None) -> str | None:
    if quoted is None:
        return bare and bare.strip()
    return quoted[1:-1].replace("\\n", "\n") if quoted.startswith('"') else quoted[1:-1]
