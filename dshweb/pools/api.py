"""The API for key pools and their keys. No answer holds a key, only its mask."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AliasPath, BeforeValidator, Field

from dshweb.core.api import ABSENT, BY_VALUE, EDIT, KEYS, SEE, ApiRequest, ApiRouter, Number, RequestBody, ResponseBody
from dshweb.core.db.locks import write_and_notify_workers
from dshweb.entries import store
from dshweb.pools import account_questions, gauges, keys, pools
from dshweb.pools.models import MAX_RATE_CALLS, KeyState, Pool, RatePeriod, Strategy
from dshweb.search import usage_checks
from dshweb.search.engine import run_on_engine
from dshweb.usage import forecasts

router = ApiRouter()

Count = Annotated[int, BeforeValidator(len)]


class Rate(RequestBody):
    calls: int = Field(ge=1, le=MAX_RATE_CALLS)
    per: Annotated[RatePeriod, BY_VALUE]


class PoolChange(RequestBody):
    strategy: Annotated[Strategy, BY_VALUE] | None = None
    rate: Rate | None = Field(None, description="The most calls for each key. Null has that learnt from the vendor")


class PasteBody(RequestBody, component="Paste"):
    text: str


class KeyChange(RequestBody):
    label: str | None = None
    paused: bool | None = None
    position: int | None = Field(None, ge=0, description="From 0, which makes it the primary")
    text: str | None = Field(None, description="A key to replace it with")
    reinstate: bool = Field(False, description="End its suspension now")
    shares_account_with: int | None = Field(None, description="Another key's id, or null for an account of its own")


class KeyResponse(ResponseBody):
    used: Number
    limit: Number | None = Field(description="Its own or its account's, whichever it will meet first; null if unknown")
    remaining: Number | None = Field(description="Null is unknown, not unlimited")
    read_at: datetime | None = Field(
        validation_alias="checked_at", description="The time of its last successful usage check"
    )
    stale: bool = Field(description="Its figures are old, or its last usage check failed")
    id: int = Field(validation_alias=AliasPath("key", "pk"))
    masked: str = Field(validation_alias=AliasPath("key", "mask"))
    label: str = Field(validation_alias=AliasPath("key", "label"))
    position: int = Field(validation_alias=AliasPath("key", "position"), description="From 0, the primary")
    state: KeyState
    reason: str | None = Field(description="Why it is suspended")
    until: datetime | None = Field(description="When its suspension should end, if that is known")
    account: int | None = Field(description="Keys with the same number draw on one allowance at the vendor")
    read_error: str | None = Field(description="Why its last usage check failed")

    @classmethod
    def of(cls, gauge: gauges.KeyGauge, resets_at: datetime | None) -> Self:
        key = gauge.key
        refills_at = resets_at if key.check_may_reinstate else None
        return cls.from_object(
            gauge,
            used=round(key.used if gauge.used is None else gauge.used, 6),
            reason=key.reason if gauge.is_suspended else None,
            until={KeyState.COOLING: key.cooling_until, KeyState.SPENT: refills_at}.get(gauge.state),
            account=key.account_id,
            read_error=key.check_error or None,
        )


class PoolTotalsResponse(ResponseBody):
    name: str
    vendor: str
    strategy: str
    rate: Rate | None = Field(description="The most calls for each key, if an admin has set that")
    kind: str = Field(description="What the figures count: `credits`, `calls` or `balance`")
    currency: str = Field(default=ABSENT, description="Only for a balance")
    used: Number = Field(description="By the vendor's count, or by dshweb's where the vendor has none")
    limit: Number | None = Field(description="Null is unknown, not unlimited")
    remaining: Number | None = Field(description="Null is unknown, not unlimited")
    read_at: datetime | None = Field(
        validation_alias="checked_at", description="The time of the oldest usage check behind these figures"
    )
    stale: bool = Field(description="The figures are old, or a usage check is failing")
    at_least: bool = Field(description="The pool may have more credit than these figures show")
    counted: Number = Field(description="What dshweb itself has used in this billing period")
    resets_at: datetime | None = Field(description="The end of the billing period; null for a balance")

    @classmethod
    def of_forecast(cls, forecast: forecasts.Forecast, **fields: Any) -> Self:
        pool, gauge = forecast.pool, forecast.gauge
        counted = round(forecast.own_this_period.amount, 6)
        fields |= {"counted": counted, "used": counted if gauge.used is None else round(gauge.used, 6)}
        fields["rate"] = {"calls": pool.rate_calls, "per": pool.rate_period} if pool.rate_calls else None
        totals = cls.from_object(gauge, name=pool.name, vendor=pool.vendor_id, strategy=pool.strategy, **fields)
        if not gauge.currency:
            totals.model_fields_set.remove("currency")  # which leaves it out of the JSON
        return totals


class PoolResponse(PoolTotalsResponse):
    keys: list[KeyResponse]

    @classmethod
    def of(cls, pool: Pool, **fields: Any) -> Self:
        (forecast,) = forecasts.pool_forecasts([pool])
        key_gauges = gauges.key_gauges(pool, pool.keys.order_by("position"))
        listed = [KeyResponse.of(gauge, forecast.gauge.resets_at) for gauge in key_gauges]
        return cls.of_forecast(forecast, keys=listed, **fields)


class UnusableLineResponse(ResponseBody):
    line: int = Field(description="Its number in the pasted text, from 1")
    reason: str = Field(validation_alias="note")


class PasteResponse(PoolResponse):
    added: int
    duplicates: int
    unusable: list[UnusableLineResponse]


class UsageChecksResponse(ResponseBody):
    taken: Count = Field(validation_alias="checked", description="How many keys were checked successfully")
    failed: Count = Field(validation_alias="failures")
    waiting: int = Field(description="How many keys were left for later")
    not_before: datetime | None = Field(description="When the vendor's limit allows the next check, if it held one up")


class RefreshResponse(PoolResponse):
    readings: UsageChecksResponse


@router.get("/pools", auth=SEE)
def list_pools(request: ApiRequest) -> list[PoolTotalsResponse]:
    return [PoolTotalsResponse.of_forecast(forecast) for forecast in forecasts.pool_forecasts()]


@router.get("/pools/{name}", auth=EDIT)
def get_pool(request: ApiRequest, name: str) -> PoolResponse:
    return PoolResponse.of(pools.get(name))


@router.patch("/pools/{name}", auth=KEYS)
def change_pool(request: ApiRequest, name: str, body: PoolChange) -> PoolResponse:
    pool = pools.get(name)
    if body.strategy:
        pools.set_strategy(pool, body.strategy, by=request.auth)
    if body.rate:
        pools.set_rate(pool, body.rate.calls, body.rate.per, by=request.auth)
    elif "rate" in body.model_fields_set:
        pools.set_rate(pool, None, pool.rate_period, by=request.auth)
    return PoolResponse.of(pool)


@router.delete("/pools/{name}", auth=KEYS, response={204: None})
def delete_pool(request: ApiRequest, name: str) -> None:
    store.delete_unused_pool(name, by=request.auth)


@router.post("/pools/{name}/keys", auth=KEYS)
def add_keys(request: ApiRequest, name: str, body: PasteBody) -> PasteResponse:
    pool = pools.get(name)
    pasted = keys.add(pool, body.text, by=request.auth)
    counts = Counter(item.status for item in pasted)
    unusable = [item for item in pasted if item.status == "unusable"]
    return PasteResponse.of(pool, added=counts["new"], duplicates=counts["duplicate"], unusable=unusable)


@router.patch("/pools/{name}/keys/{int:key_id}", auth=KEYS)
def change_key(request: ApiRequest, name: str, key_id: int, body: KeyChange) -> PoolResponse:
    pool = pools.get(name)
    with write_and_notify_workers():
        keys.update(pool, key_id, label=body.label, paused=body.paused, position=body.position, by=request.auth)
        if body.text is not None:
            keys.replace(pool, key_id, body.text, by=request.auth)
        if body.reinstate:
            keys.reinstate(pool, key_id, by=request.auth)
        if "shares_account_with" in body.model_fields_set:
            account_questions.regroup_key(pool, key_id, body.shares_account_with, by=request.auth)
    return PoolResponse.of(pool)


@router.delete("/pools/{name}/keys/{int:key_id}", auth=KEYS)
def delete_key(request: ApiRequest, name: str, key_id: int) -> PoolResponse:
    pool = pools.get(name)
    keys.delete(pool, key_id, by=request.auth)
    return PoolResponse.of(pool)


@router.post("/pools/{name}/refresh", auth=KEYS)
def refresh_pool(request: ApiRequest, name: str) -> RefreshResponse:
    """Check each key's usage, as far as the vendor's limit on checks allows. `readings` says what came of it."""
    refresh = run_on_engine(request, usage_checks.refresh_pool, pools.get(name))
    return RefreshResponse.of(pools.get(name), readings=refresh)
