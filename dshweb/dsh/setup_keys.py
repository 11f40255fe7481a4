"""Putting a set-up's search keys into pools, and naming every credential that stays out."""

from collections.abc import Iterable

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.dsh.bundles import MODEL_KEY, TAVILY_SWITCH
from dshweb.dsh.client.envfile import TOKEN
from dshweb.dsh.client.setup_files import Setup
from dshweb.dsh.setup_entries import EntryCandidate
from dshweb.dsh.setup_report import ImportedKeys, ImportReport, safe_name
from dshweb.pools import keys, pools
from dshweb.pools.models import Strategy
from dshweb.team import tokens
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from providers import vendors
from providers.contract import Vendor

_STRATEGIES = {
    "rotate": Strategy.ROUND_ROBIN,
    "low-usage-first": Strategy.LOWEST_USAGE,
    "high-usage-first": Strategy.HIGHEST_USAGE,
    **{strategy.value: strategy for strategy in Strategy},
}


class KeyImporter:
    """Call these inside `changing`."""

    def __init__(self, setup: Setup, outcome: ImportReport, *, model_key: bool, by: Member) -> None:
        self._setup, self._outcome, self._model_key, self._by = setup, outcome, model_key, by

    def add(self, candidates: Iterable[EntryCandidate]) -> None:
        owners = {name: vendor for vendor in vendors().values() for name in vendor.key_variables}
        for one in candidates:
            if vendor := one.plugin.vendor:
                owners.setdefault(one.reference, vendor)
                if one.literal_key:
                    self._pool(one.literal_key, vendor, one.reference, (one.id, "apiKey"))
        for name, value in sorted(self._setup.credentials.items()):  # TAVILY_API_KEY, the primary, before its list
            if name == TOKEN or tokens.PREFIX in value:
                self._outcome.leave_out(_("A member's own dshweb token."), name)
            elif name in owners:
                self._pool(value, owners[name], name, (name,))
            elif name != TAVILY_SWITCH:
                self._outcome.leave_out(_("Not a key for a search vendor."), name)
        for name in self._setup.outranked:
            self._outcome.leave_out(_("Its other value, which DSH does not use: .credentials.yaml wins."), name)
        for name in self._setup.records:
            self._outcome.leave_out(_("One of DSH's own sign-ins."), name)

    def set_strategy(self) -> None:
        """Only a pool that had no keys takes it: one that is in use keeps what its admin chose."""
        if self._setup.strategy is None:
            return
        strategy = _STRATEGIES.get(str(self._setup.strategy))
        pool = pools.find("TAVILY_API_KEY")
        added = sum(len(new.masks) for new in self._outcome.keys if pool and new.pool == pool.name)
        if strategy is None:
            self._outcome.leave_out(_("dshweb does not know this strategy."), "tavily-manager.json")
        elif pool and added and added == pool.keys.count():
            pools.set_strategy(pool, strategy, by=self._by)
            self._outcome.settings[f"{pool.name}.strategy"] = strategy.value
        elif pool is None or pool.strategy != strategy:
            why = _("A strategy comes only with a pool's first keys. Set it on the pool's page.")
            self._outcome.leave_out(why, "tavily-manager.json")

    def _pool(self, text: str, vendor: Vendor, name: str, source: tuple[str, ...]) -> None:
        try:
            self._check(text, vendor, name)
            pools.ensure(name, vendor, by=self._by)
            found = keys.add(pools.get(name), text, by=self._by)
        except InvalidInputError as refusal:
            self._outcome.leave_out(refusal.message, *source)
            return
        for item in found:
            if item.note:
                self._outcome.leave_out(_("Part of it. %(why)s") % {"why": item.note}, *source)
        masks = [item.secret.mask for item in found if item.secret and item.status == "new"]
        duplicates = sum(item.status == "duplicate" for item in found)
        self._outcome.keys.append(
            ImportedKeys(safe_name(pools.canonical_name(name)), ".".join(map(safe_name, source)), masks, duplicates)
        )

    def _check(self, text: str, vendor: Vendor, name: str) -> None:
        if not text.strip():
            raise InvalidInputError(_("It is empty."))
        if not may(self._by, Permission.MANAGE_KEYS):
            raise InvalidInputError(_("Only admins can add keys."))
        runs_models = MODEL_KEY in vendor.key_variables
        self._outcome.has_model_key |= runs_models
        own = self._setup.credentials.get(MODEL_KEY, "").strip()
        if (runs_models and not self._model_key) or (not runs_models and own and own in text):
            raise InvalidInputError(_("This person's own model key."))
        if problem := pools.name_problem(name, vendor):
            raise InvalidInputError(problem)
