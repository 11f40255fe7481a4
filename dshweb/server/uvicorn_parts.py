"""The two parts of uvicorn that dshweb changes: its HTTP connections, and the supervisor of its workers."""

import asyncio

from uvicorn.config import STARTUP_FAILURE
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

MAX_HEADER_BYTES = 128 * 1024
# A client must take what is waiting for it, or this much of it, in so many seconds.
LEAST_READ_BYTES, READ_SECONDS = 1024 * 1024, 15


class LimitedProtocol(HttpToolsProtocol):
    """uvicorn's fast HTTP parser, which by itself limits neither a request's headers nor how slowly a client reads."""

    _header_bytes: int | None = None  # None unless a request's headers are still arriving
    _read_timer: asyncio.TimerHandle | None = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_reading()

    def shutdown(self) -> None:
        super().shutdown()
        self._watch_reading()  # for the last bytes of a reply, which are too few to pause the writing

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._read_timer:
            self._read_timer.cancel()

    def _watch_reading(self) -> None:
        if self._read_timer:
            self._read_timer.cancel()
        if unread := self.transport.get_write_buffer_size():
            self._read_timer = self.loop.call_later(READ_SECONDS, self._drop_if_not_reading, unread)

    def _drop_if_not_reading(self, unread_before: int) -> None:
        """Otherwise its reply would stay in memory, and the server could not stop."""
        if self.transport.get_write_buffer_size() > max(unread_before - LEAST_READ_BYTES, 0):
            self.transport.abort()
        else:
            self._watch_reading()

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._header_bytes is not None and not self.transport.is_closing():
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self.send_400_response(f"The request's headers are over the limit of {MAX_HEADER_BYTES // 1024} KiB.")


class WorkerSupervisor(Multiprocess):
    def terminate_all(self) -> None:
        """Let go of the port, so that while the workers finish a new caller is refused and can try another server."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()

    @property
    def failed(self) -> bool:
        return any(worker.exitcode == STARTUP_FAILURE for worker in self.processes)
