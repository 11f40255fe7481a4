"""The two parts of uvicorn that dshweb changes: its HTTP parser, and the supervisor of its workers."""

from uvicorn.config import STARTUP_FAILURE
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

MAX_HEADER_BYTES = 128 * 1024


class HeaderLimitProtocol(HttpToolsProtocol):
    """uvicorn's fast HTTP parser, which by itself has no limit on the size of a request's headers."""

    _header_bytes: int | None = None  # None unless a request's headers are still arriving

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
