"""Pools and their keys. A key goes in, and only its mask ever comes out."""

from collections import Counter
from datetime import datetime
from typing import Literal

from ninja import Router, Status
from pydantic import Field

from dshweb.core.api import EDIT, KEYS, SEE, ApiRequest, RequestBody
from dshweb.core.db.locks import write_and_notify_workers
from dshweb.entries import store
from dshweb.pools import account_questions, gauges, keys, pools
from dshweb.pools.models import KeyState, Pool
from dshweb.search import usage_checks
from dshweb.search.engine import run_on_engine
from dshweb.usage import forecasts
from providers.replies import Json

router = Router()


class PoolChange(RequestBody):
    strategy: Literal["round-robin", "lowest-usage", "highest-usage", "primary-first"]


class Paste(RequestBody):
    text: str


class KeyChange(RequestBody):
    label: str | None = None
    paused: bool | None = None
    position: int | None = Field(None, ge=0, description="From 0, which makes it the primary")
    text: str | None = Field(None, description="A key to replace it with")
    reinstate: bool = Field(False, description="End its time on the bench now")
    shares_account_with: int | None = Field(None, description="Another key's id, or null for an account of its own")


@router.get("/pools", auth=SEE)
def list_pools(request: ApiRequest) -> list[Json]:
    return [_totals(forecast) for forecast in forecasts.pool_forecasts()]


@router.get("/pools/{name}", auth=EDIT)
def get_pool(request: ApiRequest, name: str) -> Json:
    return _whole(pools.get(name))


@router.patch("/pools/{name}", auth=KEYS)
def change_pool(request: ApiRequest, name: str, body: PoolChange) -> Json:
    pool = pools.get(name)
    pools.set_strategy(pool, body.strategy, by=request.auth)
    return _whole(pool)


@router.delete("/pools/{name}", auth=KEYS, response={204: None})
def delete_pool(request: ApiRequest, name: str) -> Status[None]:
    store.delete_unused_pool(name, by=request.auth)
    return Status(204, None)


@router.post("/pools/{name}/keys", auth=KEYS)
def add_keys(request: ApiRequest, name: str, body: Paste) -> Json:
    pool = pools.get(name)
    found = keys.add(pool, body.text, by=request.auth)
    counts = Counter(item.status for item in found)
    unusable = [{"line": item.line, "reason": item.note} for item in found if item.status == "unusable"]
    return _whole(pool) | {"added": counts["new"], "duplicates": counts["duplicate"], "unusable": unusable}


@router.patch("/pools/{name}/keys/{int:key_id}", auth=KEYS)
def change_key(request: ApiRequest, name: str, key_id: int, body: KeyChange) -> Json:
    pool = pools.get(name)
    with write_and_notify_workers():
        keys.update(pool, key_id, label=body.label, paused=body.paused, position=body.position, by=request.auth)
        if body.text is not None:
            keys.replace(pool, key_id, body.text, by=request.auth)
        if body.reinstate:
            keys.reinstate(pool, key_id, by=request.auth)
        if "shares_account_with" in body.model_fields_set:
            account_questions.correct(pool, key_id, body.shares_account_with, by=request.auth)
    return _whole(pool)


@router.delete("/pools/{name}/keys/{int:key_id}", auth=KEYS)
def delete_key(request: ApiRequest, name: str, key_id: int) -> Json:
    pool = pools.get(name)
    keys.delete(pool, key_id, by=request.auth)
    return _whole(pool)


@router.post("/pools/{name}/refresh", auth=KEYS)
def refresh_pool(request: ApiRequest, name: str) -> Json:
    """Take new readings where the vendor's limit on them allows. `readings` says what came of it."""
    done = run_on_engine(request, usage_checks.refresh_pool, pools.get(name))
    readings = {
        "taken": len(done.read),
        "failed": len(done.failures),
        "waiting": done.waiting,
        "notBefore": done.not_before,
    }
    return _whole(pools.get(name)) | {"readings": readings}


def _figures(gauge: gauges.Gauge, own_count: float) -> Json:
    """Where the vendor has no count of what was used, ours stands in."""
    return {
        "used": round(own_count if gauge.used is None else gauge.used, 6),
        "limit": gauge.limit,
        "remaining": gauge.remaining,
        "readAt": gauge.checked_at,
        "stale": gauge.stale,
    }


def _totals(forecast: forecasts.Forecast) -> Json:
    pool, gauge, counted = forecast.pool, forecast.gauge, round(forecast.own_this_period.amount, 6)
    about = {"name": pool.name, "vendor": pool.vendor_id, "strategy": pool.strategy, "kind": gauge.kind}
    about |= {"currency": gauge.currency} if gauge.currency else {}
    return (
        about | _figures(gauge, counted) | {"atLeast": gauge.at_least, "counted": counted, "resetsAt": gauge.resets_at}
    )


def _whole(pool: Pool) -> Json:
    (forecast,) = forecasts.pool_forecasts([pool])
    rows = gauges.key_gauges(pool, pool.keys.order_by("position"))
    return _totals(forecast) | {"keys": [_key(row, forecast.gauge.resets_at) for row in rows]}


def _key(row: gauges.KeyGauge, resets_at: datetime | None) -> Json:
    key = row.key
    until = {KeyState.COOLING: key.cooling_until, KeyState.SPENT: resets_at if key.shows_in_usage else None}
    return _figures(row, key.used) | {
        "id": key.pk,
        "masked": key.mask,
        "label": key.label,
        "position": key.position,
        "state": row.state,
        "reason": key.reason if row.is_suspended else None,
        "until": until.get(row.state),
        "account": key.account_id,
        "readError": key.check_error or None,
    }
