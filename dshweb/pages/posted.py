"""An entry's form, and what a post of it means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from django.http import QueryDict
from django.utils.translation import gettext as _

from dshweb.entries import changes, drafts, history, routing, snapshots, store
from dshweb.entries.snapshots import Snapshot, get_snapshot
from dshweb.errors import Conflict, Invalid
from dshweb.pages.access import Request
from dshweb.pages.reading import number
from dshweb.schema.documents import Op, Path
from dshweb.schema.nodes import Form
from dshweb.schema.reading import Reading
from dshweb.team.models import Member


@dataclass(frozen=True)
class Problem:
    name: str  # of the node that it belongs beside
    label: str
    message: str


class Faulty(Invalid):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(" ".join(f"{one.label}: {one.message}".removeprefix(": ") for one in problems[:10]))
        self.problems = problems


@dataclass(frozen=True)
class Posted:
    """A posted form, read against the revision that it was drawn from.

    A form that was edited while it was being saved is not drawn again. From then on it also posts `sent`, what it held
    at that save, so that only the later edits count as changes.
    """

    saved: Snapshot
    shown: Snapshot
    form: Form
    sent: Form | None = None

    @classmethod
    def read(cls, request: Request, row_id: str) -> "Posted":
        saved, data = get_snapshot(row_id), request.POST
        if data.get("schema", saved.plugin.version) != saved.plugin.version:
            problem = _("This plugin has a new schema since the form was opened. Copy what you need, then reload.")
            raise Conflict(problem)
        shown = history.at_revision(saved, number(data, "shown"))
        sent = dict(QueryDict(data.get("sent")).lists())
        if switch := saved.plugin.switch:  # the button that switches the entry redraws this one field
            shown = history.with_switch_of(shown, history.at_revision(saved, number(data, "revision")))
            sent = {name: said for name, said in sent.items() if name.partition(".")[2] != switch}
        form = form_of(replace(shown, shared=saved.shared), request.user, data)
        return cls(saved, shown, form, replace(form, posted=sent) if sent else None)

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.form)

    @cached_property
    def unedited(self) -> Snapshot:
        """What the form stood for before its unsaved edits."""
        return drafts.applied(self.shown, Reading(self.sent).ops) if self.sent else self.shown

    @cached_property
    def edits(self) -> list[Op]:
        ops = self.reading.ops
        return drafts.between(self.unedited, drafts.applied(self.shown, ops)) if self.sent else ops

    def draft(self) -> Snapshot:
        """Exactly what is on the screen."""
        try:
            made = drafts.draft(self.shown, self.reading.ops)
        except Invalid as refusal:
            raise self.faulty(refusal) from None
        if self.reading.unreadable:
            raise Faulty(self.problems({}))
        return made

    def faulty(self, refusal: Invalid) -> Faulty:
        if isinstance(refusal, Faulty):
            return refusal
        if isinstance(refusal, drafts.Unfit):
            return Faulty(self.problems(refusal.problems))
        return Faulty(
            self.problems({tuple(filter(None, name.split("."))): text for name, text in refusal.fields.items()})
        )

    def problems(self, found: Mapping[Path, str]) -> list[Problem]:
        """Text that could not be read says more than what is wrong with the value that stood in for it."""
        listed = {}
        for name, message in self.reading.unreadable.items():
            node = self.form.find(name)
            label = " › ".join(one.label for one in reversed([node, *node.ancestors()]) if one.parent)
            listed[name] = Problem(name, label, message)
        for path, message in found.items():
            name = self.reading.name_of(path)
            if not name or not any(other.startswith(f"{name}.") for other in self.reading.unreadable):
                listed.setdefault(name, Problem(name, changes.label(self.shown, path), message))
        return list(listed.values())


def form_of(entry: Snapshot, viewer: Member, data: QueryDict | None = None) -> Form:
    posted, plugin = dict(data.lists()) if data else {}, entry.plugin
    writable = store.may_write(viewer, entry)
    layers = entry.base, entry.user
    return Form(plugin.shape, plugin.marks, *layers, posted, _choices(entry), writable, plugin.defaults_in_force)


def _choices(entry: Snapshot) -> dict[str, list[str]]:
    """What a built-in plugin's field can name, by its role in the schema."""
    if vendor := entry.plugin.vendor:
        return {"credential-ref": sorted(p.name for p in entry.surroundings.pools.values() if p.vendor is vendor)}
    if entry.plugin.version:
        return {}
    entries = snapshots.every(built_in_only=True)
    return {f"{operation}-entry": list(routing.candidates(entries, operation)) for operation in routing.PINS}
