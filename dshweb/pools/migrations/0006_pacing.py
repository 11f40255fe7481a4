import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pools", "0005_check_may_reinstate"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredPace",
            fields=[
                ("name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("free_at", models.FloatField()),
                ("busiest", models.BigIntegerField()),
                ("turns_owed", models.IntegerField()),
                ("busiest_free_at", models.FloatField()),
                ("interval", models.FloatField()),
                ("refused_at", models.FloatField()),
                ("pause", models.FloatField()),
                ("caution", models.FloatField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="key",
            name="pools_key_pool_id_fa6a83_idx",
        ),
        migrations.AddField(
            model_name="key",
            name="refused_at",
            field=models.DateTimeField(default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC)),
        ),
        migrations.AddField(
            model_name="key",
            name="refused_shape",
            field=models.CharField(default="", max_length=16),
        ),
        migrations.AddField(
            model_name="pool",
            name="rate_calls",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="pool",
            name="rate_period",
            field=models.CharField(
                choices=[("second", "a second"), ("minute", "a minute")], default="minute", max_length=8
            ),
        ),
        migrations.AddIndex(
            model_name="key",
            index=models.Index(
                condition=models.Q(("paused", False), ("vendor_state__in", ["active", "cooling"])),
                fields=["pool", "turn", "position"],
                name="keys_by_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="key",
            index=models.Index(
                condition=models.Q(("paused", False), ("vendor_state__in", ["active", "cooling"])),
                fields=["pool", "position"],
                name="keys_by_position",
            ),
        ),
    ]
