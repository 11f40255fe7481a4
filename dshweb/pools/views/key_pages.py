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
from dshweb.core.forms import number
from dshweb.core.views.access import PageRequest
from dshweb.pools import account_questions, gauges, keys, pools
from dshweb.pools.models import Key, Pool
from dshweb.pools.views import pool_pages


def preview(request: PageRequest, name: str) -> HttpResponse:
    found = keys.preview(pools.get(name), request.POST.get("text", ""))
    counts = Counter(item.status for item in found)
    return render(request, "pools/_preview.html", {"found": found, "counts": dict(counts)})


def add(request: PageRequest, name: str) -> HttpResponse:
    counts = Counter(item.status for item in keys.add(pools.get(name), request.POST.get("text", ""), by=request.user))
    messages.success(
        request, _("Keys added: %(new)d. Left out: %(duplicate)d duplicate, %(unusable)d unusable.") % counts
    )
    return redirect("pool", name)


def arrange(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    """A button in the key's row. A move is from where the key is now, which may not be where the page showed it."""
    with _as_seen(request, name, key_id) as key:
        if "move" in request.POST:
            places = {"first": 0, "up": key.position - 1, "down": key.position + 1}
            keys.update(key.pool, key_id, position=places.get(request.POST["move"]), by=request.user)
        else:
            keys.update(key.pool, key_id, paused=request.POST.get("paused") == "true", by=request.user)
    return pool_pages.live(request, name)


def detail(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    pool = pools.get(name)
    if request.method == "POST":
        return _save_label(request, name, key_id)
    context = _context(pool, keys.get(pool, key_id))
    if "regroup" in request.GET:  # a pool can hold thousands, so they are listed only on request
        others = pool.keys.exclude(pk=key_id).exclude(account=None).order_by("position")
        return render(request, "pools/_regroup.html", context | {"others": others.values("pk", "mask", "label")})
    return render(request, "pools/key.html", context)


def live(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    pool = pools.get(name)
    key = pool.keys.filter(pk=key_id).first()
    if key is None or key.mask != request.GET.get("seen", key.mask):
        return render(request, "pools/_key_gone.html", {"pool": pool, "successor": key})
    return render(request, "pools/_key_live.html", _context(pool, key) | {"oob": True})


def reinstate(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _as_seen(request, name, key_id) as key:
        keys.reinstate(key.pool, key_id, by=request.user)
    return redirect("pool", name)


def replace(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _as_seen(request, name, key_id) as key:
        keys.replace(key.pool, key_id, request.POST.get("text", ""), by=request.user)
    messages.success(request, _("The key was replaced."))
    return redirect("pool", name)


def regroup(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    other = number(request.POST, "other") if request.POST.get("other") else None
    with _as_seen(request, name, key_id) as key:
        account_questions.correct(key.pool, key_id, other, by=request.user)
    return redirect("pool", name)


def delete(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    with _as_seen(request, name, key_id) as key:
        keys.delete(key.pool, key_id, by=request.user)
    messages.success(request, _("The key was deleted."))
    return redirect("pool", name)


def _save_label(request: PageRequest, name: str, key_id: int) -> HttpResponse:
    """After a conflict the form has seen the other person's label, so saving again replaces it knowingly."""
    label, seen_label = request.POST.get("label", ""), request.POST.get("seen_label")
    with _as_seen(request, name, key_id) as key:
        try:
            keys.update(key.pool, key_id, label=label, seen_label=seen_label, by=request.user)
        except ConflictError as conflict:
            return render(request, "pools/_seen_label.html", {"key": key, "conflict": conflict}, status=conflict.status)
    return redirect("pool", name)


@contextmanager
def _as_seen(request: PageRequest, name: str, key_id: int) -> Iterator[Key]:
    """A replacement takes over its key's id, so a page also posts the mask of the key that it showed."""
    with write_lock():
        key = keys.get(pools.get(name), key_id)
        if key.mask != request.POST.get("seen", key.mask):
            raise ConflictError(
                _("Someone has replaced this key with %(mask)s. Nothing was changed.") % {"mask": key.mask}
            )
        yield key


def _context(pool: Pool, key: Key) -> dict[str, Any]:
    others = pool.keys.exclude(pk=key.pk)
    return {
        "pool": pool,
        "row": next(iter(gauges.key_gauges(pool, pool.keys.filter(pk=key.pk))), None),
        "key": key,
        "mate": others.filter(account=key.account_id).first() if key.account_id else None,
        "last": not others.exists(),
    }
