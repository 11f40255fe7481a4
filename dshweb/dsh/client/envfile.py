"""A `.env`, and the token that dshweb keeps at its end. As in a patch, the last line for a name wins."""

import re
from collections.abc import Iterator

from dshweb.dsh.client import text_lines
from dshweb.dsh.client.command_errors import CommandError

TOKEN = "DSHWEB_TOKEN"

# It also keeps the token off the first line, where DSH takes a byte-order mark for part of the name.
# It has no quotes of any kind, since one would close a quote that the member has left open.
_COMMENT = "# Added by dshweb connect; dshweb disconnect takes it out."
_OURS = re.compile(rf"{re.escape(_COMMENT)}[ \t]*[\r\n]+{TOKEN}=[^\r\n]*(?:\r\n|\r|\n)?")

# Node's grammar, which refuses nothing. A quote cannot be escaped, and what follows the closing one is dropped.
_STATEMENT = re.compile(
    r"""[ \t]*\#.*
    | (?P<name>[^=\n]*) (?: =[ \t]* (?: (?P<quoted>"[^"]*"|'[^']*'|`[^`]*`) | (?P<bare>[^\#\n]*) ) )? .*""",
    re.X,
)


def values(text: str) -> dict[str, str]:
    return {name: value for _line, name, value in _statements(text) if value is not None}


def skipped_lines(text: str) -> list[int]:
    return [line for line, _name, value in _statements(text) if value is None]


def with_token(file: str, text: str, token: str) -> str:
    if values(text).get(TOKEN) == token and _OURS.search(text):
        return text
    newline = text_lines.newline_of(text)
    added = f"{text_lines.ended(without_token(text))}{_COMMENT}{newline}{TOKEN}={token}{newline}"
    if values(added).get(TOKEN) != token:
        raise CommandError(
            f"DSH would not find a token at the end of {file}. Save the file with LF or CRLF line breaks."
        )
    return added


def without_token(text: str) -> str:
    return _OURS.sub("", text)


def _statements(text: str) -> Iterator[tuple[int, str, str | None]]:
    """The line, name and value of each. One that sets nothing has None."""
    text, line, counted = text.removeprefix(text_lines.BOM).replace("\r", ""), 1, 0
    for found in _STATEMENT.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        if found["name"] is not None and found[0].strip():
            name = found["name"].strip().removeprefix("export ").strip()
            yield line, name, _value(found["quoted"], found["bare"]) if name else None


def _value(quoted: str | None, bare: str | None) -> str | None:
    if quoted is None:
        return bare and bare.strip()
    return quoted[1:-1].replace("\\n", "\n") if quoted.startswith('"') else quoted[1:-1]
