"""The totals now belong with the ledger. Their tables are renamed here, and the ledger's app adopts them."""

from django.db import migrations

NEW_TABLES = {
    "Progress": "ledger_rollupprogress",
    "Total": "ledger_total",
    "PoolTotal": "ledger_pooltotal",
    "Sample": "ledger_spendsample",
}


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0004_plain_samples")]

    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.AlterModelTable(model, table) for model, table in NEW_TABLES.items()],
            state_operations=[migrations.DeleteModel(model) for model in NEW_TABLES],
        )
    ]
