from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("pools", "0004_plain_names")]

    operations = [migrations.RenameField("key", "refusal_shows_in_usage", "check_may_reinstate")]
