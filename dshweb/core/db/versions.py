"""Which version of dshweb a database was last migrated by."""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from dshweb.core.db import sql
from dshweb.core.errors import InstallationError

DataVersion = list[tuple[str, str]]  # the migrations that have been applied


def current() -> DataVersion:
    """The migrations that the data has. Refuses data from a newer dshweb, which this one could damage."""
    loader = MigrationLoader(connection)
    replaced = {old for squashed in loader.disk_migrations.values() for old in squashed.replaces}
    if unknown := set(loader.applied_migrations) - set(loader.disk_migrations) - replaced:
        raise InstallationError(
            f"This data was written by a newer version of dshweb (it has the migration {'.'.join(min(unknown))}). "
            "Upgrade dshweb, or restore a backup that this version made. Nothing was changed."
        )
    return [node for node in loader.applied_migrations if node in loader.graph.nodes]


def needs_upgrade() -> bool:
    return bool(set(MigrationLoader(None).graph.nodes) - set(current()))


def upgrade() -> None:
    """Apply the migrations that the data lacks.

    SQLite alters a table by making it anew, which forgets the ids of its deleted rows. The ledger remembers those, so
    each table's counter is put back.
    """
    has_counters = connection.vendor == "sqlite" and bool(connection.introspection.table_names())
    counters = sql.fetch_all("SELECT seq, name FROM sqlite_sequence") if has_counters else []
    try:
        call_command("migrate", verbosity=0, skip_checks=True)
    finally:
        sql.execute_many("UPDATE sqlite_sequence SET seq = max(seq, %s) WHERE name = %s", counters)


def create_tables(version: DataVersion) -> None:
    """Give an empty database the tables of that version."""
    executor = MigrationExecutor(connection)
    full_plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [(step, backwards) for step, backwards in full_plan if (step.app_label, step.name) in version]
    executor.migrate(version, plan)


def models_at(version: DataVersion) -> list[type[Model]]:
    state = MigrationLoader(None).project_state(version)
    models = state.apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]
