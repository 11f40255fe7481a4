"""The pages for pools, their gauges and their keys."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import ConflictError
from dshweb.core.forms import clean_post
from dshweb.core.views.access import PageRequest
from dshweb.entries import loading, store
from dshweb.pools import account_questions, forms, gauges, keys, pools
from dshweb.pools.models import Key, Pool, RatePeriod, Strategy
from dshweb.routing import routes
from dshweb.search import usage_checks
from dshweb.search.engine import run_on_engine

KEYS_PER_PAGE = 50


def list_pools(request: PageRequest) -> HttpResponse:
    context = {"pools": gauges.pool_gauges(Pool.objects.order_by("name")).items(), "oob": request.htmx}
    return render(request, "pools/_list.html" if request.htmx else "pools/index.html", context)


def show_pool(request: PageRequest, name: str) -> HttpResponse:
    return render(request, "pools/detail.html", _pool_context(request, pools.get(name)))


def poll_pool(request: PageRequest, name: str, **more: Any) -> HttpResponse:
    """Draw every part of the page that can change."""
    return render(request, "pools/_live.html", _pool_context(request, pools.get(name)) | more | {"oob": True})


def _pool_context(request: PageRequest, pool: Pool) -> dict[str, Any]:
    entries, gauge = loading.list_entries(built_in_only=True), gauges.pool_gauge(pool)
    page = Paginator(pool.keys.order_by("position"), KEYS_PER_PAGE).get_page(request.GET.get("page"))
    return {
        "pool": pool,
        "gauge": gauge,
        "page": page,
        "rows": gauges.key_gauges(pool, page.object_list),  # type: ignore[arg-type]
        "question": account_questions.get_question(pool, gauge.unsure_account) if gauge.unsure_account else None,
        "users": [entry for entry in entries.values() if entry.pool_name == pool.name],
        "reader": routes.entry_for_usage_checks(entries, pool.name),
        "strategies": Strategy.choices,
        "rate_periods": RatePeriod.choices,
    }


def set_strategy(request: PageRequest, name: str) -> HttpResponse:
    pools.set_strategy(pools.get(name), clean_post(request, forms.StrategyForm)["strategy"], by=request.user)
    return HttpResponse(_("Saved."))


def set_rate(request: PageRequest, name: str) -> HttpResponse:
    fields = clean_post(request, forms.RateForm)
    pools.set_rate(pools.get(name), fields["calls"], fields["period"], by=request.user)
    return HttpResponse(_("Saved."))


def refresh_pool(request: PageRequest, name: str) -> HttpResponse:
    return poll_pool(request, name, refresh=run_on_engine(request, usage_checks.refresh_pool, pools.get(name)))


def test_next_key(request: PageRequest, name: str) -> HttpResponse:
    """Test the next key. The answer shows the result and the progress, and asks for the key after it."""
    data = clean_post(request, forms.KeyTestForm)
    pool, done = pools.get(name), data["done"]
    next_key = list(pool.keys.order_by("position")[done : done + 1])
    checks = run_on_engine(request, usage_checks.check_keys, pool, next_key)
    tested = (data["tested"] or 0) + sum(not check.not_before for check in checks)
    rows = gauges.key_gauges(pool, pool.keys.filter(pk__in=[check.key.pk for check in checks]))
    progress = {"done": done + len(checks), "tested": tested, "total": pool.keys.count(), "first": not done}
    context = {"pool": pool, "checks": list(zip(checks, rows, strict=False))}
    return render(request, "pools/_test.html", context | progress)


def answer_question(request: PageRequest, name: str) -> HttpResponse:
    data = clean_post(request, forms.AccountAnswerForm)
    pool = pools.get(name)
    account_questions.record_answer(pool, data["account"], shared=data["shared"], seen=data["seen"], by=request.user)
    return poll_pool(request, name)


def delete_pool(request: PageRequest, name: str) -> HttpResponse:
    store.delete_unused_pool(name, by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": name})
    return redirect("pools")


def preview_keys(request: PageRequest, name: str) -> HttpResponse:
    found = keys.preview(pools.get(name), clean_post(request, forms.PasteForm)["text"])
    counts = Counter(item.status for item in found)
    return render(request, "pools/_preview.html", {"found": found, "counts": dict(counts)})


def add_keys(request: PageRequest, name: str) -> HttpResponse:
    found = keys.add(pools.get(name), clean_post(request, forms.PasteForm)["text"], by=request.user)
    message = _("Keys added: %(new)d. Left out: %(duplicate)d duplicate, %(unusable)d unusable.")
    messages.success(request, message % Counter(item.status for item in found))
    return redirect("pool", name)


def arrange_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    """Move or pause a key. A move starts from where the key is now, which may not be where the page showed it."""
    with _posted_key(request, forms.ArrangeKeyForm, name, key_id) as (key, data):
        if data["move"]:
            positions = {"first": 0, "up": key.position - 1, "down": key.position + 1}
            keys.update(key.pool, key_id, position=positions.get(data["move"]), by=request.user)
        else:
            keys.update(key.pool, key_id, paused=data["paused"], by=request.user)
    return poll_pool(request, name)


def show_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    if request.method == "POST":
        return _save_label(request, name, key_id)
    pool = pools.get(name)
    context = _key_context(pool, keys.get(pool, key_id))
    if "regroup" in request.GET:  # a pool can hold thousands, so they are listed only on request
        others = pool.keys.exclude(pk=key_id).exclude(account=None).order_by("position")
        return render(request, "pools/_regroup.html", context | {"others": others.values("pk", "mask", "label")})
    return render(request, "pools/key.html", context)


def poll_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    pool = pools.get(name)
    key = pool.keys.filter(pk=key_id).first()
    if key is None or key.mask != request.GET.get("seen", key.mask):
        return render(request, "pools/_key_gone.html", {"pool": pool, "successor": key})
    return render(request, "pools/_key_live.html", _key_context(pool, key) | {"oob": True})


def reinstate_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(request, forms.KeyForm, name, key_id) as (key, _data):
        keys.reinstate(key.pool, key_id, by=request.user)
    return redirect("pool", name)


def replace_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(request, forms.ReplaceKeyForm, name, key_id) as (key, data):
        keys.replace(key.pool, key_id, data["text"], by=request.user)
    messages.success(request, _("The key was replaced."))
    return redirect("pool", name)


def regroup_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(request, forms.RegroupKeyForm, name, key_id) as (key, data):
        account_questions.regroup_key(key.pool, key_id, data["other"], by=request.user)
    return redirect("pool", name)


def delete_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(request, forms.KeyForm, name, key_id) as (key, _data):
        keys.delete(key.pool, key_id, by=request.user)
    messages.success(request, _("The key was deleted."))
    return redirect("pool", name)


def _save_label(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    """After a conflict the form has seen the other person's label, so saving again replaces it knowingly."""
    with _posted_key(request, forms.KeyLabelForm, name, key_id) as (key, data):
        try:
            keys.update(key.pool, key_id, label=data["label"], seen_label=data["seen_label"], by=request.user)
        except ConflictError as conflict:
            return render(request, "pools/_seen_label.html", {"key": key, "conflict": conflict}, status=conflict.status)
    return redirect("pool", name)


@contextmanager
def _posted_key(
    request: PageRequest, form: type[forms.KeyForm], name: str, key_id: int
) -> Iterator[tuple[Key, dict[str, Any]]]:
    """Give the key and the form's data under the write lock, unless the key is no longer the one on the page."""
    data = clean_post(request, form)
    with write_lock():
        key = keys.get(pools.get(name), key_id)
        if data["seen"] not in ("", key.mask):
            message = _("Someone has replaced this key with %(mask)s. Nothing was changed.")
            raise ConflictError(message % {"mask": key.mask})
        yield key, data


def _key_context(pool: Pool, key: Key) -> dict[str, Any]:
    others = pool.keys.exclude(pk=key.pk)
    return {
        "pool": pool,
        "row": next(iter(gauges.key_gauges(pool, pool.keys.filter(pk=key.pk))), None),
        "key": key,
        "mate": others.filter(account=key.account_id).first() if key.account_id else None,
        "last": not others.exists(),
    }
