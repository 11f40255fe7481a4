"""The Overview and the Activity pages."""

from dshweb.core.views.access import SEE, TEAM, page
from dshweb.usage.views import activity_pages, overview

urlpatterns = [
    page("", overview.home, "home", SEE),
    page("activity/", activity_pages.calls, "activity", SEE),
    page("activity/calls.csv", activity_pages.calls_csv, "activity-csv", SEE),
    page("activity/days/", activity_pages.days, "days", SEE),
    page("activity/days.csv", activity_pages.days_csv, "days-csv", SEE),
    page("activity/audit/", activity_pages.audit, "audit", TEAM),
    page("activity/audit.csv", activity_pages.audit_csv, "audit-csv", TEAM),
]
