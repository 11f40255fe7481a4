"""What the templates need to know about a node, and how much of a large form is drawn at once."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dshweb.schemaforms import references, validation
from dshweb.schemaforms.controls import Control
from dshweb.schemaforms.documents import MISSING, dict_or_empty
from dshweb.schemaforms.nodes import Node
from dshweb.schemaforms.shapes import Variant, first_keyword, localized_text

DEFAULT_FIELD_BUDGET, MAX_FIELD_BUDGET = 80, 10_000  # fields, beyond which sections are drawn closed
_MAX_OPEN_LEVELS = 16
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_NO_REAL_BOUND = 2**53 - 1  # how JavaScript says "any whole number"
_SOURCES = {"user": gettext_lazy("Set here"), "base": gettext_lazy("From the base"), "default": gettext_lazy("Default")}
_KIND_LABELS = {
    "string": gettext_lazy("Text"),
    "integer": gettext_lazy("A whole number"),
    "number": gettext_lazy("A number"),
    "boolean": gettext_lazy("Yes or no"),
    "array": gettext_lazy("A list"),
    "object": gettext_lazy("Named values"),
}
_EXAMPLES = {
    "date": "2026-12-31",
    "time": "18:30:00Z",
    "date-time": "2026-12-31T18:30:00Z",
    "uri": "https://example.org/",
    "email": "name@example.org",
}


@dataclass
class FieldBudget:
    left: int = DEFAULT_FIELD_BUDGET  # how many more fields may be drawn
    always_open: Collection[str] = ()  # the names of sections to draw open, however large


@dataclass
class RenderedField:
    node: Node
    budget: FieldBudget
    level: int = 0

    @cached_property
    def control(self) -> Control:
        return Control(self.node)

    @cached_property
    def is_open(self) -> bool:
        """Whether its children are drawn now. If not, they load when it is opened."""
        node, size = self.node, len(self.node.children)
        if self.level and size and node.name not in self.budget.always_open:
            is_worth_opening = self.budget.left > DEFAULT_FIELD_BUDGET or node.layer in ("user", "base") or size <= 12
            if not is_worth_opening or size > self.budget.left or self.level > _MAX_OPEN_LEVELS or node.recurs:
                return False
        self.budget.left -= size
        return True

    @property
    def named(self) -> list["RenderedField"]:
        return [RenderedField(child, self.budget, self.level + 1) for child in self.node.named]

    @property
    def loose(self) -> list["RenderedField"]:
        return [RenderedField(child, self.budget, self.level + 1) for child in self.node.loose]

    @property
    def is_large(self) -> bool:
        return len(self.node.children) > 15 or sum(bool(child.container) for child in self.node.children) > 2

    @property
    def can_add(self) -> bool:
        """Whether it gets an Add button. With declared children, it does only if the schema describes others too."""
        variant = self.node.variant
        if self.node.locked or not variant or not variant.allows_more:
            return False
        if self.node.container == "array":
            return not variant.tuple_length or any("items" in part for part in variant.parts)
        keywords = ("additionalProperties", "unevaluatedProperties", "patternProperties")
        return not variant.fields or any(part.get(keyword) for part in self.node.parts for keyword in keywords)

    @property
    def is_unknown(self) -> bool:
        parent = self.node.parent
        return self.node.role == "pair" and not self.node.shape.parts and bool(parent and parent.named)

    @property
    def is_inherited(self) -> bool:
        return self.node.base is not MISSING or self.node.default is not MISSING

    @property
    def has_default(self) -> bool:
        return self.node.default is not MISSING

    @property
    def can_choose(self) -> bool:
        """Whether it has a value that is not stored here, and could be. A section's fields are chosen one by one."""
        node = self.node
        if node.locked or node.secret or node.mode or node.user is not MISSING or node.container == "object":
            return False
        return node.value not in (MISSING, None)

    @property
    def is_chosen_by_editing(self) -> bool:
        """Whether the browser must report an edit itself, because retyping the inherited value posts no change."""
        return self.can_choose and bool(self.node.layer) and self.control.widget not in ("", "json")

    @property
    def help(self) -> str:
        parts = self.node.parts
        rules = {keyword: part[keyword] for part in reversed(parts) for keyword in _BOUNDS if keyword in part}
        rules = {keyword: rule for keyword, rule in rules.items() if abs(rule) < _NO_REAL_BOUND}
        sentences = [localized_text(parts, "description") if self.node.role != "item" else ""]
        if "minimum" in rules and "maximum" in rules:
            bounds = {"least": rules.pop("minimum"), "most": rules.pop("maximum")}
            sentences.append(_("From %(least)s to %(most)s.") % bounds)
        sentences += [validation.rule_in_words(keyword, rule) for keyword, rule in rules.items()]
        return " ".join(filter(None, sentences))

    @property
    def deprecated(self) -> bool:
        return any(part.get("deprecated") for part in self.node.shape.parts)

    @property
    def source(self) -> str:
        node = self.node
        if self.has_default and not node.layer and node.container != "object" and not node.secret:
            source = _("Not set (default: %(value)s)") % {"value": _short_json(node.default)}
        elif node.shown is None:
            source = _("Null") if node.layer == "user" else _("Null, inherited")
        elif node.layer == "user" and (node.in_list or (node.role == "pair" and not self.is_inherited)):
            return ""
        else:
            source = str(_SOURCES.get(node.layer, ""))
        source = source or ("" if node.needs_value else _("Not set"))
        return _("%(source)s (once saved)") % {"source": source} if node.is_pending and source else source

    @property
    def actions(self) -> Iterator[tuple[str, str]]:
        node = self.node
        if node.locked and node.removable and node.layer in ("user", "base"):
            yield "remove", _("Remove")
        if node.locked or node.parent is None:
            return
        is_set = node.layer == "user" or node.needs_value or (node.secret and node.layer == "base")
        if is_set and (node.role in ("field", "position") or (self.is_inherited and node.role == "pair")):
            yield "reset", _("Clear") if node.secret or node.in_list else _("Reset")
        if node.base is not MISSING and not node.secret and (node.role == "field" or self.has_default):
            yield "remove", _("Remove")
        if self.can_choose:
            yield "choose", _("Set it here") if node.layer else _("Use the default")
        if node.shape.offers_null and node.shown is not None:
            yield "null", _("Set to null")
        if node.is_untyped and node.mode != "json" and not node.secret:
            yield "json", _("Edit as JSON")
        if self.control.unset and not node.has_chooser and (node.container or self.control.widget == "text"):
            yield "empty", _("Set to empty")

    @property
    def summary(self) -> str:
        """A list's length or an item's first text, to tell closed sections apart."""
        node = self.node
        if node.container == "array":
            return str(len(node.shown)) if isinstance(node.shown, list) else ""
        value = dict_or_empty(node.value) if node.role == "item" else {}
        texts = (item for key, item in value.items() if isinstance(item, str) and not node.marks.child(key).hides(item))
        return next(texts, "")[:60]

    @property
    def branches(self) -> Iterator[tuple[str, str, bool]]:
        node, seen = self.node, set()
        if node.saved_variant is None:
            other = _("Null") if node.shown is None else _("Something else")
            yield "", _("Not set") if node.shown is MISSING else other, node.variant is None
        for index, variant in enumerate(node.branches):
            label = _branch_label(variant)
            yield str(index), f"{label} ({index + 1})" if label in seen else label, variant is node.branch
            seen.add(label)

    @property
    def options(self) -> Iterator[tuple[str, str]]:
        control = self.control
        if not control.text or (control.kind == "string" and control.widget == "select" and not self.node.in_list):
            yield "", _("Choose…") if self.node.needs_value else _("Not set")
        variants = self.node.shape.variants
        titles = {repr(variant.const): localized_text(variant.branch_parts, "title") for variant in variants}
        for text, option in control.options.items():
            yield text, titles.get(repr(option)) or _constant_label(option)

    @property
    def placeholder(self) -> str:
        control = self.control
        if control.widget != "secret":
            return "null" if self.node.shown is None else _EXAMPLES.get(control.format, "")
        if control.unset or self.node.shown == "":
            return "JSON" if control.takes_json else ""
        return _("%(mask)s is stored; type to replace it") % {"mask": control.mask or _("A secret")}

    @property
    def input_mode(self) -> str:
        """Which keyboard a phone shows. Its number pad has no minus sign, so that needs a minimum of 0 or more."""
        if self.control.widget == "number" and first_keyword(self.node.parts, "minimum", -1) >= 0:
            return "numeric" if self.control.kind == "integer" else "decimal"
        return {"uri": "url", "base-url": "url", "email": "email"}.get(self.control.format, "text")


def _branch_label(variant: Variant) -> str:
    if title := localized_text(variant.branch_parts, "title"):
        return title
    if variant.kind == "const":
        return _constant_label(variant.const)
    if variant.kind == "object" and variant.tags:
        return ", ".join(f"{name}: {_constant_label(tag)}" for name, tag in islice(variant.tags.items(), 2))
    names = [name for part in variant.branch_parts for name in part.get("required", ())]
    names += references.property_names(variant.branch_parts)
    if variant.kind == "object" and names:
        return _("Fields: %(names)s") % {"names": ", ".join(islice(dict.fromkeys(names), 3))}
    return str(_KIND_LABELS.get(variant.kind, "JSON"))


def _short_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else f"{text[:120]}…"


def _constant_label(value: Any) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    return value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)
