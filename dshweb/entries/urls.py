from dshweb.core.views.access import BOTH, EDIT, POST, SEE, SERVER, page
from dshweb.entries.views import editor, entry_pages, form_parts, plugin_pages

urlpatterns = [
    page("plugins/", plugin_pages.index, "plugins", EDIT),
    page("plugins/import/", plugin_pages.import_plugins, "plugin-import", SERVER, BOTH),
    page("plugins/remove/", plugin_pages.remove, "plugin-remove", SERVER, POST),
    page("entries/", entry_pages.index, "entries", SEE),
    page("entries/+/", entry_pages.new, "entry-new", EDIT, BOTH),
    page("entries/<row_id>/", editor.detail, "entry", EDIT, BOTH),
    page("entries/<row_id>/check/", editor.check, "entry-check", EDIT, POST),
    page("entries/<row_id>/part/", form_parts.draw, "entry-part", EDIT, POST),
    page("entries/<row_id>/find/", form_parts.find, "entry-find", EDIT, POST),
    page("entries/<row_id>/history/", entry_pages.list_revisions, "entry-history", EDIT),
    page("entries/<row_id>/restore/", entry_pages.restore, "entry-restore", EDIT, POST),
    page("entries/<row_id>/live/", editor.poll, "entry-live", EDIT),
    page("entries/<row_id>/probe/", editor.test_connection, "entry-probe", EDIT, POST),
    page("entries/<row_id>/switch/", editor.switch, "entry-switch", EDIT, POST),
    page("entries/<row_id>/delete/", entry_pages.delete, "entry-delete", EDIT, POST),
]
