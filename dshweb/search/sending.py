"""One request to a vendor, and what its reply means."""

import asyncio
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from providers.contract import FailureInBodyError, Vendor, VendorFailure, VendorRequest, Verdict
from providers.replies import BadRequestError, MalformedReplyError, Reply
from providers.secret import Secret

T = TypeVar("T")


class VendorError(CallError):
    """The vendor answered, but not with a success."""

    def __init__(self, vendor: Vendor, reply: Reply, verdict: VendorFailure) -> None:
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


class EmptyAnswerError(CallError):
    """The vendor did the work, and may bill it, but found nothing to give."""


async def send(
    client: HttpClient, vendor: Vendor, call: VendorRequest[Any], key: Secret | None, deadline: float
) -> Reply:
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
        raise CallError(Cause.TIMEOUT, _("%(vendor)s did not answer in time.") % {"vendor": vendor.name}) from None


def read(vendor: Vendor, call: VendorRequest[T], reply: Reply) -> T:
    if not 200 <= reply.status < 300:
        failure = vendor.classify_failure(call.operation, reply)
        if failure.verdict is Verdict.OUTAGE and reply.body and reply.json is None and not vendor.owns(call.url):
            failure = VendorFailure(
                Verdict.NOT_VENDOR_API, "", failure.retry_after
            )  # the error page of whatever is there
        raise VendorError(vendor, reply, failure)
    try:
        return call.read(reply)
    except MalformedReplyError:
        raise VendorError(vendor, reply, VendorFailure(Verdict.NOT_VENDOR_API, "")) from None
    except FailureInBodyError as inside:
        raise VendorError(vendor, reply, inside.failure) from None
    except BadRequestError as rejection:
        raise EmptyAnswerError(Cause.BAD_REQUEST, str(rejection)) from None
