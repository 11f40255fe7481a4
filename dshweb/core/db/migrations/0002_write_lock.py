from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("db", "0001_initial")]

    operations = [migrations.RenameModel("Turnstile", "WriteLock")]
