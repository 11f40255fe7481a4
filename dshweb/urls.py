"""The root of the URL table. Each domain lists its own pages, with the permission that opens each."""

from django.urls import include, path

from dshweb.api import api
from dshweb.core.views import error_pages, healthz
from dshweb.core.views.access import ANYONE, page

urlpatterns = [
    page("healthz", healthz.health, "health", ANYONE),
    path("api/v1/", api.urls),
    path("", include("dshweb.usage.urls")),
    path("", include("dshweb.alerts.urls")),
    path("", include("dshweb.entries.urls")),
    path("", include("dshweb.dsh.urls")),
    path("", include("dshweb.pools.urls")),
    path("", include("dshweb.origins.urls")),
    path("", include("dshweb.team.urls")),
]

handler400 = error_pages.bad_request
handler403 = error_pages.forbidden
handler404 = error_pages.not_found
handler500 = error_pages.server_error
