from typing import Any

from django.db import migrations, models

NOTES = [("beside", "Beside"), ("shortened", "Shortened"), ("trial", "Trial")]


class AddColumn(migrations.AddField):
    """On SQLite, Django's own operation would copy the whole table for each column, and these can be very large."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        definition, params = schema_editor.column_sql(model, model._meta.get_field(self.name))
        schema_editor.execute(f"ALTER TABLE {model._meta.db_table} ADD COLUMN {self.name} {definition}", params or None)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0005_calls")]

    operations = [
        AddColumn("attempt", "uncharged", models.IntegerField(db_default=0)),
        AddColumn("attempt", "waited", models.IntegerField(db_default=0)),
        AddColumn("attempt", "note", models.CharField(choices=NOTES, db_default="", max_length=16)),
        AddColumn("call", "skipped", models.CharField(db_default="", max_length=128)),
        AddColumn("call", "saved_credits", models.IntegerField(null=True)),
        AddColumn("call", "refusals", models.IntegerField(null=True)),
        AddColumn("total", "cache_hits", models.BigIntegerField(db_default=0)),
        AddColumn("total", "saved_credits", models.BigIntegerField(db_default=0)),
    ]
