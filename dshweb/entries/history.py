"""Who changed what, and what an entry was at an earlier revision. A secret shows only as changed."""

from dataclasses import dataclass, replace
from functools import partial

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from dshweb.core.errors import must_exist
from dshweb.entries import diffs, loading
from dshweb.entries.diffs import FieldChange
from dshweb.entries.models import Revision, RevisionAction
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import secret_merging
from dshweb.schemaforms.documents import Config, ConfigPath, json_equal


@dataclass(frozen=True)
class HistoryItem:
    revision: Revision
    changes: list[FieldChange]

    @property
    def author_name(self) -> str | None:
        return self.revision.author.name if self.revision.author else None


def revisions(entry: Snapshot) -> QuerySet[Revision]:
    """Its revisions, newest first. Any before its creation are left out: they are a deleted entry's, with this id."""
    with_id = Revision.objects.filter(entry__row_id=entry.id, number__lte=entry.revision).order_by("-number")
    created = with_id.filter(action=RevisionAction.CREATE).values_list("number", flat=True)[0]
    return with_id.filter(number__gte=created).select_related("entry", "author")


def at_revision(entry: Snapshot, number: int) -> Snapshot:
    if number == entry.revision:
        return entry
    revision = revisions(entry).filter(number=number).first() if number < entry.revision else None
    problem = _("This entry has no revision %(n)d. It may have been deleted and added again.") % {"n": number}
    return loading.from_revision(must_exist(revision, problem), entry.context)


def list_writes(entry: Snapshot, first: int, last: int) -> list[HistoryItem]:
    """The writes numbered from `first` to `last`, oldest first."""
    items = []
    before = replace(entry, base={}, user={})
    for revision in revisions(entry).filter(number__range=(first - 1, last)).reverse():
        base, user = revision.layers()
        after = replace(entry, base=base, user=user)
        if revision.number >= first:
            items.append(HistoryItem(revision, diffs.between(before, after)))
        before = after
    return items


def list_writes_since(entry: Snapshot, number: int) -> list[HistoryItem]:
    """The writes after revision `number`, up to the latest twenty."""
    return list_writes(entry, max(number, entry.revision - 20) + 1, entry.revision) if number < entry.revision else []


def with_settings_of(entry: Snapshot, number: int) -> Snapshot:
    """The entry with that revision's settings and those of today's secrets that have a place in them.

    No past secret returns: it may have been removed because it leaked.
    """
    marks, past = entry.plugin.marks, at_revision(entry, number)

    def new_problems(base: Config, user: Config) -> set[ConfigPath]:
        return replace(entry, base=base, user=user).problems.keys() - entry.problems.keys()

    base, user = marks.withhold(past.base), marks.withhold(past.user)
    if json_equal(base, marks.withhold(entry.base)):
        base = entry.base
    else:
        base = secret_merging.keep_secrets(marks, entry.base, base, partial(new_problems, user=user), by_position=False)
    own = secret_merging.replaced_part(entry.user, entry.value)
    user = secret_merging.keep_secrets(marks, own, user, partial(new_problems, base), by_position=False)
    return with_switch_of(replace(entry, base=base, user=user), entry)


def with_switch_of(entry: Snapshot, other: Snapshot) -> Snapshot:
    """The entry with the other's value in its switch field, if its plugin has such a field."""
    switch = entry.plugin.switch
    if not switch:
        return entry

    def copy_switch(layer: Config, others: Config) -> Config:
        rest = {name: value for name, value in layer.items() if name != switch}
        return rest | ({switch: others[switch]} if switch in others else {})

    return replace(entry, base=copy_switch(entry.base, other.base), user=copy_switch(entry.user, other.user))
