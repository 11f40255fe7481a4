"""An entry as it stands: its layers, the value in effect, and whether it can serve. None of it needs the network."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import TextChoices
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dshweb.core import merging
from dshweb.core.causes import CallError, Cause
from dshweb.core.environment import origin_of
from dshweb.core.errors import NotFoundError
from dshweb.core.outbound import guard
from dshweb.entries.plugins import Plugin
from dshweb.pools import paste, pools
from dshweb.pools.models import Pool
from dshweb.schemaforms import documents, validation
from dshweb.schemaforms.documents import Config, ConfigPath
from providers.contract import Operation, Vendor
from providers.secret import Secret


class KeySource(TextChoices):
    """Where an entry's key comes from, in order of precedence."""

    LITERAL = "literal", gettext_lazy("the entry's own key")
    POOL = "pool", gettext_lazy("its pool")
    ENVIRONMENT = "environment", gettext_lazy("the server's environment")
    KEYLESS = "keyless", gettext_lazy("keyless mode")
    NONE = "none", gettext_lazy("no key")


@dataclass(frozen=True)
class EntryContext:
    """What decides whether an entry can serve, apart from its own config."""

    pools: Mapping[str, Pool]
    pools_with_keys: Collection[str]  # whatever state those keys are in
    approved_origins: Collection[tuple[str, str]]  # each is a vendor's id and an origin
    stand_ins: Mapping[str, str]  # the id of each operation's stand-in


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot:
    """An entry at one revision. `base`, `user` and `value` hold secrets, which `plugin.marks` can withhold."""

    id: str
    plugin: Plugin
    enabled: bool
    revision: int
    base: Config
    user: Config
    context: EntryContext
    shared: bool = False
    saved_at: datetime | None = None

    @cached_property
    def value(self) -> Config:
        return merging.merge(self.plugin.shape.defaults, self.base, self.user)

    def has_same_layers(self, other: "Snapshot") -> bool:
        return documents.json_equal([self.base, self.user], [other.base, other.user])

    @cached_property
    def secret_paths(self) -> list[ConfigPath]:
        return list(self.plugin.marks.find_secrets(self.value))

    @cached_property
    def problems(self) -> dict[ConfigPath, str]:
        """What the schema refuses. A default can supply a required field, and an invalid default is not reported."""
        rules, marks = self.plugin.linked_schema, self.plugin.marks
        stored = validation.find_problems(rules, marks, merging.merge(self.base, self.user))
        with_defaults = validation.find_problems(rules, marks, self.value) if stored else {}
        if not with_defaults:
            return {}
        return {path: problem for path, problem in stored.items() if path in with_defaults} or stored

    @property
    def vendor(self) -> Vendor:
        if self.plugin.vendor is None:
            raise NotFoundError(_("The entry %(id)s only holds settings; it has no vendor.") % {"id": self.id})
        return self.plugin.vendor

    @cached_property
    def pool_name(self) -> str:
        """DSH reads `apiKeyEnv` as the name of a variable. Here it is the name of the entry's pool."""
        return pools.canonical_name(self.value["apiKeyEnv"]) if self.plugin.takes_key else ""

    @cached_property
    def pool(self) -> Pool | None:
        return self.context.pools.get(self.pool_name)

    @cached_property
    def base_url_problem(self) -> str:
        """Why its base URL cannot be used, or ""."""
        if self.plugin.vendor is None:
            return ""
        if self._lacks_opt_in:
            return _("The base URL is not the vendor's own, and allowCustomBaseURL is off.")
        return guard.url_problem(self.vendor.base_url(self.value), self.vendor, self.context.approved_origins)

    @property
    def has_custom_base(self) -> bool:
        return self.vendor.base_url(self.value) != self.vendor.default_base

    @property
    def _lacks_opt_in(self) -> bool:
        return self.value.get("allowCustomBaseURL") is False and self.has_custom_base

    def call_error(self, operation: Operation) -> CallError | None:
        """Why its settings keep it from making such a call. Its pool's keys are judged by `pools.key_states`."""
        if self.base_url_problem:
            remedy = self._base_url_remedy()
            return CallError(Cause.BLOCKED_ADDRESS, self.base_url_problem, remedy=remedy, entry_id=self.id)
        if self.key_source in (KeySource.NONE, KeySource.KEYLESS) and operation not in self.vendor.keyless:
            message = _("%(id)s has no key: the pool %(pool)s is empty, and the server has no %(variable)s.")
            names = {"id": self.id, "pool": self.pool_name, "variable": self.vendor.key_variables[0]}
            return CallError(Cause.NO_KEY, message % names, entry_id=self.id)
        return None

    def _base_url_remedy(self) -> str:
        if self._lacks_opt_in:
            return _("Reset the base URL, or tick “Allow a custom base URL”.")
        origin = origin_of(self.vendor.base_url(self.value))
        if origin is None:
            return _("Correct the base URL, or reset it.")
        if guard.is_public_https(origin):
            return _("Reset the base URL, or have an admin approve it under Origins.")
        return _("Reset the base URL, or list its origin in DSHWEB_TRUSTED_UPSTREAMS and restart.")

    @cached_property
    def credentials(self) -> tuple[KeySource, tuple[Secret, ...]]:
        """Where its key comes from, with the keys themselves unless they are in a pool."""
        if literal := self.value.get("apiKey"):
            return KeySource.LITERAL, (Secret(literal),)
        if self.pool_name in self.context.pools_with_keys:
            return KeySource.POOL, ()
        if keys := paste.keys_in_variable(" ".join(os.environ.get(name, "") for name in self.vendor.key_variables)):
            return KeySource.ENVIRONMENT, keys
        return KeySource.KEYLESS if Operation.SEARCH in self.vendor.keyless else KeySource.NONE, ()

    @property
    def key_source(self) -> KeySource:
        return self.credentials[0] if self.plugin.vendor else KeySource.NONE

    @property
    def available(self) -> bool:
        """Whether routing may choose it. It may still lack a key."""
        return self.enabled and not self.base_url_problem

    @property
    def availability_settings(self) -> tuple[bool, str, bool]:
        """Everything in a vendor's entry that `available` depends on. A save that keeps these cannot move calls."""
        return self.enabled, self.vendor.base_url(self.value), self._lacks_opt_in

    @property
    def ready(self) -> bool:
        """Available, and with any key that it needs, whatever state that key is in. Without a vendor: on and valid."""
        return self.enabled and not (self.call_error(Operation.SEARCH) if self.plugin.vendor else self.problems)


Entries = Mapping[str, Snapshot]
