from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("team", "0002_mask_secrets_in_free_text")]

    operations = [migrations.AddField(model_name="link", name="keeps_tokens", field=models.BooleanField(default=False))]
