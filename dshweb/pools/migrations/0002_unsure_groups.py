from typing import Any

from django.db import migrations
from django.db.models import F
from django.utils import timezone


def convert(apps: Any, schema_editor: Any) -> None:
    keys, now = apps.get_model("pools", "Key").objects, timezone.now()
    # 0.1.0 could take one account for two, so its guesses must be proved again. Admins' and vendors' words stand.
    keys.filter(grouping="matched", account__identity="").update(grouping="unsure", read_after=now)
    keys.filter(benched_until__lte=now).update(bench="active", benched_until=None, reason="")
    keys.filter(bench="spent").update(benched_until=None)
    keys.filter(used__lt=F("reported")).update(used=F("reported"))
    # These only pace the next minutes' readings, and the next migration gives them a column that they lack.
    apps.get_model("pools", "UsageCall").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("pools", "0001_initial")]

    operations = [migrations.RunPython(convert)]
