"""What a post of an entry's form means: its edits, its problems, and how it compares with what others saved."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from django.http import QueryDict
from django.utils.translation import gettext as _

from dshweb.core.errors import ConflictError, InvalidInputError
from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.entries import config_ops, conflicts, diffs, drafts, history, loading, pins, store
from dshweb.entries.forms import EditorForm, values_with_prefix
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms.documents import ConfigOp, ConfigPath, InvalidConfigError
from dshweb.schemaforms.nodes import SchemaForm
from dshweb.schemaforms.submissions import Submission
from dshweb.team.models import Member


@dataclass(frozen=True)
class FieldProblem:
    name: str  # the name of the form's node that the message belongs beside
    label: str
    message: str


class PostedEntryForm:
    """A posted form. `saved` is the entry as it is now, and `drawn` as it was when the inputs were drawn.

    A form that was edited while it was being saved is not drawn again. From then on it also posts `sent`, what it held
    at that save, so that only the later edits count as changes.
    """

    def __init__(self, request: PageRequest, row_id: str) -> None:
        self.saved = saved = loading.get_snapshot(row_id)
        editor = valid(EditorForm(request.POST))
        fields = editor.cleaned_data
        if "schema" in editor.data and fields["schema"] != saved.plugin.version:
            problem = _("This plugin has a new schema since the form was opened. Copy what you need, then reload.")
            raise ConflictError(problem)
        self.known_revision: int = fields["revision"]  # the save is refused if this is not the latest
        self.onto_revision: int | None = fields["onto"]  # replaces it, once the member has agreed to merge
        self.conflict_revision: int | None = fields["compared"]  # the other side of the conflict on the screen
        self.chosen_sides = values_with_prefix(editor, "keep.")
        self.drawn = history.at_revision(saved, fields["shown"])
        sent = dict(QueryDict(fields["sent"]).lists())
        if switch := saved.plugin.switch:  # the button that switches the entry redraws this one field
            self.drawn = history.with_switch_of(self.drawn, history.at_revision(saved, self.known_revision))
            sent = {name: texts for name, texts in sent.items() if name.partition(".")[2] != switch}
        self.form = build_form(replace(self.drawn, shared=saved.shared), request.user, request.POST)
        self.sent_form = replace(self.form, posted=sent) if sent else None

    @cached_property
    def submission(self) -> Submission:
        return Submission(self.form)

    @cached_property
    def baseline(self) -> Snapshot:
        """What the form stood for before its unsaved edits."""
        return config_ops.apply_ops(self.drawn, Submission(self.sent_form).ops) if self.sent_form else self.drawn

    @cached_property
    def edits(self) -> list[ConfigOp]:
        ops = self.submission.ops
        return drafts.ops_between(self.baseline, config_ops.apply_ops(self.drawn, ops)) if self.sent_form else ops

    def make_draft(self) -> Snapshot:
        """Return exactly what is on the screen, or raise an error for `problems_from`."""
        draft = drafts.make_draft(self.drawn, self.submission.ops)
        if self.submission.unreadable:
            raise InvalidConfigError({})  # the submission itself holds these problems
        return draft

    def problems_from(self, error: InvalidInputError) -> list[FieldProblem]:
        if isinstance(error, InvalidConfigError):
            problems = error.problems
        else:
            problems = {tuple(filter(None, name.split("."))): text for name, text in error.fields.items()}
        return locate_problems(self.drawn, self.submission, problems)

    def compare_with(self, latest: Snapshot) -> list[conflicts.ConflictRow]:
        compared = latest if self.conflict_revision is None else history.at_revision(latest, self.conflict_revision)
        return conflicts.compare(self.baseline, latest, self.edits, self.chosen_sides, compared)

    def repeats_last_save(self, seen: int, by: Member) -> bool:
        """A save whose answer was lost on the way gets sent again, and must not conflict with itself."""
        if not self.edits or self.saved.revision != seen + 1 or history.revisions(self.saved)[0].author != by:
            return False
        return drafts.make_draft(self.baseline, self.edits).has_same_layers(self.saved)


def locate_problems(entry: Snapshot, submission: Submission, problems: Mapping[ConfigPath, str]) -> list[FieldProblem]:
    """Put each problem beside its field. Where text could not be read, only that is reported."""
    located = {}
    for name, message in submission.unreadable.items():
        node = submission.form.find(name)
        label = " › ".join(part.label for part in reversed([node, *node.ancestors()]) if part.parent)
        located[name] = FieldProblem(name, label, message)
    for path, message in problems.items():
        name = submission.name_of(path)
        if not name or not any(other.startswith(f"{name}.") for other in submission.unreadable):
            located.setdefault(name, FieldProblem(name, diffs.label(entry, path), message))
    return list(located.values())


def build_form(entry: Snapshot, viewer: Member, data: QueryDict | None = None) -> SchemaForm:
    plugin = entry.plugin
    posted = dict(data.lists()) if data else {}
    writable = store.may_write(viewer, entry)
    return SchemaForm(
        plugin.shape, plugin.marks, entry.base, entry.user, posted, _choices(entry), writable, not plugin.is_imported
    )


def _choices(entry: Snapshot) -> dict[str, list[str]]:
    """The pools or entries that a built-in plugin's field can name, by the field's `x-cordis.role`."""
    if vendor := entry.plugin.vendor:
        return {"credential-ref": sorted(pool.name for pool in entry.context.pools.values() if pool.vendor is vendor)}
    if entry.plugin.is_imported:
        return {}
    entries = loading.list_entries(built_in_only=True, loaded=entry)
    return {f"{operation}-entry": list(pins.entries_offering(entries, operation)) for operation in pins.PIN_FIELDS}
