"""Putting a set-up's search keys into pools, and naming every credential that stays out."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.dsh.client.dsh_names import ADDON_KEY, ADDON_SEARCH_SWITCH, ADDON_STRATEGY_FILE, MODEL_KEY, TOKEN_VARIABLE
from dshweb.dsh.client.setup_files import Setup
from dshweb.dsh.setup_entries import EntryCandidate
from dshweb.dsh.setup_report import ImportedKeys, ImportReport, safe_name
from dshweb.pools import keys, pools
from dshweb.pools.models import Strategy
from dshweb.team.models import Member
from dshweb.team.permissions import Permission, may
from providers import secret, vendors
from providers.contract import Vendor

_STRATEGIES = {
    "rotate": Strategy.ROUND_ROBIN,
    "low-usage-first": Strategy.LOWEST_USAGE,
    "high-usage-first": Strategy.HIGHEST_USAGE,
    **{strategy.value: strategy for strategy in Strategy},
}


@dataclass(repr=False)
class KeyImporter:
    """Use this inside `write_and_notify_workers`."""

    setup: Setup
    report: ImportReport
    share_model_key: bool
    by: Member

    def add_keys(self, candidates: Iterable[EntryCandidate]) -> None:
        vendor_by_name = {name: vendor for vendor in vendors().values() for name in vendor.key_variables}
        for candidate in candidates:
            if (vendor := candidate.plugin.vendor) and vendor.takes_key:
                vendor_by_name.setdefault(candidate.pool_name, vendor)
                if candidate.literal_key:
                    self._add_to_pool(candidate.literal_key, vendor, candidate.pool_name, (candidate.id, "apiKey"))
        for name, value in sorted(self.setup.credentials.items()):  # so that X_API_KEY is pooled before X_API_KEYS
            if name == TOKEN_VARIABLE or secret.TOKEN_PREFIX in value:
                self.report.leave_out(_("A member's own dshweb token."), name)
            elif name in vendor_by_name:
                self._add_to_pool(value, vendor_by_name[name], name, (name,))
            elif name != ADDON_SEARCH_SWITCH:
                self.report.leave_out(_("Not a key for a search vendor."), name)
        for name in self.setup.outranked:
            self.report.leave_out(_("Its other value, which DSH does not use: .credentials.yaml wins."), name)
        for name in self.setup.records:
            self.report.leave_out(_("One of DSH's own sign-ins."), name)

    def set_strategy(self) -> None:
        """Only a pool that had no keys takes the imported strategy. One that is in use keeps what its admin chose."""
        if self.setup.strategy is None:
            return
        strategy = _STRATEGIES.get(str(self.setup.strategy))
        pool = pools.find(ADDON_KEY)
        added = sum(len(new.masks) for new in self.report.keys if pool and new.pool == pool.name)
        if strategy is None:
            self.report.leave_out(_("dshweb does not know this strategy."), ADDON_STRATEGY_FILE)
        elif pool and added and added == pool.keys.count():
            pools.set_strategy(pool, strategy, by=self.by)
            self.report.settings[f"{pool.name}.strategy"] = strategy.value
        elif pool is None or pool.strategy != strategy:
            why = _("A strategy comes only with a pool's first keys. Set it on the pool's page.")
            self.report.leave_out(why, ADDON_STRATEGY_FILE)

    def _add_to_pool(self, text: str, vendor: Vendor, name: str, source: tuple[str, ...]) -> None:
        try:
            self._check(text, vendor, name)
            pools.create_if_missing(name, vendor, by=self.by)
            pasted = keys.add(pools.get(name), text, by=self.by)
        except InvalidInputError as error:
            self.report.leave_out(error.message, *source)
            return
        for item in pasted:
            if item.note:
                self.report.leave_out(_("Part of it. %(why)s") % {"why": item.note}, *source)
        masks = [item.secret.mask for item in pasted if item.secret and item.status == "new"]
        duplicates = sum(item.status == "duplicate" for item in pasted)
        pool_name = safe_name(pools.canonical_name(name))
        self.report.keys.append(ImportedKeys(pool_name, ".".join(map(safe_name, source)), masks, duplicates))

    def _check(self, text: str, vendor: Vendor, name: str) -> None:
        if not text.strip():
            raise InvalidInputError(_("It is empty."))
        if not may(self.by, Permission.MANAGE_KEYS):
            raise InvalidInputError(_("Only admins can add keys."))
        is_model_key = MODEL_KEY in vendor.key_variables
        self.report.has_model_key |= is_model_key
        if (is_model_key and not self.share_model_key) or (not is_model_key and self.setup.holds_model_key(text)):
            raise InvalidInputError(_("This person's own model key."))
        if problem := pools.name_problem(name, vendor):
            raise InvalidInputError(problem)
