"""The pages for pools and keys."""

from dshweb.core.views.access import BOTH, EDIT, KEYS, POST, SEE, page
from dshweb.pools.views import key_pages, pool_pages

urlpatterns = [
    page("pools/", pool_pages.index, "pools", SEE),
    page("pools/<name>/", pool_pages.detail, "pool", EDIT),
    page("pools/<name>/live/", pool_pages.live, "pool-live", EDIT),
    page("pools/<name>/strategy/", pool_pages.strategy, "pool-strategy", KEYS, POST),
    page("pools/<name>/refresh/", pool_pages.refresh, "pool-refresh", KEYS, POST),
    page("pools/<name>/test/", pool_pages.test, "pool-test", KEYS, POST),
    page("pools/<name>/answer/", pool_pages.answer, "pool-answer", KEYS, POST),
    page("pools/<name>/delete/", pool_pages.delete, "pool-delete", KEYS, POST),
    page("pools/<name>/preview/", key_pages.preview, "keys-preview", KEYS, POST),
    page("pools/<name>/keys/", key_pages.add, "keys-add", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/", key_pages.detail, "key", KEYS, BOTH),
    page("pools/<name>/keys/<int:key_id>/live/", key_pages.live, "key-live", KEYS),
    page("pools/<name>/keys/<int:key_id>/arrange/", key_pages.arrange, "key-arrange", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/reinstate/", key_pages.reinstate, "key-reinstate", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/replace/", key_pages.replace, "key-replace", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/regroup/", key_pages.regroup, "key-regroup", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/delete/", key_pages.delete, "key-delete", KEYS, POST),
]
