"""Each worker's watchdog threads, which stop it if its parent dies or its data is no longer usable."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from multiprocessing.process import BaseProcess

from django.db import Error as DatabaseError
from django.db import connection

from dshweb.core.db import process_locks, versions
from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key, unlock
from dshweb.server.logs import first_line

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


def start() -> None:
    parent = multiprocessing.parent_process()
    threading.Thread(target=_hold_in_use_lock, args=[parent.pid if parent else os.getpid()], daemon=True).start()
    if parent:
        threading.Thread(target=_stop_with_parent, args=[parent], daemon=True).start()


def _stop_with_parent(parent: BaseProcess) -> None:
    """An orphan would keep the port, and the server could not be started again."""
    parent.join()
    log.error("This worker is stopping, since its parent process has died")
    os.kill(os.getpid(), signal.SIGTERM)


def _hold_in_use_lock(server_pid: int) -> None:
    """Hold the lock that marks the data as in use, and take it again if PostgreSQL restarts.

    While the lock was lost, the data may have been upgraded or put under a new master key, so that is checked.
    """
    lost = False
    while True:
        try:
            with process_locks.hold(process_locks.IN_USE, shared=True) as holder:
                if connection.vendor == "sqlite":
                    threading.Event().wait()  # there, the lock lasts as long as the process
                if lost:
                    _check_data()
                    log.info("The database is back")
                    lost = False
                for _ in holder.notifies():  # none is ever sent; this waits for the connection to break
                    pass
        except DatabaseError as error:
            if not lost:
                log.error("Lost the database: %s", first_line(error))
            lost = True
            time.sleep(RETRY_SECONDS)
        except InstallationError as error:
            log.error("This server is stopping. %s", error)
            os.kill(server_pid, signal.SIGTERM)
            return


def _check_data() -> None:
    # Replace all the pool's connections now. Otherwise each dead one would fail a request.
    connection.pool.drain()  # type: ignore[attr-defined]
    try:
        versions.current()  # refuses data from a newer version
        if (needed := unlock.needed_fingerprint()) != master_key.current().fingerprint:
            raise unlock.wrong_key_error("this data", str(needed))
        unlock.load_session_secret()
    finally:
        connection.close()
