"""An entry's form, and what a post of it means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from django.http import QueryDict
from django.utils.translation import gettext as _

from dshweb.core.errors import ConflictError, InvalidInputError
from dshweb.core.forms import number
from dshweb.core.views.access import PageRequest
from dshweb.entries import diffs, drafts, history, pins, snapshots, store
from dshweb.entries.snapshots import Snapshot, get_snapshot
from dshweb.schemaforms.documents import ConfigOp, ConfigPath
from dshweb.schemaforms.nodes import SchemaForm
from dshweb.schemaforms.submissions import Submission
from dshweb.team.models import Member


@dataclass(frozen=True)
class FieldProblem:
    name: str  # of the node that it belongs beside
    label: str
    message: str


class InvalidFormError(InvalidInputError):
    def __init__(self, problems: list[FieldProblem]) -> None:
        super().__init__(" ".join(f"{one.label}: {one.message}".removeprefix(": ") for one in problems[:10]))
        self.problems = problems


@dataclass(frozen=True)
class PostedEntryForm:
    """A posted form, read against the revision that it was drawn from.

    A form that was edited while it was being saved is not drawn again. From then on it also posts `sent`, what it held
    at that save, so that only the later edits count as changes.
    """

    saved: Snapshot
    shown: Snapshot
    form: SchemaForm
    sent: SchemaForm | None = None

    @classmethod
    def read(cls, request: PageRequest, row_id: str) -> "PostedEntryForm":
        saved, data = get_snapshot(row_id), request.POST
        if data.get("schema", saved.plugin.version) != saved.plugin.version:
            problem = _("This plugin has a new schema since the form was opened. Copy what you need, then reload.")
            raise ConflictError(problem)
        shown = history.at_revision(saved, number(data, "shown"))
        sent = dict(QueryDict(data.get("sent")).lists())
        if switch := saved.plugin.switch:  # the button that switches the entry redraws this one field
            shown = history.with_switch_of(shown, history.at_revision(saved, number(data, "revision")))
            sent = {name: said for name, said in sent.items() if name.partition(".")[2] != switch}
        form = form_of(replace(shown, shared=saved.shared), request.user, data)
        return cls(saved, shown, form, replace(form, posted=sent) if sent else None)

    @cached_property
    def reading(self) -> Submission:
        return Submission(self.form)

    @cached_property
    def unedited(self) -> Snapshot:
        """What the form stood for before its unsaved edits."""
        return drafts.apply_ops(self.shown, Submission(self.sent).ops) if self.sent else self.shown

    @cached_property
    def edits(self) -> list[ConfigOp]:
        ops = self.reading.ops
        return drafts.ops_between(self.unedited, drafts.apply_ops(self.shown, ops)) if self.sent else ops

    def draft(self) -> Snapshot:
        """Exactly what is on the screen."""
        try:
            made = drafts.make_draft(self.shown, self.reading.ops)
        except InvalidInputError as refusal:
            raise self.faulty(refusal) from None
        if self.reading.unreadable:
            raise InvalidFormError(self.problems({}))
        return made

    def faulty(self, refusal: InvalidInputError) -> InvalidFormError:
        if isinstance(refusal, InvalidFormError):
            return refusal
        if isinstance(refusal, drafts.InvalidConfigError):
            return InvalidFormError(self.problems(refusal.problems))
        return InvalidFormError(
            self.problems({tuple(filter(None, name.split("."))): text for name, text in refusal.fields.items()})
        )

    def problems(self, found: Mapping[ConfigPath, str]) -> list[FieldProblem]:
        """Text that could not be read says more than what is wrong with the value that stood in for it."""
        listed = {}
        for name, message in self.reading.unreadable.items():
            node = self.form.find(name)
            label = " › ".join(one.label for one in reversed([node, *node.ancestors()]) if one.parent)
            listed[name] = FieldProblem(name, label, message)
        for path, message in found.items():
            name = self.reading.name_of(path)
            if not name or not any(other.startswith(f"{name}.") for other in self.reading.unreadable):
                listed.setdefault(name, FieldProblem(name, diffs.label(self.shown, path), message))
        return list(listed.values())


def form_of(entry: Snapshot, viewer: Member, data: QueryDict | None = None) -> SchemaForm:
    posted, plugin = dict(data.lists()) if data else {}, entry.plugin
    writable = store.may_write(viewer, entry)
    layers = entry.base, entry.user
    return SchemaForm(plugin.shape, plugin.marks, *layers, posted, _choices(entry), writable, plugin.defaults_in_force)


def _choices(entry: Snapshot) -> dict[str, list[str]]:
    """What a built-in plugin's field can name, by its role in the schema."""
    if vendor := entry.plugin.vendor:
        return {"credential-ref": sorted(p.name for p in entry.context.pools.values() if p.vendor is vendor)}
    if entry.plugin.version:
        return {}
    entries = snapshots.list_entries(built_in_only=True)
    return {f"{operation}-entry": list(pins.entries_offering(entries, operation)) for operation in pins.PIN_FIELDS}
