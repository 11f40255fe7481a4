"""The cache stage. Identical calls that are under way share one vendor call, and a good answer is given again.

The first such call claims the request and is its *leader*. The others are *followers*, on any of the server's workers.
If the leader gives up, or is refused for a reason of its own, a follower takes its place.
"""

import asyncio
import hashlib
import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from django.utils.translation import gettext as _

from dshweb.core.causes import CallError, Cause
from dshweb.core.outbound.large_replies import LARGE
from dshweb.search.call_requests import Answered, CallRequest
from dshweb.search.shared_memory import SharedMemory, Slot
from providers.replies import Reply

LOOK_EVERY = 0.01  # seconds, for a follower
MOST_LOOKS_A_SECOND = 2000  # for all of a worker's followers together
CLAIM_MARGIN = 5  # seconds after its deadline in which a leader can still be settling its call
WANTED_FOR = 1  # seconds after a follower's last look

# These say something about the leader or its place in a queue, and nothing about what a follower would be told.
_LEADERS_OWN_CAUSES = frozenset({Cause.OVER_BUDGET, Cause.BAD_TOKEN, Cause.BUSY, Cause.RATE_LIMIT})


class SharedFailure(NamedTuple):
    cause: Cause
    message: str
    remedy: str
    entry_id: str
    reply: Reply | None


def request_digest(request: CallRequest[Any], config_version: str) -> bytes | None:
    """None for a request whose answer is never shared."""
    if (identity := request.identity()) is None:
        return None
    try:
        text = orjson.dumps([config_version, identity], option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # it cannot be sent either, and the send stage says so
        return None
    return hashlib.blake2b(text, digest_size=16).digest()


class Repeats:
    """Each worker has one."""

    def __init__(self) -> None:
        self._memory = SharedMemory()
        self._process = os.getpid()
        self.followers = 0

    def close(self) -> None:
        self._memory.close()

    async def follow_or_lead(self, digest: bytes, seconds: float, on_wait: Callable[[], None]) -> Answered[Any] | None:
        """Return an identical call's answer, or raise its error. None means to make the call, and then `finish`."""
        with self._memory.locked():
            joined_at = self._memory.next_position
            found = self._look(digest, joined_at, seconds)
        if found is True:
            on_wait()
            found = await self._follow(digest, joined_at, seconds)
        outcome = pickle.loads(found) if isinstance(found, bytes) else None  # only this server's workers can write here
        if isinstance(outcome, SharedFailure):
            cause, message, remedy, entry_id, reply = outcome
            raise CallError(cause, message, remedy=remedy, entry_id=entry_id, reply=reply)
        return outcome

    def finish(self, digest: bytes, outcome: Answered[Any] | BaseException, keep_seconds: float) -> None:
        """Give up the claim. Followers get the outcome, and a good answer is kept for later callers too."""
        is_good = isinstance(outcome, Answered) and outcome.is_worth_keeping and keep_seconds > 0
        content = _to_bytes(outcome) if is_good or self.is_wanted(digest) else None
        with self._memory.locked():
            slot = self._memory.get_slot(digest)
            if content:
                fresh_until = time.time() + keep_seconds if is_good else 0
                slot = Slot(digest, 0, 0, 0, fresh_until, self._memory.append(content), len(content))
                self._memory.put_slot(slot)
            elif slot.process == self._process:
                self._memory.put_slot(slot._replace(process=0))

    def is_wanted(self, digest: bytes) -> bool:
        with self._memory.locked():
            return self._memory.get_slot(digest).wanted_at > time.time() - WANTED_FOR

    async def _follow(self, digest: bytes, joined_at: int, seconds: float) -> bytes | bool:
        deadline = time.monotonic() + seconds
        self.followers += 1
        try:
            while (seconds := deadline - time.monotonic()) > 0:
                await asyncio.sleep(min(max(LOOK_EVERY, self.followers / MOST_LOOKS_A_SECOND), WANTED_FOR / 2))
                with self._memory.locked():
                    found = self._look(digest, joined_at, seconds)
                if found is not True:
                    return found
        finally:
            self.followers -= 1
        raise CallError(Cause.TIMEOUT, _("An identical call was under way, and was not answered in time."))

    def _look(self, digest: bytes, joined_at: int, seconds: float) -> bytes | bool:
        """The outcome if there is one, True if another call leads, or False once this one has claimed the request."""
        slot, now = self._memory.get_slot(digest), time.time()
        if (slot.fresh_until > now or slot.position >= joined_at) and (content := self._memory.read(slot)):
            return content
        if slot.process and slot.claimed_until > now and _is_alive(slot.process):
            self._memory.put_slot(slot._replace(wanted_at=now))
            return True
        until = now + seconds + CLAIM_MARGIN
        self._memory.put_slot(Slot(digest, self._process, until, slot.wanted_at, 0, slot.position, slot.length))
        return False


def _to_bytes(outcome: Answered[Any] | BaseException) -> bytes | None:
    """None if followers are to find another leader."""
    if isinstance(outcome, Answered):
        return pickle.dumps(None if outcome.is_large else outcome)  # for a large answer, each makes its own call
    if not isinstance(outcome, CallError) or outcome.cause in _LEADERS_OWN_CAUSES:
        return None
    reply = outcome.reply and Reply(outcome.reply.status, {}, outcome.reply.body, None)
    if reply and len(reply.body) > LARGE:
        return None
    return pickle.dumps(SharedFailure(outcome.cause, outcome.message, outcome.own_remedy, outcome.entry_id, reply))


def _is_alive(process: int) -> bool:
    return process == os.getpid() or Path(f"/proc/{process}").exists()
