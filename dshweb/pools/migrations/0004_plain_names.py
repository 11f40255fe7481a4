from django.db import migrations, models

NEW_NAMES = {
    "bench": "vendor_state",
    "benched_until": "cooling_until",
    "read_at": "checked_at",
    "read_error": "check_error",
    "read_after": "next_check_at",
    "shows_in_usage": "refusal_shows_in_usage",
}


class Migration(migrations.Migration):
    dependencies = [("pools", "0003_trials_and_resets")]

    operations = [
        migrations.RemoveIndex("key", "benched_keys"),
        *(migrations.RenameField("key", old, new) for old, new in NEW_NAMES.items()),
        migrations.AddIndex(
            "key",
            models.Index(
                fields=["pool", "tried_at"], name="suspended_keys", condition=~models.Q(vendor_state="active")
            ),
        ),
    ]
