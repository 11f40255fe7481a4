"""Finding the changes that a schema's `readOnly` forbids."""

import json
from collections import Counter
from typing import Any

from django.utils.translation import gettext as _

from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import MISSING, ConfigPath
from dshweb.schemaforms.secret_fields import FieldMarks

ValuesByPath = dict[ConfigPath, str]  # each value is JSON text, so that it can be counted


def problems_in_fields(draft: Snapshot, saved: Snapshot) -> dict[ConfigPath, str]:
    """A read-only field may not be given a value. It may be cleared, or a wrong value could never be removed."""
    changed = (path for path, _before, _after in documents.differences(saved.value, draft.value))
    given = (path for path in changed if documents.value_at(draft.user, path) is not MISSING)
    places = (place for path in given for place in documents.prefixes(path)[1:])
    return {place: _("This is read-only.") for place in places if draft.plugin.marks.at(place).read_only}


def is_in_list(path: ConfigPath) -> bool:
    return any(isinstance(step, int) for step in path)


def values_in_lists(marks: FieldMarks, value: Any, under: ConfigPath, path: ConfigPath = ()) -> ValuesByPath:
    """The read-only values inside list items that lie below the path `under`, or on the way to it."""
    if is_in_list(path) and marks.read_only:
        return {path: json.dumps(value, sort_keys=True)}
    values: ValuesByPath = {}
    for step, item in documents.children(value):
        if len(path) >= len(under) or step == under[len(path)]:
            values |= values_in_lists(marks.child(step), item, under, (*path, step))
    return values


def problems_in_lists(before: ValuesByPath, after: ValuesByPath, under: ConfigPath) -> dict[ConfigPath, str]:
    """In a list that is written whole, a read-only value may move or go with its item. None may change or appear."""

    def in_any_item(path: ConfigPath) -> ConfigPath:
        """The path with its positions below `under` blanked out, because those items are free to move."""
        return (*path[: len(under)], *(-1 if isinstance(step, int) else step for step in path[len(under) :]))

    changed = [path for path in before if path not in after and in_any_item(path) == path]
    unmatched = Counter((in_any_item(path), value) for path, value in before.items())
    # Values that stayed in place are matched first, so that the problem is reported at the one that is new.
    for path in sorted(after, key=lambda path: before.get(path) != after[path]):
        unmatched[in_any_item(path), after[path]] -= 1
        if unmatched[in_any_item(path), after[path]] < 0:
            changed.append(path)
    return dict.fromkeys(changed, _("This is read-only."))
