from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0003_count_from_the_ledger")]

    operations = [
        migrations.RemoveField(model_name="sample", name=name)
        for name in ("shape", "counted", "seconds", "spent", "spent_here")
    ]
