"""One request to a vendor, and what its reply means."""

import asyncio
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from dshweb.causes import Cause, Failed
from dshweb.outbound.client import Client
from providers.contract import Call, FailedInside, Failure, Vendor, Verdict
from providers.secret import Secret
from providers.wire import Malformed, Rejected, Reply

T = TypeVar("T")


class VendorFailed(Failed):
    """The vendor answered, but not with a success."""

    def __init__(self, vendor: Vendor, reply: Reply, verdict: Failure) -> None:
        names = {"vendor": vendor.name, "status": reply.status}
        if verdict.verdict is Verdict.NOT_VENDOR_API:
            said = _("The address answered %(status)d, but not as %(vendor)s does") % names
        elif reply.status < 300:
            said = _("%(vendor)s reported a failure") % names
        else:
            said = _("%(vendor)s answered %(status)d") % names
        super().__init__(
            Cause(verdict.verdict),
            f"{said}: {verdict.message}" if verdict.message else f"{said}.",
            retry_after=verdict.retry_after,
            reply=reply if verdict.verdict is Verdict.BAD_REQUEST else None,
        )
        self.status = reply.status
        self.verdict = verdict


class Unusable(Failed):
    """The vendor did the work, and may bill it, but found nothing to give."""


async def send(client: Client, vendor: Vendor, call: Call[Any], key: Secret | None, deadline: float) -> Reply:
    try:
        async with asyncio.timeout_at(deadline):
            return await client.send(
                call.method,
                call.url,
                limit=call.limits.reply_bytes,
                headers={**vendor.headers(key), **(call.headers or {})},
                query=call.query,
                body=call.body,
                key=key,
            )
    except TimeoutError:
        raise Failed(Cause.TIMEOUT, _("%(vendor)s did not answer in time.") % {"vendor": vendor.name}) from None


def read(vendor: Vendor, call: Call[T], reply: Reply) -> T:
    if not 200 <= reply.status < 300:
        failure = vendor.judge(call.operation, reply)
        if failure.verdict is Verdict.OUTAGE and reply.body and reply.json is None and not vendor.owns(call.url):
            failure = Failure(Verdict.NOT_VENDOR_API, "", failure.retry_after)  # the error page of whatever is there
        raise VendorFailed(vendor, reply, failure)
    try:
        return call.read(reply)
    except Malformed:
        raise VendorFailed(vendor, reply, Failure(Verdict.NOT_VENDOR_API, "")) from None
    except FailedInside as inside:
        raise VendorFailed(vendor, reply, inside.failure) from None
    except Rejected as rejection:
        raise Unusable(Cause.BAD_REQUEST, str(rejection)) from None
