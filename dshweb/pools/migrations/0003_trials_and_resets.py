from datetime import UTC, datetime

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("pools", "0002_unsure_groups")]

    operations = [
        migrations.RemoveField(model_name="pool", name="period"),
        migrations.AddField(model_name="pool", name="spent", field=models.FloatField(default=0)),
        migrations.AddField(model_name="account", name="reset_at", field=models.DateTimeField(null=True)),
        migrations.RemoveField(model_name="key", name="counted"),
        migrations.RemoveField(model_name="key", name="doubtful"),
        migrations.RemoveField(model_name="key", name="doubted_at"),
        migrations.AddField(model_name="key", name="shows_in_usage", field=models.BooleanField(default=True)),
        migrations.AddField(
            model_name="key", name="tried_at", field=models.DateTimeField(default=datetime(1970, 1, 1, tzinfo=UTC))
        ),
        migrations.AddIndex(
            model_name="key",
            index=models.Index(
                condition=models.Q(("bench", "active"), _negated=True), fields=["pool", "tried_at"], name="benched_keys"
            ),
        ),
        migrations.AddField(
            model_name="usagecall",
            name="pool",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="pools.pool"),
        ),
        migrations.AlterField(
            model_name="usagecall",
            name="key",
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="pools.key"),
        ),
    ]
