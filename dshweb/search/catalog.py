"""What a worker keeps in memory, and the check at each request that it is still current."""

from dataclasses import dataclass, field

from dshweb.db.locks import current_version
from dshweb.entries import routing, snapshots
from dshweb.entries.plugins import WEB
from dshweb.entries.routing import Route
from dshweb.entries.snapshots import Snapshot
from dshweb.team import tokens
from dshweb.team.models import Token
from providers.contract import Operation


@dataclass
class Catalog:
    """The entries and tokens at one version. A search uses one catalog from start to finish."""

    version: str
    entries: dict[str, Snapshot]
    tokens: dict[str, Token] = field(default_factory=dict)  # by digest; those seen at this version
    _routes: dict[Operation, Route] = field(default_factory=dict)

    @classmethod
    def load(cls) -> "Catalog":
        return cls(current_version(), snapshots.every(built_in_only=True))  # the version first: it may only be older

    def route(self, operation: Operation) -> Route:
        if operation not in self._routes:
            self._routes[operation] = routing.route(self.entries, operation)
        return self._routes[operation]

    @property
    def queue_limits(self) -> tuple[int, int]:
        web = self.entries[WEB].value
        return web["maxActive"], web["maxWaiting"]


class Lookup:
    """Finds each batch of tokens in a current catalog, usually with one small query for them all."""

    def __init__(self) -> None:
        self._catalog: Catalog | None = None

    def __call__(self, digests: list[str]) -> list[tuple[Catalog, Token | None]]:
        catalog = self._catalog
        if catalog is None or catalog.version != current_version():
            catalog = self._catalog = Catalog.load()
        if unseen := {digest for digest in digests if digest and digest not in catalog.tokens}:
            catalog.tokens |= {token.digest: token for token in tokens.of_active_members().filter(digest__in=unseen)}
        return [(catalog, catalog.tokens.get(digest)) for digest in digests]
