"""What to do about a failure. A remedy never names a setting that the entry lacks or already has right."""

from django.utils.translation import gettext as _

from dshweb.core.causes import ADVICE, CallError, Cause
from dshweb.entries.snapshots import KeySource, Snapshot


def add_remedy(failure: CallError, entry: Snapshot) -> CallError:
    """Give the failure a remedy that fits the entry, unless it has one of its own."""
    failure.own_remedy = failure.own_remedy or remedy_for(failure.cause, entry)
    return failure


def remedy_for(cause: Cause, entry: Snapshot) -> str:
    is_limit = cause in (Cause.NO_CREDIT, Cause.RATE_LIMIT, Cause.NOT_ENTITLED)
    if is_limit and entry.pool and entry.key_source is KeySource.KEYLESS:
        return _("Keyless mode has a small allowance. Add a key to the pool %(pool)s.") % {"pool": entry.pool_name}
    if cause is Cause.NO_CREDIT and entry.key_source is not KeySource.POOL:
        return _("Top up the key's account, or use another key.")
    if cause is Cause.NO_CREDIT and entry.vendor.meter.kind == "balance":
        return _("Top up the account, or add a key with credit.")
    if cause is Cause.TIMEOUT and "searchTimeoutMs" in entry.value:
        return _("Try again, or allow searches more time. The vendor may have charged for this call.")
    if cause is Cause.WRONG_KEY and entry.has_custom_base:
        message = _("Check that the base URL takes %(vendor)s's own keys, and then check the key on the vendor's site.")
        return message % {"vendor": entry.vendor.name}
    at_custom_base = {
        Cause.OUTAGE: _("The key is not at fault. Check the service at the base URL, or try again later."),
        Cause.NOT_VENDOR_API: _("Check the base URL, its path included, and that the service there is running."),
        Cause.DNS: _("Check the spelling of the base URL and this server's DNS."),
        Cause.UNREACHABLE: _("Check the base URL's port, that the service there is running, and the firewall."),
    }
    return at_custom_base[cause] if cause in at_custom_base and entry.has_custom_base else str(ADVICE[cause].remedy)
