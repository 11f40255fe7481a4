"""The pages for alerts and webhooks."""

from dshweb.alerts import views
from dshweb.core.views.access import BOTH, POST, SEE, SERVER, page

urlpatterns = [
    page("alerts/", views.list_alerts, "alerts", SEE),
    page("alerts/webhooks/", views.list_webhooks, "webhooks", SERVER, BOTH),
    page("alerts/webhooks/<int:webhook_id>/test/", views.test_webhook, "webhook-test", SERVER, POST),
    page("alerts/webhooks/<int:webhook_id>/delete/", views.delete_webhook, "webhook-delete", SERVER, POST),
]
