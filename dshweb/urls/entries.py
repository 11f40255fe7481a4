"""The pages for plugins and entries."""

from dshweb.pages import editor, entries, history, parts, plugins
from dshweb.pages.access import BOTH, EDIT, POST, SEE, SERVER, page

urlpatterns = [
    page("plugins/", plugins.index, "plugins", EDIT),
    page("plugins/import/", plugins.bring_in, "plugin-import", SERVER, BOTH),
    page("plugins/remove/", plugins.remove, "plugin-remove", SERVER, POST),
    page("entries/", entries.index, "entries", SEE),
    page("entries/+/", entries.new, "entry-new", EDIT, BOTH),
    page("entries/<row_id>/", editor.detail, "entry", EDIT, BOTH),
    page("entries/<row_id>/check/", editor.check, "entry-check", EDIT, POST),
    page("entries/<row_id>/part/", parts.draw, "entry-part", EDIT, POST),
    page("entries/<row_id>/find/", parts.find, "entry-find", EDIT, POST),
    page("entries/<row_id>/history/", history.index, "entry-history", EDIT),
    page("entries/<row_id>/restore/", history.restore, "entry-restore", EDIT, POST),
    page("entries/<row_id>/live/", editor.live, "entry-live", EDIT),
    page("entries/<row_id>/probe/", editor.probe, "entry-probe", EDIT, POST),
    page("entries/<row_id>/switch/", editor.switch, "entry-switch", EDIT, POST),
    page("entries/<row_id>/delete/", entries.delete, "entry-delete", EDIT, POST),
]
