from dshweb.core.views.access import BOTH, EDIT, KEYS, POST, SEE, page
from dshweb.pools import views

urlpatterns = [
    page("pools/", views.list_pools, "pools", SEE),
    page("pools/<name>/", views.show_pool, "pool", EDIT),
    page("pools/<name>/live/", views.poll_pool, "pool-live", EDIT),
    page("pools/<name>/strategy/", views.set_strategy, "pool-strategy", KEYS, POST),
    page("pools/<name>/rate/", views.set_rate, "pool-rate", KEYS, POST),
    page("pools/<name>/refresh/", views.refresh_pool, "pool-refresh", KEYS, POST),
    page("pools/<name>/test/", views.test_next_key, "pool-test", KEYS, POST),
    page("pools/<name>/answer/", views.answer_question, "pool-answer", KEYS, POST),
    page("pools/<name>/delete/", views.delete_pool, "pool-delete", KEYS, POST),
    page("pools/<name>/preview/", views.preview_keys, "keys-preview", KEYS, POST),
    page("pools/<name>/keys/", views.add_keys, "keys-add", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/", views.show_key, "key", KEYS, BOTH),
    page("pools/<name>/keys/<int:key_id>/live/", views.poll_key, "key-live", KEYS),
    page("pools/<name>/keys/<int:key_id>/arrange/", views.arrange_key, "key-arrange", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/reinstate/", views.reinstate_key, "key-reinstate", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/replace/", views.replace_key, "key-replace", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/regroup/", views.regroup_key, "key-regroup", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/delete/", views.delete_key, "key-delete", KEYS, POST),
]
