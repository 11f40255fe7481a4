"""Finding, making and changing pools."""

import re
import time

from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers, write_lock
from dshweb.core.errors import InvalidInputError, must_exist
from dshweb.pools.models import Pool, StoredPace
from dshweb.team import audit, labels
from dshweb.team.models import Member
from providers import vendors
from providers.contract import Vendor

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")


def _vendor_of_variable(name: str) -> Vendor | None:
    return next((vendor for vendor in vendors().values() if name in vendor.key_variables), None)


def canonical_name(name: str) -> str:
    """All of a vendor's key variables, such as ACME_API_KEY and ACME_API_KEYS, name one pool: that of the first."""
    vendor = _vendor_of_variable(name)
    return vendor.key_variables[0] if vendor else name


def find(name: str) -> Pool | None:
    return Pool.objects.filter(name=canonical_name(name)).first() if _NAME.fullmatch(name) else None


def get(name: str) -> Pool:
    return must_exist(find(name), _("There is no pool of that name. Saving an entry creates the pool that it names."))


def name_problem(name: str, vendor: Vendor) -> str:
    """Why an entry of this vendor may not name that pool, or "" if it may."""
    if not _NAME.fullmatch(name):
        return _("Use up to 64 letters, digits and underscores, not starting with a digit.")
    pool = find(name)
    if pool is None and (problem := labels.secret_problem(name)):
        return problem
    owner = pool.vendor if pool else _vendor_of_variable(name)
    if owner in (None, vendor):
        return ""
    return _("That pool is for %(owner)s keys, not %(vendor)s.") % {"owner": owner.name, "vendor": vendor.name}


def create_if_missing(name: str, vendor: Vendor, *, by: Member | None) -> None:
    """Call this inside `write_and_notify_workers`, once `name_problem` has found nothing wrong."""
    if find(name) is None:
        Pool.objects.create(name=canonical_name(name), vendor_id=vendor.id)
        audit.record(by, "pool.create", canonical_name(name), vendor.id)


def set_strategy(pool: Pool, strategy: str, *, by: Member | None) -> None:
    with write_and_notify_workers():
        if Pool.objects.filter(pk=pool.pk).exclude(strategy=strategy).update(strategy=strategy):
            audit.record(by, "pool.strategy", pool.name, strategy)
    pool.strategy = strategy


def set_rate(pool: Pool, calls: int | None, period: str, *, by: Member | None) -> None:
    """`calls` is None to have the rate learnt from the vendor's refusals."""
    with write_and_notify_workers():
        changed = Pool.objects.filter(pk=pool.pk).exclude(rate_calls=calls, rate_period=period)
        if changed.update(rate_calls=calls, rate_period=period):
            audit.record(by, "pool.rate", pool.name, f"{calls} a {period}" if calls else "learnt")
    pool.rate_calls, pool.rate_period = calls, period


def delete_old_paces() -> None:
    """By then nothing is left of what was learnt."""
    with write_lock():
        StoredPace.objects.filter(free_at__lt=time.time() - 24 * 3600).delete()


def delete_empty(pool: Pool, *, by: Member) -> None:
    """Call this inside `write_and_notify_workers`, for a pool that no entry names."""
    if pool.keys.exists():
        raise InvalidInputError(_("Delete the pool's keys first."))
    audit.record(by, "pool.delete", pool.name)
    pool.delete()
