"""The first stage: who is calling, and the team's configuration as it stands at that moment."""

from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.db.locks import current_config_version
from dshweb.core.db.threads import Batcher
from dshweb.entries import loading
from dshweb.entries.snapshots import Entries
from dshweb.routing import routes
from dshweb.routing.routes import Route
from dshweb.team import tokens
from dshweb.team.models import Member, Token
from providers.contract import Operation


@dataclass
class CachedConfig:
    """What a worker keeps in memory until the config version changes. A call uses one from start to finish."""

    version: str
    entries: Entries
    tokens: dict[str, Token] = field(default_factory=dict)  # by digest; only those that have been presented
    _routes: dict[Operation, Route] = field(default_factory=dict)

    def route(self, operation: Operation) -> Route:
        if operation not in self._routes:
            self._routes[operation] = routes.plan_route(self.entries, operation)
        return self._routes[operation]


@dataclass(slots=True)
class Caller:
    member: Member
    token: Token | None  # a connection test comes from a signed-in page, and has none
    via: str  # the client's format, or CONNECTION_TEST
    config: CachedConfig


class StaleConfigError(Exception):
    """The config has changed since the caller was authenticated, so nothing was done. Authenticate again."""


class ConfigCache:
    """A token that is in memory is accepted without asking the database. That is safe because every call then writes
    to the ledger before it is sent or answered, and that write checks the config version.
    """

    def __init__(self) -> None:
        self._config: CachedConfig | None = None
        self._reader = Batcher(self._look_up)

    async def close(self) -> None:
        await self._reader.close()

    async def current(self) -> CachedConfig:
        config, _no_token = await self._reader.submit("")
        return config

    async def authenticate(self, digest: str, via: str, *, from_memory: bool = False) -> Caller:
        """`digest` is that of the token that was presented, which is never logged: it may be someone's model key."""
        config = self._config
        token = config.tokens.get(digest) if config and from_memory else None
        if config is None or token is None:
            config, token = await self._reader.submit(digest)
        if token is None or token.expired:
            raise CallError(Cause.BAD_TOKEN, _("The dshweb token is missing, wrong, expired or revoked."))
        return Caller(token.member, token, via, config)

    def _look_up(self, digests: list[str]) -> list[tuple[CachedConfig, Token | None]]:
        """Find a batch of tokens, each with the current config. It usually takes one small query for them all."""
        version = current_config_version()  # read first, so that a change made while we load is noticed next time
        if self._config is None or self._config.version != version:
            self._config = CachedConfig(version, loading.list_entries(built_in_only=True))
        known = self._config.tokens
        if unknown := {digest for digest in digests if digest and digest not in known}:
            known |= {token.digest: token for token in tokens.of_active_members().filter(digest__in=unknown)}
        return [(self._config, known.get(digest)) for digest in digests]
