"""A posted form as operations. Only what was edited or chosen becomes one, so showing a default never stores it."""

from copy import deepcopy
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import documents
from dshweb.schemaforms.controls import UNCHANGED, Control, would_be_shown
from dshweb.schemaforms.documents import MISSING, ConfigOp, ConfigPath, differences, json_equal, value_at
from dshweb.schemaforms.nodes import Node, SchemaForm, layered, token_of


class Submission:
    def __init__(self, form: SchemaForm) -> None:
        self.form = form
        self.unreadable: dict[str, str] = {}  # by node name
        self.applying: dict[str, bool] = {}  # whether each conditional field now belongs in the form
        self._nodes: dict[ConfigPath, Node] = {}
        self._removed: list[ConfigPath] = []
        self._touched = {""}
        for name in [*(posted.partition(".")[2] for posted in form.posted), *form.resetting, *form.removing]:
            tokens = name.split(".", documents.MAX_DEPTH)
            self._touched.update(".".join(tokens[:length]) for length in range(1, len(tokens) + 1))

        after = self._read(form.root, ())
        self.ops = documents.operations(self._removed, form.user, after)

    def name_of(self, path: ConfigPath) -> str:
        """The node at a place in the new config. Inside a section that was never opened, nothing has moved."""
        known = next(path[:length] for length in range(len(path), -1, -1) if path[:length] in self._nodes)
        return ".".join(filter(None, [self._nodes[known].name, *map(token_of, path[len(known) :])]))

    def _read(self, node: Node, path: ConfigPath) -> Any:
        """The node's new value in the user layer, or MISSING."""
        self._nodes[path] = node
        self._removed += [(*path, *place) for place in node.removed]
        if node.locked or not (node.name in self._touched or node.blank):
            return node.user
        try:
            read = {"object": self._object, "array": self._list}.get(node.container, self._leaf)
            return read(node, path)
        except InvalidInputError as refusal:
            self.unreadable[node.name] = refusal.message
            return None if node.user is MISSING and isinstance(node.step, int) else node.user

    def _leaf(self, node: Node, path: ConfigPath) -> Any:
        control = Control(node)
        typed = control.read() if control.widget else UNCHANGED
        value = node.user if typed is UNCHANGED else typed
        empty = value is MISSING or (value == "" and control.widget != "text")
        if empty and (node.blank or (node.role == "item" and typed is not UNCHANGED)):
            raise InvalidInputError(_("Fill this in."))
        if isinstance(typed, dict) and isinstance(node.base, dict):
            return self._own_changes(node, path, typed)
        return value

    def _own_changes(self, node: Node, path: ConfigPath, typed: dict[str, Any]) -> Any:
        """A JSON editor shows the base's keys too. Those left alone stay in the base, and those deleted leave it."""
        own = deepcopy(node.user) if isinstance(node.user, dict) else {}
        for place, _was, now in differences(layered(MISSING, node.base, own), typed):
            if now is MISSING and value_at(node.base, place) is not MISSING:
                self._removed.append((*path, *place))
            documents.apply(own, ConfigOp("unset", place) if now is MISSING else ConfigOp("set", place, now), {})
        return own if own or node.user is not MISSING else MISSING

    def _object(self, node: Node, path: ConfigPath) -> Any:
        own = node.user if isinstance(node.user, dict) else {}
        made, taken = {}, {child.step for child in node.named}
        for child in node.children:
            key = self._key(child, taken) if child.role == "entry" else child.step
            value = self._read(child, (*path, key))
            self._keep_hidden(child, key, value)
            if value is not MISSING:
                made[key] = value
        made = {key: made[key] for key in [*own, *made] if key in made}
        base = node.base if isinstance(node.base, dict) else {}
        listed = {child.token for child in node.loose}
        self._removed += [(*path, k) for token, k in node.saved_steps.items() if k in base and token not in listed]
        if node.variant and node.variant.conditions:
            value = layered(node.default, {k: v for k, v in base.items() if (*path, k) not in self._removed}, made)
            self.applying |= {child.name: node.applies(str(child.step), value) for child in node.named}
        if made or node.blank or (not own and isinstance(node.user, dict)):
            return made
        if not own:
            return node.user
        optional = node.role == "field" and not node.required and not node.has_chooser
        return MISSING if optional else made

    def _key(self, entry: Node, taken: set[str | int]) -> str | int:
        typed = self.form.last(f"k.{entry.name}")
        shown = str(entry.step).replace("\r", "").replace("\n", "").replace("\0", "\ufffd")
        key = entry.step if typed is None or typed == shown or entry.base is not MISSING else typed.strip()
        if key in taken or (key == "" != entry.step):
            self.unreadable[entry.name] = _("This name is already used here.") if key else _("Give it a name.")
            key = entry.step
        taken.add(key)
        return key

    def _list(self, node: Node, path: ConfigPath) -> Any:
        items = []
        for index, child in enumerate(node.children):
            items.append(self._read(child, (*path, index)))
            if not node.secret:
                self._keep_hidden(child, index, items[-1])
        while items and items[-1] is MISSING:
            items.pop()
        for child, item in zip(node.children, items, strict=False):
            if item is MISSING:
                self.unreadable.setdefault(child.name, _("Fill this in."))
        items = [None if item is MISSING else item for item in items]
        return node.user if json_equal(items, node.shown if isinstance(node.shown, list) else []) else items

    def _keep_hidden(self, child: Node, step: str | int, value: Any) -> None:
        """Renaming `API_TOKEN` to `note` must not become a way of reading it."""
        if step != child.step and child.parent and child.marks.exposes(value, child.parent.marks.child(step)):
            self.unreadable[child.name] = would_be_shown()
