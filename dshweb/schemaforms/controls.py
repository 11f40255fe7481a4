"""The control for one value: which widget, the text that it shows, and the value that a text stands for."""

import json
import re
from functools import cached_property
from itertools import count
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import field_names, references, schema_files, secret_merging
from dshweb.schemaforms.documents import MISSING, ConfigPath, children, json_equal, value_at
from dshweb.schemaforms.nodes import Node
from dshweb.schemaforms.shapes import first_keyword
from providers.secret import Secret

_NEW_POOL = "*new*"  # the option that stands for a pool's name typed beside the list
UNCHANGED: Any = object()

_NUMBER = re.compile(r"[+-]?(\d{1,400}\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_SECRET_MARKER = re.compile(r"•••••• secret (\d{1,6})")  # what a JSON editor shows in place of a secret


class Control:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.kind = node.variant.kind if node.variant else "any"
        self.schema_role = next(filter(None, map(references.schema_role, node.parts)), "")
        self.format = str(first_keyword(node.parts, "format", ""))
        self.unset = node.shown in (MISSING, None)

    @cached_property
    def widget(self) -> str:
        """The kind of input. It is "" for a container, and where choosing a branch is all that there is to do."""
        node = self.node
        if node.container or (node.has_chooser and (self.kind == "const" or (not node.variant and self.unset))):
            return ""
        if node.secret:
            return "secret"
        if self.kind == "string" and self.schema_role in node.form.choices:
            return "pool" if self.schema_role == "credential-ref" else "select"
        if self.kind == "boolean":
            return "select" if self.unset else "switch"
        return {"const": "select", "string": "text", "integer": "number", "number": "number"}.get(self.kind, "json")

    @cached_property
    def takes_json(self) -> bool:
        if self.widget == "secret":
            return self.node.holds_collection or self.kind == "object"
        return self.widget == "json"

    @cached_property
    def multiline(self) -> bool:
        """Whether it needs a text area, since a one-line box would drop line breaks."""
        value = self.node.shown
        holds_lines = isinstance(value, str) and bool(set(value) & set("\r\n"))
        key_file = self.node.secret and "privatekey" in re.sub(r"[\W_]", "", str(self.node.step).lower())
        return holds_lines or key_file or self.takes_json or "textarea" in (self.schema_role, self.format)

    @cached_property
    def options(self) -> dict[str, Any]:
        """A select's values, by the text that is posted for each."""
        offered: list[Any] = [True, False]
        if self.kind == "const":
            offered = [variant.const for variant in self.node.shape.variants]
        elif self.kind == "string":
            offered = list(self.node.form.choices[self.schema_role])
        if self.text and not any(json_equal(self.node.shown, option) for option in offered):
            offered.insert(0, self.node.shown)
        return {_option_text(option): option for option in offered}

    @cached_property
    def text(self) -> str:
        value = self.node.shown
        if self.unset or self.widget == "secret":
            return ""
        if self.widget in ("select", "pool"):
            return "" if value == "" and self.node.needs_value else _option_text(value)
        if self.widget == "json":
            numbers = count(1)
            value = self.node.marks.replace(value, lambda secret: f"•••••• secret {next(numbers)}")
            return json.dumps(value, ensure_ascii=False, indent=2)
        return _as_a_browser_posts(value) if isinstance(value, str) else json.dumps(value)

    @property
    def mask(self) -> str:
        """Only a vendor's key shows its ends: a password may be short enough to guess from them."""
        value = self.node.shown
        return Secret(value).mask if self.format == "api-key" and isinstance(value, str) else ""

    def read(self) -> Any:
        """The value that was typed, MISSING if the box was emptied, or UNCHANGED."""
        posted = self.node.form.last(f"f.{self.node.name}")
        text = self.text if posted is None else _as_a_browser_posts(posted)
        if text == self.text:
            return UNCHANGED
        if self.widget == "pool" and text == _NEW_POOL:
            return (self.node.form.last(f"new.{self.node.name}") or "").strip()
        if self.widget in ("select", "pool"):
            return self.options.get(text, text) if text else MISSING
        if self.widget == "text":
            return text.strip() if self.format and not self.multiline else text
        if self.widget == "secret" and secret_merging.is_blank_or_mask(text):
            return UNCHANGED
        if not text.strip():
            return MISSING
        if self.takes_json or self.kind == "boolean":
            return self._parse_json(text)
        if self.kind in ("integer", "number"):
            return self._parse_number(text.strip())
        is_issued = self.format == "api-key" or field_names.is_issued(self.node.marks.current.secret_name)
        return text.strip() if is_issued and not self.multiline else text

    def _parse_number(self, text: str) -> int | float:
        if not _NUMBER.fullmatch(text):
            if self.kind == "integer":
                raise InvalidInputError(_("Must be a whole number."))
            raise InvalidInputError(_("Must be a number, such as 1500 or 0.5."))
        return float(text) if set(text) & set(".eE") else int(text)

    def _parse_json(self, text: str) -> Any:
        """Parse it, and turn each marker back into its secret. One may have moved, but only to a secret place."""
        shown, marks = self.node.shown, self.node.marks
        secrets = [value_at(shown, path) for path in marks.find_secrets(shown)] if self.widget == "json" else []
        restored: list[ConfigPath] = []

        def restore(value: Any, path: ConfigPath) -> Any:
            if isinstance(value, str) and (match := _SECRET_MARKER.fullmatch(value)):
                if not 0 < int(match[1]) <= len(secrets):
                    raise InvalidInputError(_("It names a secret that is not stored in this field."))
                restored.append(path)
                return secrets[int(match[1]) - 1]
            for step, item in children(value):
                value[step] = restore(item, (*path, step))
            return value

        try:
            result = restore(schema_files.parse_json(text), ())
        except schema_files.NotJsonError as error:
            problem = _("Must be valid JSON: see line %(line)d. Text needs double quotes.")
            raise InvalidInputError(problem % {"line": error.line}) from None
        except (InvalidInputError, RecursionError):  # the parser's own words may quote a secret
            problem = _("Must be valid JSON, with no key twice, and only the secrets that this field already holds.")
            raise InvalidInputError(problem) from None
        if not all(marks.hides_at(result, path) for path in restored):
            raise InvalidInputError(exposure_message())
        return result


def exposure_message() -> str:
    return _("A secret cannot move to a place where it would be shown. Remove it, and type the value there.")


def _option_text(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[\w./:@-]+", value)
    return value if plain else f"={json.dumps(value)}"


def _as_a_browser_posts(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")
