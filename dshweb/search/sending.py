"""The send stage: one request to a vendor, and what its reply means."""

import asyncio
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import MAY_BE_BILLED, CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from dshweb.search.accounting import AttemptResult
from dshweb.usage.models import OK
from providers.contract import FailureInBodyError, Vendor, VendorFailure, VendorRequest, Verdict
from providers.replies import BadRequestError, MalformedReplyError, Reply
from providers.secret import Secret

T = TypeVar("T")


class VendorError(CallError):
    """The vendor answered, but not with a success."""

    def __init__(self, vendor: Vendor, reply: Reply, failure: VendorFailure) -> None:
        names = {"vendor": vendor.name, "status": reply.status}
        if failure.verdict is Verdict.NOT_VENDOR_API:
            summary = _("The address answered %(status)d, but not as %(vendor)s does") % names
        elif reply.status < 300:
            summary = _("%(vendor)s reported a failure") % names
        else:
            summary = _("%(vendor)s answered %(status)d") % names
        super().__init__(
            Cause(failure.verdict),
            f"{summary}: {failure.message}" if failure.message else f"{summary}.",
            retry_after=failure.retry_after,
            reply=reply if failure.verdict is Verdict.BAD_REQUEST else None,
        )
        self.status = reply.status
        self.failure = failure


class EmptyAnswerError(CallError):
    """The vendor did the work, and may bill it, but found nothing to give."""


async def send_attempt(
    client: HttpClient, vendor: Vendor, request: VendorRequest[T], key: Secret | None, deadline: float
) -> tuple[AttemptResult, T | CallError]:
    """Return what the ledger is to say of the attempt, and its answer or the error that it ended in."""
    started, reply = asyncio.get_running_loop().time(), None
    if started >= deadline:
        error = CallError(Cause.TIMEOUT, _("The time budget ran out before the call could be sent."))
        return AttemptResult(Cause.TIMEOUT), error
    try:
        reply = await send(client, vendor, request, key, deadline)
        answer = read(vendor, request, reply)
    except CallError as error:
        credits = request.credits if error.cause in MAY_BE_BILLED else 0
        if reply and isinstance(error, EmptyAnswerError):
            credits = request.cost(reply)
        key_failure = error.failure if isinstance(error, VendorError) and error.failure.whole_key else None
        status = reply.status if reply else None
        return AttemptResult(error.cause, credits, milliseconds_since(started), status, key_failure), error
    return AttemptResult(OK, request.cost(reply), milliseconds_since(started), reply.status), answer


def milliseconds_since(started: float) -> int:
    return round((asyncio.get_running_loop().time() - started) * 1000)


async def send(
    client: HttpClient, vendor: Vendor, request: VendorRequest[Any], key: Secret | None, deadline: float
) -> Reply:
    try:
        async with asyncio.timeout_at(deadline):
            return await client.send(
                request.method,
                request.url,
                limit=request.limits.reply_bytes,
                headers={**vendor.headers(key), **(request.headers or {})},
                query=request.query,
                body=request.body,
                key=key,
            )
    except TimeoutError:
        raise CallError(Cause.TIMEOUT, _("%(vendor)s did not answer in time.") % {"vendor": vendor.name}) from None


def read(vendor: Vendor, request: VendorRequest[T], reply: Reply) -> T:
    if not 200 <= reply.status < 300:
        failure = vendor.classify_failure(request.operation, reply)
        if failure.verdict is Verdict.OUTAGE and reply.body and reply.json is None and not vendor.owns(request.url):
            failure = VendorFailure(
                Verdict.NOT_VENDOR_API, "", failure.retry_after
            )  # the error page of whatever is there
        raise VendorError(vendor, reply, failure)
    try:
        return request.read(reply)
    except MalformedReplyError:
        raise VendorError(vendor, reply, VendorFailure(Verdict.NOT_VENDOR_API, "")) from None
    except FailureInBodyError as inside:
        raise VendorError(vendor, reply, inside.failure) from None
    except BadRequestError as rejection:
        raise EmptyAnswerError(Cause.BAD_REQUEST, str(rejection)) from None
