"""The send stage: one request to a vendor, and what its reply means."""

import asyncio
import time
from typing import Generic, NamedTuple, TypeVar

from django.utils.translation import gettext as _

from dshweb.core.causes import MAY_BE_BILLED, CallError, Cause
from dshweb.core.outbound.http_client import HttpClient
from dshweb.core.outbound.large_replies import Lease
from dshweb.search.jobs import AttemptResult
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


class Received(NamedTuple, Generic[T]):
    """What a vendor's success holds, and the reply that it was read from."""

    value: T
    reply: Reply


async def send_attempt(
    client: HttpClient,
    vendor: Vendor,
    request: VendorRequest[T],
    key: Secret | None,
    deadline: float,
    lease: Lease | None = None,
) -> tuple[AttemptResult, Received[T] | CallError]:
    """Return what the ledger is to say of the attempt, and its answer or the error that it ended in."""
    started = time.monotonic()
    if asyncio.get_running_loop().time() >= deadline:
        message = _("The time budget ran out before the call could be sent.")
        return AttemptResult(Cause.BUSY), CallError(Cause.TIMEOUT, message)
    try:
        async with asyncio.timeout_at(deadline):
            reply = await client.send(
                request.method,
                request.url,
                limit=request.limits.reply_bytes,
                headers={**vendor.headers(key), **(request.headers or {})},
                query=request.query,
                body=request.body,
                key=key,
                lease=lease,
            )
    except TimeoutError:
        message = _("%(vendor)s did not answer in time.") % {"vendor": vendor.name}
        return AttemptResult(Cause.TIMEOUT, request.credits, milliseconds_since(started)), CallError(
            Cause.TIMEOUT, message
        )
    except CallError as error:
        credits = request.credits if error.cause in MAY_BE_BILLED else 0
        return AttemptResult(error.cause, credits, milliseconds_since(started)), error

    answer = read_reply(vendor, request, reply)
    milliseconds = milliseconds_since(started)
    if not isinstance(answer, VendorFailure):
        result = AttemptResult(OK, request.cost(reply), milliseconds, reply.status, None, reply.seconds_to_reset)
        return result, Received(answer, reply)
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
    return answer.value


def milliseconds_since(started: float) -> int:
    return round((time.monotonic() - started) * 1000)
