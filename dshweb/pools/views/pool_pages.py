"""Pools, their gauges, and testing their keys."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.entries import loading, store
from dshweb.pools import account_questions, gauges, pools
from dshweb.pools.forms import AccountAnswerForm, KeyTestForm, StrategyForm
from dshweb.pools.models import Pool, Strategy
from dshweb.routing import routes
from dshweb.search import usage_checks
from dshweb.search.engine import run_on_engine

KEYS_PER_PAGE = 50


def list_pools(request: PageRequest) -> HttpResponse:
    context = {"pools": gauges.pool_gauges(Pool.objects.order_by("name")).items(), "oob": bool(request.htmx)}
    return render(request, "pools/_list.html" if request.htmx else "pools/index.html", context)


def show_pool(request: PageRequest, name: str) -> HttpResponse:
    return render(request, "pools/detail.html", _context(request, pools.get(name)))


def poll_pool(request: PageRequest, name: str, **more: Any) -> HttpResponse:
    """Draw every part of the page that can change."""
    return render(request, "pools/_live.html", _context(request, pools.get(name)) | more | {"oob": True})


def _context(request: PageRequest, pool: Pool) -> dict[str, Any]:
    entries, gauge = loading.list_entries(built_in_only=True), gauges.pool_gauge(pool)
    page = Paginator(pool.keys.order_by("position").only("pool"), KEYS_PER_PAGE).get_page(request.GET.get("page"))
    on_page = pool.keys.filter(pk__in=[key.pk for key in page])
    return {
        "pool": pool,
        "gauge": gauge,
        "page": page,
        "rows": gauges.key_gauges(pool, on_page.order_by("position")),
        "question": account_questions.get_question(pool, gauge.unsure_accounts[0]) if gauge.unsure_accounts else None,
        "users": [entry for entry in entries.values() if entry.pool_name == pool.name],
        "reader": routes.entry_for_usage_checks(entries, pool.name),
        "strategies": Strategy.choices,
    }


def set_strategy(request: PageRequest, name: str) -> HttpResponse:
    pools.set_strategy(pools.get(name), valid(StrategyForm(request.POST)).cleaned_data["strategy"], by=request.user)
    return HttpResponse(_("Saved."))


def refresh_pool(request: PageRequest, name: str) -> HttpResponse:
    return poll_pool(request, name, refresh=run_on_engine(request, usage_checks.refresh_pool, pools.get(name)))


def test_next_key(request: PageRequest, name: str) -> HttpResponse:
    """Test the next key. The answer shows the result and the progress, and asks for the key after it."""
    data = valid(KeyTestForm(request.POST)).cleaned_data
    pool, done = pools.get(name), data["done"]
    checks = run_on_engine(
        request, usage_checks.check_keys, pool, list(pool.keys.order_by("position")[done : done + 1])
    )
    tested = (data["tested"] or 0) + sum(not check.not_before for check in checks)
    rows = gauges.key_gauges(pool, pool.keys.filter(pk__in=[check.key.pk for check in checks]))
    progress = {"done": done + len(checks), "tested": tested, "total": pool.keys.count(), "first": not done}
    return render(
        request, "pools/_test.html", {"pool": pool, "checks": list(zip(checks, rows, strict=False))} | progress
    )


def answer_question(request: PageRequest, name: str) -> HttpResponse:
    data = valid(AccountAnswerForm(request.POST)).cleaned_data
    account_questions.record_answer(
        pools.get(name), data["account"], shared=data["shared"], seen=data["seen"], by=request.user
    )
    return poll_pool(request, name)


def delete_pool(request: PageRequest, name: str) -> HttpResponse:
    store.delete_unused_pool(name, by=request.user)
    messages.success(request, _("Deleted %(id)s.") % {"id": name})
    return redirect("pools")
