"""The control for one value: which widget, the text that it shows, and the value that a text stands for."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import references, schema_files, secret_merging
from dshweb.schemaforms.documents import MISSING, ConfigPath, children, json_equal
from dshweb.schemaforms.nodes import Node
from dshweb.schemaforms.shapes import first_keyword
from providers.secret import Secret

NEW = "*new*"  # the choice that stands for a name typed beside the list
UNCHANGED: Any = object()

_NUMBER = re.compile(r"[+-]?(\d{1,400}\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_STAND_IN = re.compile(r"•••••• secret (\d{1,6})")


@dataclass
class Control:
    node: Node

    @cached_property
    def kind(self) -> str:
        return self.node.variant.kind if self.node.variant else "any"

    @cached_property
    def role(self) -> str:
        return next(filter(None, map(references.role, self.node.parts)), "")

    @cached_property
    def format(self) -> str:
        return str(first_keyword(self.node.parts, "format", ""))

    @cached_property
    def unset(self) -> bool:
        return self.node.shown is MISSING or self.node.shown is None

    @cached_property
    def widget(self) -> str:
        """A container has none, nor has a value whose chooser says all there is to say."""
        node = self.node
        if node.container or (node.has_chooser and (self.kind == "const" or (not node.variant and self.unset))):
            return ""
        if node.secret:
            return "secret"
        if self.kind == "string" and self.role in node.form.choices:
            return "pool" if self.role == "credential-ref" else "select"
        if self.kind == "boolean":
            return "select" if self.unset else "switch"
        return {"const": "select", "string": "text", "integer": "number", "number": "number"}.get(self.kind, "json")

    @cached_property
    def takes_json(self) -> bool:
        return self.widget == "json" or (self.widget == "secret" and (self.node.holds_more or self.kind == "object"))

    @cached_property
    def multiline(self) -> bool:
        """A one-line box would drop line breaks."""
        value = self.node.shown
        holds_lines = isinstance(value, str) and bool(set(value) & set("\r\n"))
        key_file = self.node.secret and "privatekey" in re.sub(r"[\W_]", "", str(self.node.step).lower())
        return holds_lines or key_file or self.takes_json or "textarea" in (self.role, self.format)

    @cached_property
    def options(self) -> dict[str, Any]:
        """A select's values, by the text that is posted for each."""
        offered: list[Any] = [True, False]
        if self.kind == "const":
            offered = [variant.const for variant in self.node.shape.variants]
        elif self.kind == "string":
            offered = list(self.node.form.choices[self.role])
        if self.text and not any(json_equal(self.node.shown, option) for option in offered):
            offered.insert(0, self.node.shown)
        return {_option_text(option): option for option in offered}

    @cached_property
    def text(self) -> str:
        value = self.node.shown
        if self.unset or self.widget == "secret":
            return ""
        if self.widget in ("select", "pool"):
            return "" if value == "" and self.node.blank else _option_text(value)
        if self.widget == "json":
            return json.dumps(self._with_stand_ins[0], ensure_ascii=False, indent=2)
        return _as_a_browser_posts(value) if isinstance(value, str) else json.dumps(value)

    @property
    def mask(self) -> str:
        """Only a vendor's key shows its ends: a password may be short enough to guess from them."""
        value = self.node.shown
        return Secret(value).mask if self.format == "api-key" and isinstance(value, str) else ""

    def read(self) -> Any:
        """The value that was typed, MISSING if the box was emptied, or UNCHANGED."""
        posted = self.node.form.last(f"f.{self.node.name}")
        if posted is None or (text := _as_a_browser_posts(posted)) == self.text:
            return UNCHANGED
        if self.widget == "pool" and text == NEW:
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
            return self._json(text)
        if self.kind in ("integer", "number"):
            return self._number(text.strip())
        issued = self.format == "api-key" or self.node.marks.is_token
        return text.strip() if issued and not self.multiline else text

    def _number(self, text: str) -> int | float:
        if not _NUMBER.fullmatch(text):
            whole = self.kind == "integer"
            raise InvalidInputError(
                _("Must be a whole number.") if whole else _("Must be a number, such as 1500 or 0.5.")
            )
        return float(text) if set(text) & set(".eE") else int(text)

    @cached_property
    def _with_stand_ins(self) -> tuple[Any, list[Any]]:
        secrets: list[Any] = []

        def stand_in(secret: Any) -> str:
            secrets.append(secret)
            return f"•••••• secret {len(secrets)}"

        return self.node.marks.replace(self.node.shown, stand_in), secrets

    def _json(self, text: str) -> Any:
        """With each stand-in turned back into its secret, wherever it has been moved, if it is a secret there too."""
        secrets = self._with_stand_ins[1] if self.widget == "json" else []
        moved: list[ConfigPath] = []

        def restore(value: Any, path: ConfigPath) -> Any:
            if isinstance(value, str) and (found := _STAND_IN.fullmatch(value)):
                if not 0 < int(found[1]) <= len(secrets):
                    raise InvalidInputError(_("It names a secret that is not stored in this field."))
                moved.append(path)
                return secrets[int(found[1]) - 1]
            made = {step: restore(item, (*path, step)) for step, item in children(value)}
            return made if isinstance(value, dict) else list(made.values()) if isinstance(value, list) else value

        try:
            result = restore(schema_files.parse_json(text), ())
        except (InvalidInputError, RecursionError) as error:
            raise InvalidInputError(_json_problem(error)) from None
        if not all(self.node.marks.conceals(result, path) for path in moved):
            raise InvalidInputError(would_be_shown())
        return result


def would_be_shown() -> str:
    return _("A secret cannot move to a place where it would be shown. Remove it, and type the value there.")


def _json_problem(error: Exception) -> str:
    """Never the parser's own words, which may quote the text."""
    if isinstance(error, schema_files.NotJsonError):
        return _("Must be valid JSON: see line %(line)d. Text needs double quotes.") % {"line": error.line}
    return _("Must be valid JSON, with no key twice, and only the secrets that this field already holds.")


def _option_text(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[\w./:@-]+", value)
    return value if plain else f"={json.dumps(value)}"


def _as_a_browser_posts(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")
