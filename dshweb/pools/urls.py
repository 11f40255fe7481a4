"""The pages for pools and keys."""

from dshweb.core.views.access import BOTH, EDIT, KEYS, POST, SEE, page
from dshweb.pools.views import key_pages, pool_pages

urlpatterns = [
    page("pools/", pool_pages.list_pools, "pools", SEE),
    page("pools/<name>/", pool_pages.show_pool, "pool", EDIT),
    page("pools/<name>/live/", pool_pages.poll_pool, "pool-live", EDIT),
    page("pools/<name>/strategy/", pool_pages.set_strategy, "pool-strategy", KEYS, POST),
    page("pools/<name>/refresh/", pool_pages.refresh_pool, "pool-refresh", KEYS, POST),
    page("pools/<name>/test/", pool_pages.test_next_key, "pool-test", KEYS, POST),
    page("pools/<name>/answer/", pool_pages.answer_question, "pool-answer", KEYS, POST),
    page("pools/<name>/delete/", pool_pages.delete_pool, "pool-delete", KEYS, POST),
    page("pools/<name>/preview/", key_pages.preview_keys, "keys-preview", KEYS, POST),
    page("pools/<name>/keys/", key_pages.add_keys, "keys-add", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/", key_pages.show_key, "key", KEYS, BOTH),
    page("pools/<name>/keys/<int:key_id>/live/", key_pages.poll_key, "key-live", KEYS),
    page("pools/<name>/keys/<int:key_id>/arrange/", key_pages.arrange_key, "key-arrange", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/reinstate/", key_pages.reinstate_key, "key-reinstate", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/replace/", key_pages.replace_key, "key-replace", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/regroup/", key_pages.regroup_key, "key-regroup", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/delete/", key_pages.delete_key, "key-delete", KEYS, POST),
]
