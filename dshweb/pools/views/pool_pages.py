"""Pools, their gauges, and testing their keys."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.core.forms import number
from dshweb.core.views.access import PageRequest
from dshweb.entries import snapshots, store
from dshweb.pools import account_questions, gauges, pools
from dshweb.pools.models import Pool, Strategy
from dshweb.routing import routes
from dshweb.search import usage_checks
from dshweb.search.engine import run_on_engine

KEYS_PER_PAGE = 50


def index(request: PageRequest) -> HttpResponse:
    polling = "HX-Request" in request.headers
    context = {"pools": gauges.pool_gauges(Pool.objects.order_by("name")).items(), "oob": polling}
    return render(request, "pools/_list.html" if polling else "pools/index.html", context)


def detail(request: PageRequest, name: str) -> HttpResponse:
    return render(request, "pools/detail.html", _context(request, pools.get(name)))


def live(request: PageRequest, name: str, **more: Any) -> HttpResponse:
    """Every part of the page that can change."""
    return render(request, "pools/_live.html", _context(request, pools.get(name)) | more | {"oob": True})


def _context(request: PageRequest, pool: Pool) -> dict[str, Any]:
    entries, gauge = snapshots.list_entries(built_in_only=True), gauges.pool_gauge(pool)
    page = Paginator(pool.keys.order_by("position").only("pool"), KEYS_PER_PAGE).get_page(request.GET.get("page"))
    on_page = pool.keys.filter(pk__in=[key.pk for key in page])
    return {
        "pool": pool,
        "gauge": gauge,
        "page": page,
        "rows": gauges.key_gauges(pool, on_page.order_by("position")),
        "question": account_questions.question(pool, gauge.unsure_accounts[0]) if gauge.unsure_accounts else None,
        "users": [entry for entry in entries.values() if entry.pool_name == pool.name],
        "reader": routes.entry_for_usage_checks(entries, pool.name),
        "strategies": Strategy.choices,
    }


def strategy(request: PageRequest, name: str) -> HttpResponse:
    chosen = request.POST.get("strategy", "")
    if chosen not in Strategy.values:
        raise InvalidInputError(_("There is no such strategy."))
    pools.set_strategy(pools.get(name), chosen, by=request.user)
    return HttpResponse(_("Saved."))


def refresh(request: PageRequest, name: str) -> HttpResponse:
    return live(request, name, refresh=run_on_engine(request, usage_checks.refresh_pool, pools.get(name)))


def test(request: PageRequest, name: str) -> HttpResponse:
    """Test the next key. The answer shows the result and the progress, and asks for the key after it."""
    pool, done = pools.get(name), number(request.POST, "done")
    checks = run_on_engine(
        request, usage_checks.check_keys, pool, list(pool.keys.order_by("position")[done : done + 1])
    )
    tested = (number(request.POST, "tested") if done else 0) + sum(not check.not_before for check in checks)
    rows = gauges.key_gauges(pool, pool.keys.filter(pk__in=[check.key.pk for check in checks]))
    progress = {"done": done + len(checks), "tested": tested, "total": pool.keys.count(), "first": not done}
    return render(
        request, "pools/_test.html", {"pool": pool, "checks": list(zip(checks, rows, strict=False))} | progress
    )


def answer(request: PageRequest, name: str) -> HttpResponse:
    account_id, shared = number(request.POST, "account"), request.POST.get("shared") == "true"
    account_questions.answer(pools.get(name), account_id, shared=shared, seen=request.POST.get("seen"), by=request.user)
    return live(request, name)


def delete(request: PageRequest, name: str) -> HttpResponse:
    store.delete_unused_pool(name, by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": name})
    return redirect("pools")
