"""What a worker keeps in memory, and the check at each request that it is still current."""

from dataclasses import dataclass, field

from dshweb.core.db.locks import current_config_version
from dshweb.entries import snapshots
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.routing import routes
from dshweb.routing.routes import Route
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
        return cls(
            current_config_version(), snapshots.list_entries(built_in_only=True)
        )  # the version first: it may only be older

    def route(self, operation: Operation) -> Route:
        if operation not in self._routes:
            self._routes[operation] = routes.plan_route(self.entries, operation)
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
        if catalog is None or catalog.version != current_config_version():
            catalog = self._catalog = Catalog.load()
        if unseen := {digest for digest in digests if digest and digest not in catalog.tokens}:
            catalog.tokens |= {token.digest: token for token in tokens.of_active_members().filter(digest__in=unseen)}
        return [(catalog, catalog.tokens.get(digest)) for digest in digests]
