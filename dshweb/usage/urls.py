"""The Overview and the Activity pages."""

from dshweb.core.views.access import SEE, TEAM, page
from dshweb.usage.views import activity_pages, overview

urlpatterns = [
    page("", overview.show_overview, "home", SEE),
    page("activity/", activity_pages.list_calls, "activity", SEE),
    page("activity/calls.csv", activity_pages.export_calls, "activity-csv", SEE),
    page("activity/days/", activity_pages.list_days, "days", SEE),
    page("activity/days.csv", activity_pages.export_days, "days-csv", SEE),
    page("activity/audit/", activity_pages.list_events, "audit", TEAM),
    page("activity/audit.csv", activity_pages.export_events, "audit-csv", TEAM),
]
