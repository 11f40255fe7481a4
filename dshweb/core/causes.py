"""Every way that a call can fail: its name in the ledger, its HTTP status, DSH's code for it, and the remedy."""

from dataclasses import dataclass

from django.db.models import TextChoices
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from providers.replies import Reply


class Cause(TextChoices):
    WRONG_KEY = "wrong_key", _("Wrong key")
    NO_CREDIT = "no_credit", _("No credit")
    RATE_LIMIT = "rate_limit", _("Rate limit")
    NOT_ENTITLED = "not_entitled", _("Not allowed for this key")
    BAD_REQUEST = "bad_request", _("Bad request")
    OUTAGE = "outage", _("Vendor outage")
    NOT_SEARCHED = "not_searched", _("The vendor did not search")
    NOT_VENDOR_API = "not_vendor_api", _("Not this vendor's API")
    TOO_LARGE = "too_large", _("Reply too large")
    DNS = "dns", _("DNS failure")
    TLS = "tls", _("TLS failure")
    UNREACHABLE = "unreachable", _("Could not connect")
    DROPPED = "dropped", _("Connection dropped")
    TIMEOUT = "timeout", _("Timeout")
    TOO_SLOW = "too_slow", _("Too slow")
    NOT_NEEDED = "not_needed", _("Another answered first")
    EMPTY = "empty", _("No results")
    QUERY_TOO_LONG = "query_too_long", _("Query too long")
    FAILING = "failing", _("Failing")
    BLOCKED_ADDRESS = "blocked_address", _("Blocked address")
    NO_KEY = "no_key", _("No key")
    BUSY = "busy", _("Queue full")
    OVER_BUDGET = "over_budget", _("Over budget")
    ABORTED = "aborted", _("Caller hung up")
    INTERRUPTED = "interrupted", _("Server stopped")
    SERVER_ERROR = "server_error", _("Server trouble")
    NO_PROVIDER = "no_provider", _("No provider")
    AMBIGUOUS = "ambiguous", _("Several providers")
    PROVIDER_MISSING = "provider_missing", _("Provider missing")
    PROVIDER_OFF = "provider_off", _("Provider off")
    BAD_TOKEN = "bad_token", _("Token not accepted")
    DATABASE = "database", _("Database unavailable")


@dataclass(frozen=True)
class Advice:
    remedy: Promise  # for an entry at its vendor's own address; `routing.remedies` has those for other entries
    status: int = 502
    code: str = "WEB_PROVIDER_ERROR"


# A cause that is not here is only ever written in the ledger, and no caller is told it.
ADVICE = {
    Cause.WRONG_KEY: Advice(_("Check the key on the vendor's site, and replace it if it was revoked.")),
    Cause.NO_CREDIT: Advice(_("Top up the account, add a key with credit, or wait for the reset."), 402),
    Cause.RATE_LIMIT: Advice(_("Wait a moment and try again."), 429),
    Cause.NOT_ENTITLED: Advice(_("Enable this product for the key on the vendor's site.")),
    Cause.BAD_REQUEST: Advice(_("Change the request or the setting that the message names."), 400),
    Cause.OUTAGE: Advice(_("The key is not at fault. Try again later.")),
    Cause.NOT_SEARCHED: Advice(_("The key is not at fault. Try again, perhaps in other words.")),
    Cause.NOT_VENDOR_API: Advice(_("Check any proxy or firewall between this server and the vendor.")),
    Cause.TOO_LARGE: Advice(_("Ask for fewer results or pages.")),
    Cause.DNS: Advice(_("Check this server's DNS.")),
    Cause.TLS: Advice(_("Check the certificate. For a private authority, name its file in SSL_CERT_FILE.")),
    Cause.UNREACHABLE: Advice(_("Check this server's firewall and its proxy settings.")),
    Cause.DROPPED: Advice(_("Try again. The vendor may have charged for this call.")),
    Cause.TIMEOUT: Advice(_("Try again. The vendor may have charged for this call."), 504),
    Cause.TOO_SLOW: Advice(_("The key is not at fault. Try again later."), 504),
    Cause.FAILING: Advice(_("It is tried now and then, and serves again as soon as it answers.")),
    Cause.BLOCKED_ADDRESS: Advice(
        _("Check this server's DNS, or list the origin in DSHWEB_TRUSTED_UPSTREAMS."),
        503,
        "WEB_PROVIDER_CONFIGURED_UNAVAILABLE",
    ),
    Cause.NO_KEY: Advice(_("Add a key to the pool."), 503, "WEB_PROVIDER_CREDENTIAL_MISSING"),
    Cause.BUSY: Advice(_("Try again, or raise the limits in Routing."), 429),
    Cause.OVER_BUDGET: Advice(_("Wait for the reset, or ask an admin for a larger budget."), 429, "WEB_OVER_BUDGET"),
    Cause.ABORTED: Advice(_("Try again."), 499, "WEB_ABORTED"),
    Cause.INTERRUPTED: Advice(_("Try again."), 503, "WEB_ABORTED"),
    Cause.NO_PROVIDER: Advice(_("Add an entry and switch it on."), 503, "WEB_PROVIDER_UNAVAILABLE"),
    Cause.AMBIGUOUS: Advice(_("Choose one in Routing."), 503, "WEB_PROVIDER_AMBIGUOUS"),
    Cause.PROVIDER_MISSING: Advice(_("Choose another entry."), 503, "WEB_PROVIDER_CONFIGURED_MISSING"),
    Cause.PROVIDER_OFF: Advice(_("Switch it on, or choose another."), 503, "WEB_PROVIDER_CONFIGURED_UNAVAILABLE"),
    Cause.BAD_TOKEN: Advice(_("Make a new token on dshweb's Connect page."), 401, "WEB_UNAUTHORIZED"),
    Cause.DATABASE: Advice(_("Try again shortly."), 503, "WEB_PROVIDER_UNAVAILABLE"),
}

# After these the vendor may have done the work, so the gauge counts the attempt, and it is not sent there again.
MAY_BE_BILLED = frozenset(
    {Cause.TIMEOUT, Cause.DROPPED, Cause.ABORTED, Cause.TOO_LARGE, Cause.TOO_SLOW, Cause.NOT_NEEDED, Cause.SERVER_ERROR}
)
# These say that the vendor, or the way to it, is not well, whichever key is used.
VENDOR_FAULTS = frozenset(
    {
        Cause.OUTAGE,
        Cause.NOT_SEARCHED,
        Cause.NOT_VENDOR_API,
        Cause.DNS,
        Cause.TLS,
        Cause.UNREACHABLE,
        Cause.DROPPED,
        Cause.TIMEOUT,
        Cause.TOO_SLOW,
        Cause.BLOCKED_ADDRESS,
    }
)


class CallError(Exception):
    """A call failed. `reply` is set when a client on a native endpoint should get the vendor's reply unchanged."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        *,
        remedy: str = "",
        entry_id: str = "",
        retry_after: float | None = None,
        reply: Reply | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.own_remedy = remedy  # replaces the cause's usual remedy
        self.entry_id = entry_id  # the entry that the call was meant for, if it never got that far
        self.retry_after = retry_after
        self.reply = reply

    @property
    def advice(self) -> Advice:
        return ADVICE[self.cause]

    @property
    def remedy(self) -> str:
        return self.own_remedy or str(self.advice.remedy)

    @property
    def explanation(self) -> str:
        """For a client that shows one line, such as DSH to its model."""
        return self.message if self.cause is Cause.BAD_REQUEST else f"{self.message} {self.remedy}"
