"""A `cordis.patch.yml`, and the rows that dshweb keeps at its end.

The last row for an id wins, so dshweb only ever adds rows, each marked by a comment. The member's own text is not
touched, and taking the marked rows out puts back what was there.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from dshweb.dsh.client import text_lines, yaml_dialect
from dshweb.dsh.client.command_errors import CommandError, UnreadableFileError, gettext_noop
from dshweb.dsh.client.config_paths import RowPath
from dshweb.dsh.client.patch_rows import Row, config_of, digest, id_of

# A released format: ` # dshweb DIGEST fills PATH.DIGEST,... sets PATH,...` holds the fields of a `ManagedRow`.
_MARK = re.compile(r"[ \t]# dshweb (?P<digest>[0-9a-f]{8})(?: fills (?P<fills>\S+))?(?: sets ?(?P<sets>\S*))?\s*$")
_DASH = re.compile(r"(?<![^\r\n])( *)-(?!\S)")
_DOCUMENT_END = re.compile(r"(?<![^\r\n])\.\.\.(?!\S)")


@dataclass(frozen=True)
class ManagedRow:
    """A row that dshweb wrote. The team set its `fields`; the rest of its config is copied from the layers below."""

    row: Row
    fields: tuple[RowPath, ...] = ()
    filled: dict[RowPath, str] = field(default_factory=dict)  # the digest of each field filled in from a default
    edited: bool = False  # by hand, since it was written

    @property
    def id(self) -> str:
        return id_of(self.row)

    @property
    def names(self) -> list[str]:
        """The top-level fields in which dshweb set or filled in something."""
        return list(dict.fromkeys(path[0] for path in (*self.fields, *self.filled)))

    @property
    def inherited(self) -> dict[str, Any]:
        return {name: value for name, value in config_of(self.row).items() if name not in self.names}

    @property
    def comment(self) -> str:
        filled = [(*path, written_digest) for path, written_digest in self.filled.items()]
        fills = f" fills {_format_paths(filled)}" if filled else ""
        sets = f" sets {_format_paths(self.fields)}" if self.fields else ""
        return f" # dshweb {digest(self.row)}{fills}{sets.rstrip()}"


def _format_paths(paths: Iterable[RowPath]) -> str:
    return ",".join(".".join(quote(name, safe="").replace(".", "%2E") for name in path) for path in paths)


def _parse_paths(text: str | None) -> tuple[RowPath, ...]:
    return () if text is None else tuple(tuple(map(unquote, path.split("."))) for path in text.split(","))


class Patch:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text_lines.with_final_newline(text)
        document = yaml_dialect.YamlDocument(file, self.text)
        if not isinstance(document.data, list | None):
            reason = gettext_noop("A patch must be a list of rows, each starting with -.")
            raise document.error_at(document.root, reason)
        self._root = document.root
        self._nodes: list[Node] = document.root.value if document.root and document.data else []
        self.rows: list[Row] = document.data or []
        for node, row in zip(self._nodes, self.rows, strict=True):
            if not isinstance(row, dict):
                raise document.error_at(node, gettext_noop("A row must have fields, such as id and config."))
        self._in_brackets = getattr(self._root, "flow_style", False)
        self._managed = {index: managed for index in range(len(self.rows)) if (managed := self._read_mark(index))}
        self.managed_rows = list(self._managed.values())
        self.own_rows = [row for index, row in enumerate(self.rows) if index not in self._managed]

    def rewritten(self, managed_rows: Sequence[ManagedRow], new_own_rows: Sequence[Row] = ()) -> str:
        """The text with dshweb's rows replaced. It is parsed again, to prove that nothing else has changed."""
        if not new_own_rows and self._already_has(managed_rows):
            return self.text
        added = [(row, "") for row in new_own_rows] + [(managed.row, managed.comment) for managed in managed_rows]
        own_rows = [*self.own_rows, *new_own_rows]
        all_rows = own_rows + [managed.row for managed in managed_rows]
        with suppress(UnreadableFileError):
            text = Patch(self.file, self._without_managed_rows())._with_rows(added, text_lines.newline_of(self.text))
            result = Patch(self.file, text)
            if digest([result.rows, result.own_rows]) == digest([all_rows, own_rows]):
                return text
        raise CommandError(
            f"{self.file} is laid out in a way that dshweb cannot edit safely. Write it as a plain list of rows."
        )

    def _already_has(self, managed_rows: Sequence[ManagedRow]) -> bool:
        for index, managed in self._managed.items():
            if managed.edited or any(id_of(later) == managed.id for later in self.rows[index + 1 :]):
                return False
        return bool(self.rows) and [new.comment for new in managed_rows] == [old.comment for old in self.managed_rows]

    def _read_mark(self, index: int) -> ManagedRow | None:
        node = self._nodes[index]
        start = node.end_mark.index if self._in_brackets else node.start_mark.index
        end = text_lines.end_of_line(self.text, start)
        mark = _MARK.search(self.text, start, end)
        if mark is None or any(start <= later.start_mark.index < end for later in self._nodes[index + 1 : index + 2]):
            return None
        filled = {path[:-1]: path[-1] for path in _parse_paths(mark["fills"]) if path[:-1]}
        edited = mark["digest"] != digest(self.rows[index])
        return ManagedRow(self.rows[index], _parse_paths(mark["sets"]), filled, edited)

    def _without_managed_rows(self) -> str:
        text = self.text
        for index in reversed(self._managed):
            node = self._nodes[index]
            if self._in_brackets:
                start = self.text.rfind(",", 0, node.start_mark.index) if index else node.start_mark.index
                if text[start - 1] == " ":
                    start -= 1
            else:
                start = text_lines.start_of_line(text, node.start_mark.index)
            text = text[:start] + text[text_lines.end_of_line(self.text, _end_of_node(node) - 1) :]
        return text

    def _with_rows(self, added: Sequence[tuple[Row, str]], newline: str) -> str:
        if not self._nodes:  # DSH refuses a patch that is empty or only comments, so the least that is left is `[]`
            return _appended(self._without_empty_list(), _format_rows(added) or "[]\n", newline)
        if not self._in_brackets:
            dash = _DASH.search(self.text.removeprefix(text_lines.BOM))
            return _appended(self.text, _format_rows(added), newline, dash[1] if dash else "")
        end = self._nodes[-1].end_mark.index
        new = "".join(
            f" , {yaml_dialect.dump(row, one_line=True).rstrip()}{comment}{newline}" for row, comment in added
        )
        return self.text[:end] + new + self.text[end:]

    def _without_empty_list(self) -> str:
        """The text without the `[]` of a list with no rows, and without its line if nothing else is on it."""
        if self._root is None:
            return self.text
        start, end = self._root.start_mark.index, self._root.end_mark.index
        comments = "".join(re.findall(r"#[^\r\n]*[\r\n]+", self.text[start:end]))
        line_start, line_end = text_lines.start_of_line(self.text, start), text_lines.end_of_line(self.text, end)
        if not (self.text[line_start:start] + self.text[end:line_end]).strip():
            start, end = line_start, line_end
        return self.text[:start] + comments + self.text[end:]


def _format_rows(added: Sequence[tuple[Row, str]]) -> str:
    return "".join(yaml_dialect.dump([row]).replace("\n", f"{comment}\n", 1) for row, comment in added)


def _appended(text: str, block: str, newline: str, indent: str = "") -> str:
    new = "".join(indent + line + newline for line in block.split("\n")[:-1])
    closing = _DOCUMENT_END.search(text)
    end = closing.start() if closing else len(text)
    return text[:end] + new + text[end:]


def _end_of_node(node: Node) -> int:
    """Where a node's own text ends. The parser's mark for an indented block lies beyond the comments after it."""
    if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
        return int(node.end_mark.index)
    if not isinstance(node, MappingNode):
        return _end_of_node(node.value[-1])
    key, value = node.value[-1]
    has_no_value = value.value == "" and value.style is None
    return _end_of_node(key) if has_no_value else max(_end_of_node(key), _end_of_node(value))
