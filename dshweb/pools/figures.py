"""The figures of one key's reading, in one shape for credits, calls and balances."""

from datetime import datetime
from math import inf
from typing import NamedTuple

from dshweb.pools.models import Key


class Figures(NamedTuple):
    """A balance is negative usage under a limit of 0."""

    at: datetime
    key_used: float
    key_limit: float | None
    account_used: float
    account_limit: float | None

    @classmethod
    def of(cls, key: Key) -> "Figures | None":
        """None if the key has had no reading."""
        if key.read_at is None or key.account_reported is None:
            return None
        return cls(key.read_at, key.reported, key.cap, key.account_reported, key.account_cap)

    @property
    def key_left(self) -> float:
        return inf if self.key_limit is None else self.key_limit - self.key_used

    @property
    def account_left(self) -> float:
        return inf if self.account_limit is None else self.account_limit - self.account_used

    @property
    def left(self) -> float:
        """What the key can still spend. It is infinite where the vendor has told of no limit."""
        return min(self.key_left, self.account_left)
