"""Adopt the tables of totals that the alerts app has given up. No table is created."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0003_failed_attempts"),
        ("dashboard", "0005_totals_move_out"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="RollupProgress",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("folded", models.BigIntegerField(default=0)),
                        ("searched", models.BooleanField(default=False)),
                    ],
                ),
                migrations.CreateModel(
                    name="PoolTotal",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("pool", models.BigIntegerField()),
                        ("vendor", models.CharField(max_length=32)),
                        ("start", models.DateTimeField()),
                        ("calls", models.BigIntegerField()),
                        ("amount", models.FloatField()),
                        ("unconfirmed", models.FloatField()),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("vendor", "start", "pool"), name="one_total_a_pool_and_hour"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="SpendSample",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("at", models.DateTimeField(db_index=True)),
                        ("level", models.FloatField()),
                        (
                            "pool",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="pools.pool"
                            ),
                        ),
                    ],
                ),
                migrations.CreateModel(
                    name="Total",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("span", models.CharField(choices=[("hour", "Hour"), ("day", "Day")], max_length=4)),
                        ("start", models.DateTimeField()),
                        ("member", models.BigIntegerField()),
                        ("entry", models.CharField(max_length=128)),
                        ("calls", models.BigIntegerField()),
                        ("failures", models.BigIntegerField()),
                        ("answers", models.BigIntegerField()),
                        ("credits", models.BigIntegerField()),
                        ("milliseconds", models.BigIntegerField()),
                        ("latencies", models.TextField()),
                    ],
                    options={
                        "indexes": [models.Index(fields=["entry", "span", "start"], name="totals_by_entry")],
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("member", "span", "start", "entry"), name="one_total_a_cell"
                            )
                        ],
                    },
                ),
            ]
        )
    ]
