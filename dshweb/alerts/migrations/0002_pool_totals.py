from django.db import migrations, models

KINDS = ["not_serving", "pool_empty", "vendor_failing", "key_invalid", "pool_low", "budget"]


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="PoolTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("pool", models.BigIntegerField()),
                ("vendor", models.CharField(max_length=32)),
                ("start", models.DateTimeField()),
                ("calls", models.BigIntegerField()),
                ("amount", models.FloatField()),
                ("unconfirmed", models.FloatField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("vendor", "start", "pool"), name="one_total_a_pool_and_hour")
                ]
            },
        ),
        migrations.AlterField(
            model_name="incident",
            name="kind",
            field=models.CharField(choices=[(kind, kind.replace("_", " ").title()) for kind in KINDS], max_length=16),
        ),
    ]
