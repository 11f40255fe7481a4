"""A posted form as operations. Only what was edited or chosen becomes one, so showing a default never stores it."""

from copy import deepcopy
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import documents
from dshweb.schemaforms.controls import UNCHANGED, Control, exposure_message
from dshweb.schemaforms.documents import MISSING, ConfigPath, dict_or_empty, differences, json_equal, value_at
from dshweb.schemaforms.nodes import Node, SchemaForm, merge_layers, segment_of


class Submission:
    def __init__(self, form: SchemaForm) -> None:
        self.form = form
        self.unreadable: dict[str, str] = {}  # what is wrong with each text that could not be read, by node name
        self.field_applies: dict[str, bool] = {}  # whether each conditional field now belongs in the form
        self._nodes: dict[ConfigPath, Node] = {}
        self._removed: list[ConfigPath] = []
        self._touched = {""}  # the names of the nodes that were posted, and of their ancestors
        for name in [*(posted.partition(".")[2] for posted in form.posted), *form.resetting, *form.removing]:
            segments = name.split(".", documents.MAX_DEPTH)
            self._touched.update(".".join(segments[:length]) for length in range(1, len(segments) + 1))

        new_user = self._read(form.root, ())
        self.ops = documents.build_ops(self._removed, form.user, new_user)

    def name_of(self, path: ConfigPath) -> str:
        """The name of the node at a place in the new config. Below the last node that was read, nothing has moved."""
        known = next(place for place in reversed(documents.prefixes(path)) if place in self._nodes)
        return ".".join(filter(None, [self._nodes[known].name, *map(segment_of, path[len(known) :])]))

    def _read(self, node: Node, path: ConfigPath) -> Any:
        """The node's new value in the user layer, or MISSING."""
        self._nodes[path] = node
        self._removed += [(*path, *place) for place in node.removed]
        if node.locked or not (node.name in self._touched or node.needs_value):
            return node.user
        try:
            read = {"object": self._read_object, "array": self._read_list}.get(node.container, self._read_leaf)
            return read(node, path)
        except InvalidInputError as refusal:
            self.unreadable[node.name] = refusal.message
            return None if node.user is MISSING and isinstance(node.step, int) else node.user

    def _read_leaf(self, node: Node, path: ConfigPath) -> Any:
        control = Control(node)
        typed = control.read() if control.widget else UNCHANGED
        value = node.user if typed is UNCHANGED else typed
        empty = value is MISSING or (value == "" and control.widget != "text")
        if empty and (node.needs_value or (node.role == "item" and typed is not UNCHANGED)):
            raise InvalidInputError(_("Fill this in."))
        if isinstance(typed, dict) and isinstance(node.base, dict):
            return self._user_part(node, path, typed)
        return value

    def _user_part(self, node: Node, path: ConfigPath, typed: dict[str, Any]) -> Any:
        """A JSON editor shows the base's keys too. Those left alone stay in the base, and those deleted leave it."""
        own = deepcopy(dict_or_empty(node.user))
        for place, _was, now in differences(merge_layers(MISSING, node.base, own), typed):
            if now is MISSING and value_at(node.base, place) is not MISSING:
                self._removed.append((*path, *place))
            documents.apply_op(own, documents.op_to_write(place, now), {})
        return own if own or node.user is not MISSING else MISSING

    def _read_object(self, node: Node, path: ConfigPath) -> Any:
        old, base = dict_or_empty(node.user), dict_or_empty(node.base)
        new = self._read_fields(node, path)
        new = {key: new[key] for key in [*old, *new] if key in new}  # saved keys keep their order
        still_listed = {child.segment for child in node.loose}
        for segment, key in node.saved_steps.items():
            if key in base and segment not in still_listed:
                self._removed.append((*path, key))
        if node.variant and node.variant.conditions:
            base = {key: item for key, item in base.items() if (*path, key) not in self._removed}
            value = merge_layers(node.default, base, new)
            self.field_applies |= {child.name: node.applies(str(child.step), value) for child in node.named}
        if new or node.needs_value:
            return new
        if not old:
            return node.user
        is_optional = node.role == "field" and not node.required and not node.has_chooser
        return MISSING if is_optional else {}  # its last key has just been removed

    def _read_fields(self, node: Node, path: ConfigPath) -> dict[str | int, Any]:
        values = {}
        taken = {child.step for child in node.named}
        for child in node.children:
            key = self._read_key(child, taken) if child.role == "pair" else child.step
            value = self._read(child, (*path, key))
            self._refuse_exposure(child, key, value)
            if value is not MISSING:
                values[key] = value
        return values

    def _read_key(self, node: Node, taken: set[str | int]) -> str | int:
        typed = self.form.last(f"k.{node.name}")
        shown = str(node.step).replace("\r", "").replace("\n", "").replace("\0", "\ufffd")
        key = node.step if typed is None or typed == shown or node.base is not MISSING else typed.strip()
        if key in taken or (key == "" and node.step != ""):
            self.unreadable[node.name] = _("This name is already used here.") if key else _("Give it a name.")
            key = node.step
        taken.add(key)
        return key

    def _read_list(self, node: Node, path: ConfigPath) -> Any:
        items = []
        for index, child in enumerate(node.children):
            items.append(self._read(child, (*path, index)))
            if not node.secret:
                self._refuse_exposure(child, index, items[-1])
        while items and items[-1] is MISSING:
            items.pop()
        for child, item in zip(node.children, items, strict=False):
            if item is MISSING:
                self.unreadable.setdefault(child.name, _("Fill this in."))
        items = [None if item is MISSING else item for item in items]
        return node.user if json_equal(items, node.shown if isinstance(node.shown, list) else []) else items

    def _refuse_exposure(self, child: Node, step: str | int, value: Any) -> None:
        """Renaming `API_TOKEN` to `note` must not become a way of reading it."""
        if step != child.step and child.parent and child.marks.exposes(value, child.parent.marks.child(step)):
            self.unreadable[child.name] = exposure_message()
