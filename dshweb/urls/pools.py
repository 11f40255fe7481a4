"""The pages for pools, keys and the origins that keys may go to."""

from dshweb.pages import keys, origins, pools
from dshweb.pages.access import BOTH, EDIT, KEYS, POST, SEE, SERVER, page

urlpatterns = [
    page("pools/", pools.index, "pools", SEE),
    page("pools/<name>/", pools.detail, "pool", EDIT),
    page("pools/<name>/live/", pools.live, "pool-live", EDIT),
    page("pools/<name>/strategy/", pools.strategy, "pool-strategy", KEYS, POST),
    page("pools/<name>/refresh/", pools.refresh, "pool-refresh", KEYS, POST),
    page("pools/<name>/test/", pools.test, "pool-test", KEYS, POST),
    page("pools/<name>/answer/", pools.answer, "pool-answer", KEYS, POST),
    page("pools/<name>/delete/", pools.delete, "pool-delete", KEYS, POST),
    page("pools/<name>/preview/", keys.preview, "keys-preview", KEYS, POST),
    page("pools/<name>/keys/", keys.add, "keys-add", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/", keys.detail, "key", KEYS, BOTH),
    page("pools/<name>/keys/<int:key_id>/live/", keys.live, "key-live", KEYS),
    page("pools/<name>/keys/<int:key_id>/arrange/", keys.arrange, "key-arrange", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/reinstate/", keys.reinstate, "key-reinstate", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/replace/", keys.replace, "key-replace", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/regroup/", keys.regroup, "key-regroup", KEYS, POST),
    page("pools/<name>/keys/<int:key_id>/delete/", keys.delete, "key-delete", KEYS, POST),
    page("origins/", origins.index, "origins", SERVER, BOTH),
    page("origins/<int:origin_id>/withdraw/", origins.withdraw, "origin-withdraw", SERVER, POST),
]
