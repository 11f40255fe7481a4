"""The request and response bodies of the API for key pools."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from dshweb.core.api import ABSENT, Number, RequestBody, ResponseBody
from dshweb.pools.models import KeyState


class PoolChange(RequestBody):
    strategy: Literal["round-robin", "lowest-usage", "highest-usage", "primary-first"]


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
    read_at: datetime | None = Field(description="The time of its last successful usage check")
    stale: bool = Field(description="Its figures are old, or its last usage check failed")
    id: int
    masked: str
    label: str
    position: int = Field(description="From 0, the primary")
    state: KeyState
    reason: str | None = Field(description="Why it is suspended")
    until: datetime | None = Field(description="When its suspension should end, if that is known")
    account: int | None = Field(description="Keys with the same number draw on one allowance at the vendor")
    read_error: str | None = Field(description="Why its last usage check failed")


class PoolTotalsResponse(ResponseBody):
    name: str
    vendor: str
    strategy: str
    kind: str = Field(description="What the figures count: `credits`, `calls` or `balance`")
    currency: str = Field(default=ABSENT, description="Only for a balance")
    used: Number = Field(description="By the vendor's count, or by dshweb's where the vendor has none")
    limit: Number | None = Field(description="Null is unknown, not unlimited")
    remaining: Number | None = Field(description="Null is unknown, not unlimited")
    read_at: datetime | None = Field(description="The time of the oldest usage check behind these figures")
    stale: bool = Field(description="The figures are old, or a usage check is failing")
    at_least: bool = Field(description="The pool may have more credit than these figures show")
    counted: Number = Field(description="What dshweb itself has used in this billing period")
    resets_at: datetime | None = Field(description="The end of the billing period; null for a balance")


class PoolResponse(PoolTotalsResponse):
    keys: list[KeyResponse]


class UnusableLineResponse(ResponseBody):
    line: int = Field(description="Its number in the pasted text, from 1")
    reason: str


class PasteResponse(PoolResponse):
    added: int
    duplicates: int
    unusable: list[UnusableLineResponse]


class UsageChecksResponse(ResponseBody):
    taken: int = Field(description="How many keys were checked successfully")
    failed: int
    waiting: int = Field(description="How many keys were left for later")
    not_before: datetime | None = Field(description="When the vendor's limit allows the next check, if it held one up")


class RefreshResponse(PoolResponse):
    readings: UsageChecksResponse
