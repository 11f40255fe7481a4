"""Loading entries from the database."""

from dshweb.entries import snapshots
from dshweb.entries.snapshots import Snapshot


def list_of_plugin(name: str) -> list[Snapshot]:
    context = snapshots.load_context()
    return [snapshots.from_revision(row, context) for row in snapshots.current_revisions().filter(plugin=name)]


def ids_by_plugin() -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    for name, row_id in snapshots.current_revisions().values_list("plugin", "entry__row_id"):
        ids.setdefault(name, []).append(row_id)
    return ids
