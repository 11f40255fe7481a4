"""A config as a tree of form fields. The same tree draws the form and reads it back.

The draft lives in the browser alone. A node is named by where its value was when the form was drawn, so a list item
keeps its name, and so its secrets, wherever it is moved. What is posted under a node's name:

    f.NAME     its text                m.NAME     "null", "empty", "json", or "choose" to store what it inherits
    b.NAME     its branch              resetting  NAME, to inherit again
    i.NAME     its items, in order     removing   NAME, to take it out of the base too
    k.NAME     its key in a map
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from django.utils.translation import gettext as _

from dshweb.core.errors import RequestError
from dshweb.core.merging import merge
from dshweb.schemaforms import field_names, references
from dshweb.schemaforms.documents import MAX_DEPTH, MISSING, Config, ConfigPath, Schema, value_at
from dshweb.schemaforms.secret_fields import FieldMarks, would_hide
from dshweb.schemaforms.shapes import Shape, Variant, localized_text

ADDED = "+"  # starts the token of an item or a key that is not saved yet

NodeRole = Literal["root", "field", "position", "item", "entry"]


def token_of(step: str | int) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: f"~{ord(found[0]):x}~", str(step)) or "~~"


def _key_of(token: str) -> str:
    try:
        key = re.sub(r"~([0-9a-f]{0,6})~", lambda found: found[1] and chr(int(found[1], 16)), token)
        return key.encode().decode()
    except ValueError:
        raise out_of_date() from None


def out_of_date() -> RequestError:
    return RequestError(_("The request does not fit this form. Reload the page and try again."))


@dataclass
class SchemaForm:
    shape: Shape
    marks: FieldMarks
    base: Config
    user: Config
    posted: Mapping[str, Sequence[str]] = field(default_factory=dict)
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)  # what a field can name, by its role
    writable: bool = True
    defaults_in_force: bool = True  # not so for an imported plugin: where dshweb sets nothing, DSH's own files decide

    @cached_property
    def root(self) -> "Node":
        return Node(self, None, "root", "", "", self.shape, self.marks, (self.shape.defaults, self.base, self.user))

    @cached_property
    def resetting(self) -> frozenset[str]:
        return frozenset(self.posted.get("resetting", ()))

    @cached_property
    def removing(self) -> frozenset[str]:
        return frozenset(self.posted.get("removing", ()))

    def last(self, name: str) -> str | None:
        return next(reversed(self.posted.get(name, ())), None)

    def find(self, name: str) -> "Node":
        node = self.root
        for token in name.split(".") if name else ():
            child = next((child for child in node.children if child.token == token), None)
            if child is None:
                raise out_of_date()
            node = child
        return node


class Node:
    def __init__(
        self,
        form: SchemaForm,
        parent: "Node | None",
        role: NodeRole,
        token: str,
        step: str | int,
        shape: Shape,
        marks: FieldMarks,
        layers: tuple[Any, Any, Any],
    ) -> None:
        self.form, self.parent, self.role, self.token, self.step = form, parent, role, token, step
        self.shape, self.marks = shape, marks
        self.name: str = f"{parent.name}.{token}" if parent and parent.name else token
        self.depth: int = parent.depth + 1 if parent else 0
        self.in_list: bool = isinstance(step, int) or bool(parent and parent.in_list)
        self.default, self.base, self.user = layers
        self.blank = token.startswith(ADDED)  # it needs a value, and has none to fall back on
        self.locked: bool = not form.writable or bool(parent and (parent.locked or marks.read_only))
        self.is_resetting = bool(parent) and not self.locked and self.name in form.resetting
        self.removable = bool(parent and not parent.locked and not self.in_list)  # even if it is read-only
        self.is_removing = self.removable and self.name in form.removing
        self.mode = form.last(f"m.{self.name}") if parent and not self.locked else None
        self.pending = self.is_resetting or self.is_removing or self.mode in ("null", "empty", "choose")
        self.removed: list[ConfigPath] = []  # the places, counted from here, that are to leave both layers
        self._take_actions()
        self.natural = self._natural_variant()
        self.branch: Variant | None = self._chosen_variant()
        self.variant = self.branch
        if self.branch and self.is_untyped and self.mode != "json":
            self.variant = Variant(min(references.types_of(self.value), key=len), self.branch.parts)

    def _take_actions(self) -> None:
        if self.is_removing or (self.is_resetting and self.marks.hides(self.base)):
            self.removed.append(())
            self.base = self.user = MISSING
        elif self.is_resetting:
            self.user = MISSING
        if self.mode == "choose":
            self.user = self.value
        elif self.mode == "null":
            self.blank, self.user = False, None
        elif self.mode == "empty":
            self.user = _seed(self.shape.variants[0], MISSING, None)

    def _natural_variant(self) -> Variant | None:
        """The branch that the value is on."""
        value, variants = self.shown if self.parent and self.has_chooser else self.value, self.shape.variants
        if value is MISSING or value is None:
            return variants[0] if len(variants) == 1 or self.blank or self.is_select else None
        if self.parent is None:
            return self.shape.variant_of(value) or Variant("object", self.shape.parts)
        return self.shape.variant_of(value) or (variants[0] if self.is_select and not self.holds_more else None)

    def _chosen_variant(self) -> Variant | None:
        chosen = None if self.locked or not self.has_chooser else self.form.last(f"b.{self.name}")
        by_index = {str(index): variant for index, variant in enumerate(self.offered)} if chosen else {}
        variant = by_index.get(chosen or "", self.natural)
        if variant and (self.blank or variant is not self.natural):
            self.pending = self.blank = True
            self.user = MISSING if self.is_select else _seed(variant, self.user, self.natural)
            if variant.kind != "object":
                self.default = self.base = MISSING
            elif isinstance(self.base, dict):
                left = _left_behind(variant, self.natural)
                self.removed += [(key,) for key in self.base if key in left]
                self.base = {key: value for key, value in self.base.items() if key not in left}
        return variant

    @property
    def value(self) -> Any:
        """What the schema sees here, and so what decides the branch, the widget and the fields."""
        return layered(self.default, self.base, self.user)

    @property
    def shown(self) -> Any:
        """What its control holds. A default that may not be in force is left out, so that typing it is a change."""
        return layered(self._default_in_force, self.base, self.user)

    @property
    def _default_in_force(self) -> Any:
        return self.default if self.form.defaults_in_force else MISSING

    @property
    def layer(self) -> str:
        """Where the value that is shown comes from."""
        layers = {"user": self.user, "base": self.base, "default": self._default_in_force}
        return next((name for name, value in layers.items() if value is not MISSING), "")

    @property
    def required(self) -> bool:
        return bool(self.parent and self.parent.variant and self.step in self.parent.variant.required)

    @property
    def is_untyped(self) -> bool:
        """Whether the schema allows anything here, so that the value itself says which widget it needs."""
        return bool(self.branch and self.branch.kind == "any") and self.value is not MISSING and self.value is not None

    @property
    def holds_more(self) -> bool:
        return isinstance(self.value, dict | list)

    @property
    def is_select(self) -> bool:
        return all(variant.kind == "const" for variant in self.shape.variants)

    @property
    def has_chooser(self) -> bool:
        return len(self.offered) > 1 and not self.is_select

    @cached_property
    def offered(self) -> list[Variant]:
        """A config as a whole is always an object."""
        return [variant for variant in self.shape.variants if self.parent or variant.kind == "object"]

    @cached_property
    def parts(self) -> tuple[Schema, ...]:
        return self.variant.parts if self.variant and not self.is_select else self.shape.parts

    @cached_property
    def secret(self) -> bool:
        if self.parent is None:
            return False
        if self.parent.secret or self.marks.hides(self.value):
            return True
        return self.variant is not None and not self.holds_more and would_hide(self.marks, self.variant)

    @cached_property
    def container(self) -> str:
        """Its kind, if it is drawn as its children. The keys of a secret object are secret too."""
        kind = self.variant.kind if self.variant and self.depth < MAX_DEPTH else ""
        return kind if kind == "array" or (kind == "object" and not self.secret) else ""

    @cached_property
    def label(self) -> str:
        if self.role == "entry":
            return str(self.step)
        title = localized_text(self.shape.parts, "title")
        if self.parent is None:
            return _("Settings")
        if isinstance(self.step, str):
            return title or field_names.readable(self.step)
        if self.role == "position" and title:
            return title
        return _("New item") if self.token.startswith(ADDED) else _("Item %(n)d") % {"n": self.step + 1}

    @property
    def recurs(self) -> bool:
        """Whether it is an empty place inside one of its own kind, which could be opened without end."""
        mine = {id(part) for part in self.parts if "properties" in part}
        return self.user is self.base is MISSING and any(id(p) in mine for one in self.ancestors() for p in one.parts)

    def ancestors(self) -> Iterator["Node"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def applies(self, name: str, value: Any) -> bool:
        """Whether one of its fields belongs in the form while it has this value."""
        assert self.variant
        value = value if isinstance(value, dict) else {}
        conditions = self.variant.fields[name]
        return not conditions or name in value or any(condition.holds(value) for condition in conditions)

    @property
    def is_inapplicable(self) -> bool:
        """Whether it is a conditional field that the saved settings do not call for."""
        return bool(self.role == "field" and self.parent and not self.parent.applies(str(self.step), self.parent.value))

    @cached_property
    def named(self) -> list["Node"]:
        """The children that the schema gives a place of their own."""
        if not (self.container and self.variant):
            return []
        if self.container == "array":
            return [self._item("position", str(index), index) for index in range(self.variant.fixed)]
        return [self._field("field", token_of(name), name) for name in self.variant.fields]

    @cached_property
    def loose(self) -> list["Node"]:
        """The children that can be added and removed: a list's items, or a map's entries and unknown keys."""
        if not (self.container and self.variant):
            return []
        saved = self.saved_steps
        order = saved if self.locked else self.form.posted.get(f"i.{self.name}", saved)
        return [self._loose(token, saved) for token in dict.fromkeys(order) if token]

    @cached_property
    def saved_steps(self) -> dict[str, Any]:
        """The index or the key of each loose child that it had when it was drawn, by token."""
        assert self.variant
        if self.container == "array":
            items = self.shown
            return {str(n): n for n in range(self.variant.fixed, len(items) if isinstance(items, list) else 0)}
        value = self.value
        return {token_of(k): k for k in (value if isinstance(value, dict) else ()) if k not in self.variant.fields}

    @property
    def children(self) -> list["Node"]:
        return self.named + self.loose

    def _loose(self, token: str, saved: Mapping[str, Any]) -> "Node":
        assert self.variant
        if token not in saved and not (token.startswith(ADDED) and "." not in token):
            raise out_of_date()
        if self.container == "array":
            return self._item("item", token, saved.get(token, self.variant.fixed))
        return self._field("entry", token, saved[token] if token in saved else _key_of(token[1:]))

    def _item(self, role: NodeRole, token: str, index: int) -> "Node":
        assert self.variant
        item = MISSING if token.startswith(ADDED) else value_at(self.shown, (index,))
        shape = self.variant.child(index)
        return Node(self.form, self, role, token, index, shape, self.marks.child(index), (MISSING, MISSING, item))

    def _field(self, role: NodeRole, token: str, key: str) -> "Node":
        assert self.variant
        shape, layers = self.variant.child(key), [MISSING, MISSING, MISSING]
        for index, layer in enumerate(() if token.startswith(ADDED) else (self.default, self.base, self.user)):
            if isinstance(layer, dict):
                layers[index] = layer.get(key, MISSING)
            elif layer is not MISSING:  # it hides whatever lies under it
                layers = [MISSING, MISSING, MISSING]
        default = shape.default if layers[0] is MISSING and role == "field" else layers[0]
        return Node(self.form, self, role, token, key, shape, self.marks.child(key), (default, layers[1], layers[2]))


def layered(default: Any, base: Any, user: Any) -> Any:
    if default is base is MISSING:
        return user
    return merge(*({"": layer} for layer in (default, base, user) if layer is not MISSING)).get("", MISSING)


def _left_behind(variant: Variant, was: Variant | None) -> set[str]:
    return set(was.fields) - set(variant.fields) if was else set()


def _seed(variant: Variant, old: Any, was: Variant | None) -> Any:
    """What a branch starts with. An object keeps the keys that do not belong to the old branch alone."""
    if variant.kind == "object":
        left = _left_behind(variant, was)
        return {k: v for k, v in (old if isinstance(old, dict) else {}).items() if k not in left} | variant.tags
    return {"string": "", "array": [], "boolean": False, "const": variant.const}.get(variant.kind, MISSING)
