"""The send stage: one request to a vendor, and what its reply means."""

import asyncio
import time
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import MAY_BE_BILLED, CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from dshweb.search.accounting import AttemptResult
from dshweb.usage.models import OK
from providers.contract import Vendor, VendorFailure, VendorRequest, Verdict, read_reply
from providers.replies import Reply
from providers.secret import Secret

T = TypeVar("T")


class VendorError(CallError):
    """The vendor answered, but not with a success."""

    def __init__(self, vendor: Vendor, reply: Reply, failure: VendorFailure) -> None:
        names = {"vendor": vendor.name, "status": reply.status}
        if failure.verdict is Verdict.NOT_VENDOR_API:
            summary = _("The address answered %(status)d, but not as %(vendor)s does") % names
        elif reply.is_success:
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


async def send_attempt(
    client: HttpClient, vendor: Vendor, request: VendorRequest[T], key: Secret | None, deadline: float
) -> tuple[AttemptResult, T | CallError]:
    """Return what the ledger is to say of the attempt, and its answer or the error that it ended in."""
    started = time.monotonic()
    if asyncio.get_running_loop().time() >= deadline:
        message = _("The time budget ran out before the call could be sent.")
        return AttemptResult(Cause.TIMEOUT), CallError(Cause.TIMEOUT, message)
    try:
        reply = await _send(client, vendor, request, key, deadline)
    except CallError as error:
        credits = request.credits if error.cause in MAY_BE_BILLED else 0
        return AttemptResult(error.cause, credits, milliseconds_since(started)), error

    answer = read_reply(vendor, request, reply)
    milliseconds = milliseconds_since(started)
    if not isinstance(answer, VendorFailure):
        return AttemptResult(OK, request.cost(reply), milliseconds, reply.status), answer
    cause = Cause(answer.verdict)
    if answer.was_billed:  # the vendor did the work, and found nothing to give
        return AttemptResult(cause, request.cost(reply), milliseconds, reply.status), CallError(cause, answer.message)
    return AttemptResult(cause, 0, milliseconds, reply.status, answer), VendorError(vendor, reply, answer)


async def send_unrecorded(client: HttpClient, vendor: Vendor, request: VendorRequest[T], key: Secret | None) -> T:
    """Send a request that is no member's call, such as a usage check. Raises `CallError` if it fails."""
    deadline = asyncio.get_running_loop().time() + request.limits.seconds
    _result, answer = await send_attempt(client, vendor, request, key, deadline)
    if isinstance(answer, CallError):
        raise answer
    return answer


def milliseconds_since(started: float) -> int:
    return round((time.monotonic() - started) * 1000)


async def _send(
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
