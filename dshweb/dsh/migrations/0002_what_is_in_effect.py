from typing import Any

from django.db import migrations, models


def drop_superseded(apps: Any, schema_editor: Any) -> None:
    """A home that was connected again as another member was listed under both. Its latest report is the true one."""
    machines = apps.get_model("machines", "Machine").objects.using(schema_editor.connection.alias)
    later = machines.filter(
        uid=models.OuterRef("uid"), name=models.OuterRef("name"), reported_at__gt=models.OuterRef("reported_at")
    )
    machines.filter(models.Exists(later), uid__regex=r"^.{32,}$").delete()


class Migration(migrations.Migration):
    dependencies = [("machines", "0001_initial")]

    operations = [
        migrations.AddField("machine", "digests", models.JSONField(default=dict)),
        migrations.AddField("machine", "reasons", models.JSONField(default=dict)),
        migrations.RunPython(drop_superseded, migrations.RunPython.noop),
    ]
