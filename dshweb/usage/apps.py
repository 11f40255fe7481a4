from django.apps import AppConfig


class UsageConfig(AppConfig):
    name = "dshweb.usage"
    label = "ledger"  # stored data names its tables and migrations by this label, so it cannot follow the folder
