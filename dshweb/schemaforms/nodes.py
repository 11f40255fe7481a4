"""A config as a tree of form fields. The same tree draws the form and reads it back.

The draft lives in the browser alone. A node is named by where its value was when the form was drawn, so a list item
keeps its name, and so its secrets, wherever it is moved. What is posted under a node's name:

    f.NAME     its text                m.NAME     "null", "empty", "json", or "choose" to store what it inherits
    b.NAME     its branch              resetting  NAME, to inherit again
    i.NAME     its items, in order     removing   NAME, to take it out of the base too
    k.NAME     its key in a map        new.NAME   the name of a new pool, typed beside the list of pools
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
from dshweb.schemaforms.documents import MAX_DEPTH, MISSING, Config, ConfigPath, Schema, dict_or_empty, value_at
from dshweb.schemaforms.secret_fields import FieldMarks
from dshweb.schemaforms.shapes import Shape, Variant, localized_text

ADDED = "+"  # starts the segment of an item or a key that is not saved yet

# An object has declared "fields" and other key-value "pairs". A list has declared "positions" and other "items".
NodeRole = Literal["root", "field", "position", "item", "pair"]


def segment_of(step: str | int) -> str:
    """A key or an index, escaped to hold no dot. A node's name is the segments on the way to it, joined by dots."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"~{ord(match[0]):x}~", str(step)) or "~~"


def _key_of(segment: str) -> str:
    try:
        key = re.sub(r"~([0-9a-f]{0,6})~", lambda match: match[1] and chr(int(match[1], 16)), segment)
        return key.encode().decode()
    except ValueError:
        raise stale_form_error() from None


def stale_form_error() -> RequestError:
    return RequestError(_("The request does not fit this form. Reload the page and try again."))


@dataclass
class SchemaForm:
    shape: Shape
    marks: FieldMarks
    base: Config
    user: Config
    posted: Mapping[str, Sequence[str]] = field(default_factory=dict)
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the options for each `schema_role`
    writable: bool = True
    defaults_in_force: bool = True  # false for an imported plugin, where DSH's own files may override a default

    def __post_init__(self) -> None:
        self.resetting = frozenset(self.posted.get("resetting", ()))
        self.removing = frozenset(self.posted.get("removing", ()))

    @cached_property
    def root(self) -> "Node":
        return Node(self, None, "root", "", "", self.shape, self.marks, self.shape.defaults, self.base, self.user)

    def last(self, name: str) -> str | None:
        return next(reversed(self.posted.get(name, ())), None)

    def find(self, name: str) -> "Node":
        node = self.root
        for segment in name.split(".") if name else ():
            child = next((child for child in node.children if child.segment == segment), None)
            if child is None:
                raise stale_form_error()
            node = child
        return node


@dataclass(eq=False, repr=False)  # a repr would show secrets
class Node:
    """One place in the config, as the form shows it after the posted actions such as Reset.

    Its value is merged from three layers, of which the later wins: `default`, `base` and `user`. Any may be MISSING.
    """

    form: SchemaForm
    parent: "Node | None"
    role: NodeRole
    segment: str
    step: str | int
    shape: Shape
    marks: FieldMarks
    default: Any = MISSING
    base: Any = MISSING
    user: Any = MISSING

    def __post_init__(self) -> None:
        form, parent = self.form, self.parent
        self.name: str = f"{parent.name}.{self.segment}" if parent and parent.name else self.segment
        self.depth: int = parent.depth + 1 if parent else 0
        self.in_list: bool = isinstance(self.step, int) or bool(parent and parent.in_list)
        self.needs_value = self.segment.startswith(ADDED)  # it is new or on a new branch, so it cannot be left empty
        self.locked: bool = not form.writable or bool(parent and (parent.locked or self.marks.read_only))
        self.is_resetting = bool(parent) and not self.locked and self.name in form.resetting
        self.removable = bool(parent and not parent.locked and not self.in_list)  # even if it is read-only
        self.is_removing = self.removable and self.name in form.removing
        self.mode = form.last(f"m.{self.name}") if parent and not self.locked else None
        self.is_pending = self.is_resetting or self.is_removing or self.mode in ("null", "empty", "choose")
        self.removed: list[ConfigPath] = []  # the places, counted from here, that are to leave both layers
        self._apply_actions()

        # A choice among constants is one select. Any other choice of variants gets a "chooser" above the control.
        self.branches = [variant for variant in self.shape.variants if parent or variant.kind == "object"]
        self.is_select = all(variant.kind == "const" for variant in self.shape.variants)
        self.has_chooser = len(self.branches) > 1 and not self.is_select
        self.saved_variant = self._variant_of_value()
        self.branch: Variant | None = self._chosen_branch()
        if self.branch and (self.needs_value or self.branch is not self.saved_variant):
            self._switch_to(self.branch)
        self.variant = self.branch  # what is drawn: where the schema allows anything, the value's own type
        if self.branch and self.is_untyped and self.mode != "json":
            types = references.types_of(self.value)
            self.variant = Variant("number" if "number" in types else types.pop(), self.branch.parts)

    def _apply_actions(self) -> None:
        if self.is_removing or (self.is_resetting and self.marks.hides(self.base)):
            self.removed.append(())
            self.base = self.user = MISSING
        elif self.is_resetting:
            self.user = MISSING
        if self.mode == "choose":
            self.user = self.value
        elif self.mode == "null":
            self.needs_value = False
            self.user = None
        elif self.mode == "empty":
            self.user = _starting_value(self.shape.variants[0], MISSING, None)

    def _variant_of_value(self) -> Variant | None:
        value = self.shown if self.parent and self.has_chooser else self.value
        variants = self.shape.variants
        if value in (MISSING, None):
            return variants[0] if len(variants) == 1 or self.needs_value or self.is_select else None
        if self.parent is None:
            return self.shape.variant_of(value) or Variant("object", self.shape.parts)
        return self.shape.variant_of(value) or (variants[0] if self.is_select and not self.holds_collection else None)

    def _chosen_branch(self) -> Variant | None:
        posted = self.form.last(f"b.{self.name}") if self.has_chooser and not self.locked else None
        by_index = {str(index): branch for index, branch in enumerate(self.branches)} if posted else {}
        return by_index.get(posted or "", self.saved_variant)

    def _switch_to(self, branch: Variant) -> None:
        """Start afresh on this branch, without what the layers hold for the saved one."""
        self.is_pending = self.needs_value = True
        self.user = MISSING if self.is_select else _starting_value(branch, self.user, self.saved_variant)
        if branch.kind != "object":
            self.default = self.base = MISSING
        elif isinstance(self.base, dict):
            dropped = _dropped_fields(branch, self.saved_variant)
            self.removed += [(key,) for key in self.base if key in dropped]
            self.base = {key: value for key, value in self.base.items() if key not in dropped}

    @property
    def value(self) -> Any:
        """What the schema sees here, and so what decides the branch, the widget and the fields."""
        return merge_layers(self.default, self.base, self.user)

    @property
    def shown(self) -> Any:
        """What its control holds. A default that may not be in force is left out, so that typing it is a change."""
        return merge_layers(self._default_in_force, self.base, self.user)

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
        return bool(self.branch and self.branch.kind == "any") and self.value not in (MISSING, None)

    @property
    def holds_collection(self) -> bool:
        return isinstance(self.value, dict | list)

    @cached_property
    def parts(self) -> tuple[Schema, ...]:
        return self.variant.parts if self.variant and not self.is_select else self.shape.parts

    @cached_property
    def secret(self) -> bool:
        if self.parent is None:
            return False
        if self.parent.secret or self.marks.hides(self.value):
            return True
        return self.variant is not None and not self.holds_collection and self.marks.would_hide(self.variant)

    @cached_property
    def container(self) -> str:
        """Its kind if it is drawn as its children, or "". A secret object is not, since its keys are secret too."""
        kind = self.variant.kind if self.variant and self.depth < MAX_DEPTH else ""
        return kind if kind == "array" or (kind == "object" and not self.secret) else ""

    @cached_property
    def label(self) -> str:
        if self.role == "root":
            return _("Settings")
        if self.role == "pair":
            return str(self.step)
        title = localized_text(self.shape.parts, "title")
        if isinstance(self.step, str):
            return title or field_names.label_for(self.step)
        if self.role == "position" and title:
            return title
        return _("New item") if self.segment.startswith(ADDED) else _("Item %(n)d") % {"n": self.step + 1}

    @property
    def recurs(self) -> bool:
        """Whether it is an unset place inside an object of the same schema, which could be opened without end."""
        own = {id(part) for part in self.parts if "properties" in part}
        outer = (id(part) for ancestor in self.ancestors() for part in ancestor.parts)
        return self.user is MISSING and self.base is MISSING and not own.isdisjoint(outer)

    def ancestors(self) -> Iterator["Node"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def applies(self, name: str, value: Any) -> bool:
        """Whether one of its fields belongs in the form while it has this value."""
        assert self.variant
        value = dict_or_empty(value)
        conditions = self.variant.fields[name]
        return not conditions or name in value or any(condition.holds(value) for condition in conditions)

    @property
    def is_inapplicable(self) -> bool:
        """Whether it is a conditional field that the saved settings do not call for."""
        return bool(self.role == "field" and self.parent and not self.parent.applies(str(self.step), self.parent.value))

    @cached_property
    def named(self) -> list["Node"]:
        """The children that the schema declares: an object's fields, or a list's positions."""
        if not (self.container and self.variant):
            return []
        if self.container == "array":
            return [self._list_child("position", str(index), index) for index in range(self.variant.tuple_length)]
        return [self._object_child("field", segment_of(name), name) for name in self.variant.fields]

    @cached_property
    def loose(self) -> list["Node"]:
        """The children that can be added and removed: a list's items, or a map's pairs and unknown keys."""
        if not (self.container and self.variant):
            return []
        saved = self.saved_steps
        order = saved if self.locked else self.form.posted.get(f"i.{self.name}", saved)
        return [self._loose_child(segment, saved) for segment in dict.fromkeys(order) if segment]

    @cached_property
    def saved_steps(self) -> dict[str, Any]:
        """The index or the key of each loose child in the saved config, by segment."""
        assert self.variant
        if self.container == "array":
            items = self.shown
            return {str(n): n for n in range(self.variant.tuple_length, len(items) if isinstance(items, list) else 0)}
        return {segment_of(key): key for key in dict_or_empty(self.value) if key not in self.variant.fields}

    @property
    def children(self) -> list["Node"]:
        return self.named + self.loose

    def _loose_child(self, segment: str, saved: Mapping[str, Any]) -> "Node":
        assert self.variant
        if segment not in saved and not (segment.startswith(ADDED) and "." not in segment):
            raise stale_form_error()
        if self.container == "array":
            return self._list_child("item", segment, saved.get(segment, self.variant.tuple_length))
        return self._object_child("pair", segment, saved[segment] if segment in saved else _key_of(segment[1:]))

    def _list_child(self, role: NodeRole, segment: str, index: int) -> "Node":
        assert self.variant
        item = MISSING if segment.startswith(ADDED) else value_at(self.shown, (index,))
        return Node(
            self.form, self, role, segment, index, self.variant.child(index), self.marks.child(index), user=item
        )

    def _object_child(self, role: NodeRole, segment: str, key: str) -> "Node":
        assert self.variant
        shape = self.variant.child(key)
        outer = {} if segment.startswith(ADDED) else {"default": self.default, "base": self.base, "user": self.user}
        layers = {}
        for name, layer in outer.items():
            if isinstance(layer, dict):
                layers[name] = layer.get(key, MISSING)
            elif layer is not MISSING:  # a value that is not an object hides the layers under it
                layers.clear()
        if role == "field" and layers.get("default", MISSING) is MISSING:
            layers["default"] = shape.default
        return Node(self.form, self, role, segment, key, shape, self.marks.child(key), **layers)


def merge_layers(default: Any, base: Any, user: Any) -> Any:
    if default is base is MISSING:
        return user
    return merge(*({"": layer} for layer in (default, base, user) if layer is not MISSING)).get("", MISSING)


def _dropped_fields(branch: Variant, old_branch: Variant | None) -> set[str]:
    return set(old_branch.fields) - set(branch.fields) if old_branch else set()


def _starting_value(branch: Variant, old_value: Any, old_branch: Variant | None) -> Any:
    """What a branch starts with. An object keeps its keys, except those that only the old branch declares."""
    if branch.kind == "object":
        dropped = _dropped_fields(branch, old_branch)
        return {key: value for key, value in dict_or_empty(old_value).items() if key not in dropped} | branch.tags
    return {"string": "", "array": [], "boolean": False, "const": branch.const}.get(branch.kind, MISSING)
