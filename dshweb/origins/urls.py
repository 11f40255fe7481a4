from dshweb.core.views.access import BOTH, POST, SERVER, page
from dshweb.origins import views

urlpatterns = [
    page("origins/", views.list_origins, "origins", SERVER, BOTH),
    page("origins/<int:origin_id>/withdraw/", views.withdraw_origin, "origin-withdraw", SERVER, POST),
]
