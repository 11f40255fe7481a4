from django.apps import AppConfig


class DshConfig(AppConfig):
    name = "dshweb.dsh"
    label = "machines"  # stored data names its tables and migrations by this label, so it cannot follow the folder
