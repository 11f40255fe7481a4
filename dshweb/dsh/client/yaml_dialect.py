"""YAML as DSH reads it: JSON's types and `!!js`, with no dates, no merge keys and no key given twice."""

import io
import json
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import Reader, ReaderError
from ruamel.yaml.resolver import VersionedResolver

from dshweb.dsh.client import text_lines
from dshweb.dsh.client.command_errors import UnreadableFileError, gettext_noop

MAX_DEPTH = 64
MAX_VALUES = 100_000
EXPRESSION_KEY = "__jsExpr"

_TAG = "tag:yaml.org,2002:"
_TYPED = {_TAG + name for name in ("null", "bool", "int", "float")}
_TEXT = {_TAG + name for name in ("str", "timestamp", "merge", "value")}
_SAFE_UNQUOTED = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w./:-]*(?<!:)", re.A | re.I)

_SYNTAX = gettext_noop("This is not valid YAML. Check the indentation, quotes and brackets here and just above.")
_COMMON_MISTAKES = {
    r"^```": gettext_noop("This is a Markdown fence, not YAML. Remove it and the one at the end."),
    r"^ *\t[ \t]*[^\s#]": gettext_noop("This line is indented with a tab. YAML needs spaces."),
    r"^[^#\n]*?(:[\xa0\u3000]|：)|^[ -]*[\xa0\u3000]": gettext_noop(
        "This line has a no-break space, or a full-width space or colon. Type a plain one."
    ),
    r": +@": gettext_noop("A value that starts with @ needs quotes."),
}
_TOO_MUCH = gettext_noop("This nests more than 64 levels deep, or holds more than 100,000 values.")


@dataclass(frozen=True)
class Expression:
    """JavaScript that DSH would run. Here it is only ever text."""

    source: str


class _Version12(VersionedResolver):
    @property
    def processing_version(self) -> tuple[int, int]:
        return 1, 2  # DSH reads `no` as text even under a `%YAML 1.1` directive


class _TabsAsSpaces(Reader):
    """YAML allows a tab wherever a space may stand, except to indent. ruamel's scanner is stricter than that.

    It decides by `peek` and takes values with `prefix`, so a tab inside a value stays a tab.
    """

    @cached_property
    def _spaced(self) -> str:
        """The text with a space for each tab that is not indentation."""
        return re.sub(r"(?m)(^[ \t]*(?=[^\s#]))|\t", lambda match: " " if match[1] is None else match[1], self.buffer)

    def peek(self, index: int = 0) -> str:
        return self._spaced[self.index + index]


class YamlDocument:
    """A file's `data`, and its `root` node, which tells where each part stands in the text."""

    def __init__(self, file: str, text: str) -> None:
        self._file = file
        self._value_count = 0
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Resolver = _Version12
        self._yaml.Reader = _TabsAsSpaces
        self.root = self._compose(text)
        self.data = None if self.root is None else self._read(self.root, 0)

    def error_at(self, node: Node | None, reason: str) -> UnreadableFileError:
        return UnreadableFileError(self._file, node.start_mark.line + 1 if node else 1, reason)

    def _compose(self, text: str) -> Node | None:
        try:
            with warnings.catch_warnings(action="ignore", category=YAMLWarning):  # they quote the file
                root: Node | None = self._yaml.compose(text)
        except MarkedYAMLError as error:
            unclosed = error.problem_mark.index >= len(text.rstrip()) and error.context_mark
            raise self._syntax_error(text, (unclosed or error.problem_mark).index) from None
        except ReaderError as error:
            reason = gettext_noop("This line has a control character. Remove it, and save the file as UTF-8.")
            raise UnreadableFileError(self._file, text_lines.line_number_at(text, error.position), reason) from None
        except RecursionError:
            raise self.error_at(None, _TOO_MUCH) from None
        except (ValueError, OverflowError, AssertionError):  # ruamel's answer to a bad escape or version has no line
            culprit = re.search(r"\\U(?!000)|%YAML", text)
            raise self._syntax_error(text, culprit.start() if culprit else 0) from None
        return root

    def _syntax_error(self, text: str, index: int) -> UnreadableFileError:
        """Look for a common mistake on this line and the one above, since the parser often stops a line late."""
        above = text_lines.start_of_line(text, max(0, text_lines.start_of_line(text, index) - 2))
        for pattern, reason in _COMMON_MISTAKES.items():
            if mistake := re.compile(pattern, re.M).search(text, above, text_lines.end_of_line(text, index)):
                return UnreadableFileError(self._file, text_lines.line_number_at(text, mistake.start()), reason)
        return UnreadableFileError(self._file, text_lines.line_number_at(text, index), _SYNTAX)

    def _read(self, node: Node, depth: int) -> Any:
        self._value_count += 1
        if depth > MAX_DEPTH or self._value_count > MAX_VALUES:
            raise self.error_at(node, _TOO_MUCH)
        tag = str(node.tag)
        if isinstance(node, SequenceNode) and tag == _TAG + "seq":
            return [self._read(item, depth + 1) for item in node.value]
        if isinstance(node, MappingNode) and tag == _TAG + "map":
            return self._read_mapping(node, depth)
        if isinstance(node, ScalarNode) and tag in {*_TEXT, *_TYPED, _TAG + "js"}:
            return self._read_scalar(node, tag)
        raise self.error_at(node, gettext_noop("DSH does not know this tag. Its only special one is !!js."))

    def _read_scalar(self, node: ScalarNode, tag: str) -> Any:
        try:
            if tag in _TYPED:
                return self._yaml.constructor.construct_object(node)
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON escapes an emoji in halves
        except (ValueError, LookupError):
            raise self.error_at(node, _SYNTAX) from None
        return text if tag in _TEXT else Expression(text)

    def _read_mapping(self, node: MappingNode, depth: int) -> Any:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self.error_at(key, _SYNTAX)
            name = self._read_scalar(key, _TAG + "str")
            if name in mapping:
                raise self.error_at(key, gettext_noop("This name is given twice. Keep one."))
            mapping[name] = self._read(value, depth + 1)
        return Expression(str(mapping[EXPRESSION_KEY])) if EXPRESSION_KEY in mapping else mapping


def parse_mapping(file: str, text: str) -> dict[str, Any]:
    document = YamlDocument(file, text)
    if not isinstance(document.data, dict | None):
        raise document.error_at(document.root, gettext_noop("This file must hold names and their values."))
    return document.data or {}


def dump(data: Any, *, one_line: bool = False) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.width = 2**30
    yaml.indent(mapping=2, sequence=2, offset=0)
    output = io.StringIO()
    yaml.serialize(_to_node(data, one_line), output)
    return output.getvalue()


def _to_node(data: Any, flow: bool) -> Node:
    """A string is quoted unless every YAML parser would read it as a string."""
    match data:
        case dict():
            pairs = [(_to_node(name, flow), _to_node(value, flow)) for name, value in data.items()]
            return MappingNode(_TAG + "map", pairs, flow_style=flow)
        case list():
            return SequenceNode(_TAG + "seq", [_to_node(item, flow) for item in data], flow_style=flow)
        case Expression(source):
            return ScalarNode(_TAG + "js", source, style='"')
        case str():
            return ScalarNode(_TAG + "str", data, style=None if _SAFE_UNQUOTED.fullmatch(data) else '"')
        case float():
            return ScalarNode(_TAG + "float", repr(data).replace("inf", ".inf").replace("nan", ".nan"))
    return ScalarNode(_TAG + ("null" if data is None else type(data).__name__), json.dumps(data))
