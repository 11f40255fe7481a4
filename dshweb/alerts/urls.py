"""The pages for alerts and webhooks."""

from dshweb.alerts import views
from dshweb.core.views.access import BOTH, POST, SEE, SERVER, page

urlpatterns = [
    page("alerts/", views.index, "alerts", SEE),
    page("alerts/webhooks/", views.hooks, "webhooks", SERVER, BOTH),
    page("alerts/webhooks/<int:webhook_id>/test/", views.test, "webhook-test", SERVER, POST),
    page("alerts/webhooks/<int:webhook_id>/delete/", views.delete, "webhook-delete", SERVER, POST),
]
