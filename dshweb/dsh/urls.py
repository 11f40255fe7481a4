"""The pages for members' machines, and for importing and exporting DSH's files."""

from dshweb.core.views.access import BOTH, EDIT, POST, SEE, SERVER, page
from dshweb.dsh import views

urlpatterns = [
    page("machines/", views.list_machines, "machines", SEE),
    page("machines/<int:machine_id>/forget/", views.forget_machine, "machine-forget", SEE, POST),
    page("import/", views.import_setup, "setup-import", EDIT, BOTH),
    page("import/preview/", views.preview_setup, "setup-preview", EDIT, POST),
    page("entries/<row_id>/share/", views.share_entry, "entry-share", SERVER, POST),
    page("entries/<row_id>/export/", views.export_entry, "entry-export", EDIT),
]
