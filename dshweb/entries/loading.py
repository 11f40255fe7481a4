"""Reading entries from the database, as snapshots."""

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils.translation import gettext as _

from dshweb.core.errors import must_exist
from dshweb.entries import plugins
from dshweb.entries.models import Revision, RevisionAction, StandIn
from dshweb.entries.snapshots import EntryContext, Snapshot
from dshweb.origins.models import ApprovedOrigin
from dshweb.pools.models import Key, Pool


def list_of_plugin(name: str) -> list[Snapshot]:
    context = load_context()
    return [from_revision(row, context) for row in current_revisions().filter(plugin=name)]


def ids_by_plugin() -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    for name, row_id in current_revisions().values_list("plugin", "entry__row_id"):
        ids.setdefault(name, []).append(row_id)
    return ids


def get_snapshot(row_id: str) -> Snapshot:
    revision = current_revisions().filter(entry__row_id=row_id).first() if row_id.isprintable() else None
    revision = must_exist(revision, _("There is no entry with the id %(id)s.") % {"id": row_id})
    return from_revision(revision, load_context())


def list_entries(*, built_in_only: bool = False, loaded: Snapshot | None = None) -> dict[str, Snapshot]:
    """All entries by id, oldest first. An entry that is passed as `loaded` is reused, and so is its context."""
    revisions = current_revisions()
    if built_in_only:
        revisions = revisions.filter(plugin__in=plugins.built_in())
    context = loaded.context if loaded else load_context()
    entries = (loaded if loaded and loaded.id == row.entry.row_id else from_revision(row, context) for row in revisions)
    return {entry.id: entry for entry in entries}


def current_revisions() -> QuerySet[Revision]:
    """The latest revision of each entry that is not deleted, oldest entry first."""
    latest = Revision.objects.filter(number=F("entry__revision")).exclude(action=RevisionAction.DELETE)
    return latest.select_related("entry").order_by("entry__created_at", "entry")


def from_revision(revision: Revision, context: EntryContext) -> Snapshot:
    plugin = plugins.get(revision.plugin)
    base, user = revision.layers()
    row_id = revision.entry.row_id
    return Snapshot(
        row_id, plugin, revision.enabled, revision.number, base, user, context, revision.shared, revision.at
    )


def load_context() -> EntryContext:
    all_pools = Pool.objects.annotate(has_keys=Exists(Key.objects.filter(pool=OuterRef("pk"))))
    return EntryContext(
        pools={pool.name: pool for pool in all_pools},
        pools_with_keys={pool.name for pool in all_pools if pool.has_keys},
        approved_origins=frozenset(ApprovedOrigin.objects.values_list("vendor", "origin")),
        stand_ins=dict(StandIn.objects.values_list("operation", "row_id")),
    )
