"""Operations on key pools and their keys. No answer holds a key, only its mask."""

from collections import Counter
from datetime import datetime

from dshweb.core.api import EDIT, KEYS, SEE, ApiRequest, ApiRouter
from dshweb.core.db.locks import write_and_notify_workers
from dshweb.entries import store
from dshweb.pools import account_questions, gauges, keys, pools
from dshweb.pools.api import pool_schemas as schemas
from dshweb.pools.models import KeyState, Pool
from dshweb.search import usage_checks
from dshweb.search.engine import run_on_engine
from dshweb.usage import forecasts

router = ApiRouter()


@router.get("/pools", auth=SEE)
def list_pools(request: ApiRequest) -> list[schemas.PoolTotalsResponse]:
    return [_totals_response(forecast) for forecast in forecasts.pool_forecasts()]


@router.get("/pools/{name}", auth=EDIT)
def get_pool(request: ApiRequest, name: str) -> schemas.PoolResponse:
    return _pool_response(pools.get(name))


@router.patch("/pools/{name}", auth=KEYS)
def change_pool(request: ApiRequest, name: str, body: schemas.PoolChange) -> schemas.PoolResponse:
    pool = pools.get(name)
    pools.set_strategy(pool, body.strategy, by=request.auth)
    return _pool_response(pool)


@router.delete("/pools/{name}", auth=KEYS, response={204: None})
def delete_pool(request: ApiRequest, name: str) -> None:
    store.delete_unused_pool(name, by=request.auth)


@router.post("/pools/{name}/keys", auth=KEYS)
def add_keys(request: ApiRequest, name: str, body: schemas.PasteBody) -> schemas.PasteResponse:
    pool = pools.get(name)
    pasted = keys.add(pool, body.text, by=request.auth)
    counts = Counter(item.status for item in pasted)
    unusable = [
        schemas.UnusableLineResponse(line=item.line, reason=item.note) for item in pasted if item.status == "unusable"
    ]
    return schemas.PasteResponse(
        **_pool_response(pool).given_fields(), added=counts["new"], duplicates=counts["duplicate"], unusable=unusable
    )


@router.patch("/pools/{name}/keys/{int:key_id}", auth=KEYS)
def change_key(request: ApiRequest, name: str, key_id: int, body: schemas.KeyChange) -> schemas.PoolResponse:
    pool = pools.get(name)
    with write_and_notify_workers():
        keys.update(pool, key_id, label=body.label, paused=body.paused, position=body.position, by=request.auth)
        if body.text is not None:
            keys.replace(pool, key_id, body.text, by=request.auth)
        if body.reinstate:
            keys.reinstate(pool, key_id, by=request.auth)
        if "shares_account_with" in body.model_fields_set:
            account_questions.regroup_key(pool, key_id, body.shares_account_with, by=request.auth)
    return _pool_response(pool)


@router.delete("/pools/{name}/keys/{int:key_id}", auth=KEYS)
def delete_key(request: ApiRequest, name: str, key_id: int) -> schemas.PoolResponse:
    pool = pools.get(name)
    keys.delete(pool, key_id, by=request.auth)
    return _pool_response(pool)


@router.post("/pools/{name}/refresh", auth=KEYS)
def refresh_pool(request: ApiRequest, name: str) -> schemas.RefreshResponse:
    """Check each key's usage, as far as the vendor's limit on checks allows. `readings` says what came of it."""
    refresh = run_on_engine(request, usage_checks.refresh_pool, pools.get(name))
    checks = schemas.UsageChecksResponse(
        taken=len(refresh.read), failed=len(refresh.failures), waiting=refresh.waiting, not_before=refresh.not_before
    )
    return schemas.RefreshResponse(**_pool_response(pools.get(name)).given_fields(), readings=checks)


def _totals_response(forecast: forecasts.Forecast) -> schemas.PoolTotalsResponse:
    pool, gauge = forecast.pool, forecast.gauge
    counted = round(forecast.own_this_period.amount, 6)
    totals = schemas.PoolTotalsResponse(
        name=pool.name,
        vendor=pool.vendor_id,
        strategy=pool.strategy,
        kind=gauge.kind,
        used=counted if gauge.used is None else round(gauge.used, 6),
        limit=gauge.limit,
        remaining=gauge.remaining,
        read_at=gauge.checked_at,
        stale=gauge.stale,
        at_least=gauge.at_least,
        counted=counted,
        resets_at=gauge.resets_at,
    )
    if gauge.currency:
        totals.currency = gauge.currency
    return totals


def _pool_response(pool: Pool) -> schemas.PoolResponse:
    (forecast,) = forecasts.pool_forecasts([pool])
    key_gauges = gauges.key_gauges(pool, pool.keys.order_by("position"))
    key_responses = [_key_response(gauge, forecast.gauge.resets_at) for gauge in key_gauges]
    return schemas.PoolResponse(**_totals_response(forecast).given_fields(), keys=key_responses)


def _key_response(gauge: gauges.KeyGauge, resets_at: datetime | None) -> schemas.KeyResponse:
    key = gauge.key
    suspension_ends = {KeyState.COOLING: key.cooling_until, KeyState.SPENT: resets_at if key.shows_in_usage else None}
    return schemas.KeyResponse(
        used=round(key.used if gauge.used is None else gauge.used, 6),
        limit=gauge.limit,
        remaining=gauge.remaining,
        read_at=gauge.checked_at,
        stale=gauge.stale,
        id=key.pk,
        masked=key.mask,
        label=key.label,
        position=key.position,
        state=gauge.state,
        reason=key.reason if gauge.is_suspended else None,
        until=suspension_ends.get(gauge.state),
        account=key.account_id,
        read_error=key.check_error or None,
    )
