"""What a wire format provides: its routes, and the shape of its errors."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from dshweb.entries.snapshots import Snapshot
from dshweb.routing import routes
from dshweb.search.attempts import Errand
from dshweb.search.engine import Engine
from providers.contract import Operation, QueryParams
from providers.replies import Json


@dataclass(slots=True)
class GatewayRequest:
    engine: Engine
    errand: Errand
    query: QueryParams
    body: Json

    def named_entry(self, operation: Operation) -> Snapshot | None:
        name = self.body.get("entry")
        return None if name is None else routes.named_entry(self.errand.catalog.entries, operation, str(name))


Handler = Callable[[GatewayRequest], Awaitable[Any]]  # gives JSON, as bytes or as data


class Endpoint(NamedTuple):
    handler: Handler
    operation: Operation | None = None  # what the ledger counts it as; None if it is no call to a vendor


@dataclass(frozen=True)
class ClientFormat:
    base: str
    via: str  # its name in the ledger
    routes: dict[tuple[str, str], Endpoint]  # an allow-list, by method and path
    refusal: Callable[[int, str, str], tuple[int, Json]]
    native: bool = False  # the client speaks the vendor's format, and can read the vendor's own errors
