from django.apps import AppConfig


class AlertsConfig(AppConfig):
    name = "dshweb.alerts"
    label = "dashboard"  # stored data names its tables and migrations by this label, so it cannot follow the folder
