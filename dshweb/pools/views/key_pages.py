"""Adding keys to a pool, and looking after one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_lock
from dshweb.core.errors import ConflictError
from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.pools import account_questions, gauges, keys, pools
from dshweb.pools.forms import ArrangeKeyForm, KeyForm, KeyLabelForm, PasteForm, RegroupKeyForm, ReplaceKeyForm
from dshweb.pools.models import Key, Pool
from dshweb.pools.views import pool_pages


def preview_keys(request: PageRequest, name: str) -> HttpResponse:
    found = keys.preview(pools.get(name), valid(PasteForm(request.POST)).cleaned_data["text"])
    counts = Counter(item.status for item in found)
    return render(request, "pools/_preview.html", {"found": found, "counts": dict(counts)})


def add_keys(request: PageRequest, name: str) -> HttpResponse:
    found = keys.add(pools.get(name), valid(PasteForm(request.POST)).cleaned_data["text"], by=request.user)
    message = _("Keys added: %(new)d. Left out: %(duplicate)d duplicate, %(unusable)d unusable.")
    messages.success(request, message % Counter(item.status for item in found))
    return redirect("pool", name)


def arrange_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    """Move or pause a key. A move starts from where the key is now, which may not be where the page showed it."""
    with _posted_key(ArrangeKeyForm(request.POST), name, key_id) as (key, data):
        if data["move"]:
            positions = {"first": 0, "up": key.position - 1, "down": key.position + 1}
            keys.update(key.pool, key_id, position=positions.get(data["move"]), by=request.user)
        else:
            keys.update(key.pool, key_id, paused=data["paused"], by=request.user)
    return pool_pages.poll_pool(request, name)


def show_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    pool = pools.get(name)
    if request.method == "POST":
        return _save_label(request, name, key_id)
    context = _context(pool, keys.get(pool, key_id))
    if "regroup" in request.GET:  # a pool can hold thousands, so they are listed only on request
        others = pool.keys.exclude(pk=key_id).exclude(account=None).order_by("position")
        return render(request, "pools/_regroup.html", context | {"others": others.values("pk", "mask", "label")})
    return render(request, "pools/key.html", context)


def poll_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    pool = pools.get(name)
    key = pool.keys.filter(pk=key_id).first()
    if key is None or key.mask != request.GET.get("seen", key.mask):
        return render(request, "pools/_key_gone.html", {"pool": pool, "successor": key})
    return render(request, "pools/_key_live.html", _context(pool, key) | {"oob": True})


def reinstate_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(KeyForm(request.POST), name, key_id) as (key, _data):
        keys.reinstate(key.pool, key_id, by=request.user)
    return redirect("pool", name)


def replace_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(ReplaceKeyForm(request.POST), name, key_id) as (key, data):
        keys.replace(key.pool, key_id, data["text"], by=request.user)
    messages.success(request, _("The key was replaced."))
    return redirect("pool", name)


def regroup_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(RegroupKeyForm(request.POST), name, key_id) as (key, data):
        account_questions.regroup_key(key.pool, key_id, data["other"], by=request.user)
    return redirect("pool", name)


def delete_key(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _posted_key(KeyForm(request.POST), name, key_id) as (key, _data):
        keys.delete(key.pool, key_id, by=request.user)
    messages.success(request, _("The key was deleted."))
    return redirect("pool", name)


def _save_label(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    """After a conflict the form has seen the other person's label, so saving again replaces it knowingly."""
    with _posted_key(KeyLabelForm(request.POST), name, key_id) as (key, data):
        try:
            keys.update(key.pool, key_id, label=data["label"], seen_label=data["seen_label"], by=request.user)
        except ConflictError as conflict:
            return render(request, "pools/_seen_label.html", {"key": key, "conflict": conflict}, status=conflict.status)
    return redirect("pool", name)


@contextmanager
def _posted_key(form: KeyForm, name: str, key_id: int) -> Iterator[tuple[Key, dict[str, Any]]]:
    """Give the key and the form's data under the write lock, unless the key is no longer the one on the page."""
    data = valid(form).cleaned_data
    with write_lock():
        key = keys.get(pools.get(name), key_id)
        if data["seen"] not in ("", key.mask):
            message = _("Someone has replaced this key with %(mask)s. Nothing was changed.")
            raise ConflictError(message % {"mask": key.mask})
        yield key, data


def _context(pool: Pool, key: Key) -> dict[str, Any]:
    others = pool.keys.exclude(pk=key.pk)
    return {
        "pool": pool,
        "row": next(iter(gauges.key_gauges(pool, pool.keys.filter(pk=key.pk))), None),
        "key": key,
        "mate": others.filter(account=key.account_id).first() if key.account_id else None,
        "last": not others.exists(),
    }
