"""A `cordis.patch.yml`, and the rows that dshweb keeps at its end.

The last row for an id wins, so dshweb only ever adds rows, each marked by a comment. The member's own text is not
touched, and taking the marked rows out puts back what was there.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from dshweb.dsh.client import text_lines, yaml_dialect
from dshweb.dsh.client.command_errors import CommandError, UnreadableFileError, gettext_noop
from dshweb.dsh.client.config_paths import RowPath

Row = dict[str, Any]

_MARK = re.compile(r"[ \t]# dshweb ([0-9a-f]{8})(?: fills (\S+))?(?: sets ?(\S*))?\s*$")
_DASH = re.compile(r"(?<![^\r\n])( *)-(?!\S)")
_DOCUMENT_END = re.compile(r"(?<![^\r\n])\.\.\.(?!\S)")


@dataclass(frozen=True)
class ManagedRow:
    """A row of dshweb's. Of its config, `fields` are the team's; the rest is copied from the layers below."""

    row: Row
    fields: tuple[RowPath, ...] = ()
    filled: Mapping[RowPath, str] = field(default_factory=dict)  # the digest of each field that a default completes
    edited: bool = False  # by hand, since it was written

    @property
    def id(self) -> str:
        return id_of(self.row)

    @property
    def names(self) -> list[str]:
        """The top-level fields that are not only copies."""
        return list(dict.fromkeys(path[0] for path in (*self.fields, *self.filled)))

    @property
    def comment(self) -> str:
        fills = f" fills {_listed((*path, written) for path, written in self.filled.items())}" if self.filled else ""
        sets = f" sets {_listed(self.fields)}" if self.fields else ""
        return f" # dshweb {digest(self.row)}{fills}{sets.rstrip()}"


def _listed(paths: Iterable[RowPath]) -> str:
    return ",".join(".".join(quote(name, safe="").replace(".", "%2E") for name in path) for path in paths)


def _paths_in(listed: str | None) -> tuple[RowPath, ...]:
    return () if listed is None else tuple(tuple(map(unquote, path.split("."))) for path in listed.split(","))


def id_of(row: Row) -> str:
    match row:
        case {"id": str(row_id)} | {"insert": [{"id": str(row_id)}, *_]}:
            return row_id
    return ""


def digest(data: Any) -> str:
    """Of the data, so that reformatting a file is not taken for an edit."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=vars).encode()).hexdigest()[:8]


class Patch:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text_lines.ended(text)
        document = yaml_dialect.YamlDocument(file, self.text)
        if not isinstance(document.data, list | None):
            raise document.refusal(document.root, gettext_noop("A patch must be a list of rows, each starting with -."))
        self._root = document.root
        self._nodes: list[Node] = document.root.value if document.root and document.data else []
        self.rows: list[Row] = document.data or []
        for node, row in zip(self._nodes, self.rows, strict=True):
            if not isinstance(row, dict):
                raise document.refusal(node, gettext_noop("A row must have fields, such as id and config."))
        self._ours = {index: ours for index in range(len(self.rows)) if (ours := self._marked(index))}
        self.ours = list(self._ours.values())
        self.own = [row for index, row in enumerate(self.rows) if index not in self._ours]

    def rewritten(self, ours: Sequence[ManagedRow], kept: Sequence[Row] = ()) -> str:
        """The text with `ours` in place of dshweb's rows, after `kept` as new rows of the member's own."""
        if not kept and self._already_has(ours):
            return self.text
        added = [*((row, "") for row in kept), *((one.row, one.comment) for one in ours)]
        try:
            text = Patch(self.file, self._without_ours())._with(added, text_lines.newline_of(self.text))
            result = Patch(self.file, text)
            if digest([result.rows, result.own]) == digest([self.own + [r for r, _ in added], [*self.own, *kept]]):
                return text
        except UnreadableFileError:
            pass
        raise CommandError(
            f"{self.file} is laid out in a way that dshweb cannot edit safely. Write it as a plain list of rows."
        )

    def _already_has(self, ours: Sequence[ManagedRow]) -> bool:
        outranked = any(id_of(row) == one.id for at, one in self._ours.items() for row in self.rows[at + 1 :])
        same = [one.comment for one in ours] == [one.comment for one in self.ours]
        return bool(self.rows) and same and not outranked and not any(one.edited for one in self.ours)

    @property
    def _in_brackets(self) -> bool:
        return bool(getattr(self._root, "flow_style", False))

    def _marked(self, index: int) -> ManagedRow | None:
        node = self._nodes[index]
        start = node.end_mark.index if self._in_brackets else node.start_mark.index
        end = text_lines.end_of_line(self.text, start)
        mark = _MARK.search(self.text, start, end)
        if mark is None or any(start <= later.start_mark.index < end for later in self._nodes[index + 1 : index + 2]):
            return None
        filled = {path[:-1]: path[-1] for path in _paths_in(mark[2]) if path[:-1]}
        return ManagedRow(self.rows[index], _paths_in(mark[3]), filled, edited=mark[1] != digest(self.rows[index]))

    def _without_ours(self) -> str:
        text = self.text
        for index in reversed(self._ours):
            node = self._nodes[index]
            if self._in_brackets:
                start = self.text.rfind(",", 0, node.start_mark.index) if index else node.start_mark.index
                start -= text[start - 1] == " "
            else:
                start = text_lines.start_of_line(text, node.start_mark.index)
            text = text[:start] + text[text_lines.end_of_line(self.text, _end(node) - 1) :]
        return text

    def _with(self, added: Sequence[tuple[Row, str]], newline: str) -> str:
        if not self._nodes:  # DSH refuses a patch that is empty or only comments, so the least that is left is `[]`
            return _appended(self._without_root(), _block(added) or "[]\n", newline)
        if not self._in_brackets:
            dash = _DASH.search(self.text.removeprefix(text_lines.BOM))
            return _appended(self.text, _block(added), newline, dash[1] if dash else "")
        at = self._nodes[-1].end_mark.index
        new = "".join(
            f" , {yaml_dialect.dump(row, one_line=True).rstrip()}{comment}{newline}" for row, comment in added
        )
        return self.text[:at] + new + self.text[at:]

    def _without_root(self) -> str:
        """Takes out the `[]` of a list with no rows, and its line if nothing else is on it."""
        if self._root is None:
            return self.text
        start, end = self._root.start_mark.index, self._root.end_mark.index
        comments = "".join(re.findall(r"#[^\r\n]*[\r\n]+", self.text[start:end]))
        line_start, line_end = text_lines.start_of_line(self.text, start), text_lines.end_of_line(self.text, end)
        if not (self.text[line_start:start] + self.text[end:line_end]).strip():
            start, end = line_start, line_end
        return self.text[:start] + comments + self.text[end:]


def _block(added: Sequence[tuple[Row, str]]) -> str:
    return "".join(yaml_dialect.dump([row]).replace("\n", f"{comment}\n", 1) for row, comment in added)


def _appended(text: str, block: str, newline: str, indent: str = "") -> str:
    new = "".join(indent + line + newline for line in block.split("\n")[:-1])
    closing = _DOCUMENT_END.search(text)
    at = closing.start() if closing else len(text)
    return text[:at] + new + text[at:]


def _end(node: Node) -> int:
    """Where a node's own text ends. The parser's mark for an indented block lies beyond the comments after it."""
    if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
        return int(node.end_mark.index)
    if not isinstance(node, MappingNode):
        return _end(node.value[-1])
    key, value = node.value[-1]
    return _end(key) if value.value == "" and value.style is None else max(_end(key), _end(value))
