from django.apps import AppConfig


class OriginsConfig(AppConfig):
    name = "dshweb.origins"
    label = "outbound"  # stored data names its tables and migrations by this label, so it cannot follow the folder
