import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("pools", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("call_id", models.BigIntegerField()),
                ("started_at", models.DateTimeField(db_index=True)),
                ("via", models.CharField(max_length=16)),
                ("entry", models.CharField(max_length=128)),
                ("fallback", models.BooleanField()),
                ("operation", models.CharField(max_length=16)),
                ("credential", models.CharField(max_length=32)),
                ("outcome", models.CharField(db_index=True, max_length=24)),
                ("status", models.SmallIntegerField(null=True)),
                ("milliseconds", models.IntegerField(default=0)),
                ("credits", models.IntegerField()),
                (
                    "key",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="pools.key",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="pools.pool",
                    ),
                ),
            ],
        ),
    ]
