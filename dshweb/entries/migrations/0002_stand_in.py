from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("entries", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="StandIn",
            fields=[
                ("operation", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("row_id", models.CharField(max_length=128)),
            ],
        ),
    ]
