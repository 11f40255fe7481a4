"""How often a search waits for PostgreSQL, which is what counts when that is on another machine."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

from dshweb.search.health_cache import FRESH_SECONDS


class DistantDatabase(socketserver.ThreadingTCPServer):
    """Passes bytes on to PostgreSQL, and holds its answers back a little. Each batch of answers is a round trip."""

    daemon_threads = True
    block_on_close = False
    round_trips = 0

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port = port

    def finish_request(self, client, address):
        with socket.create_connection(("127.0.0.1", self.port)) as database, suppress(OSError):
            threading.Thread(target=self.pass_on, args=[client, database], daemon=True).start()
            while database.recv(1, socket.MSG_PEEK):
                time.sleep(0.01)
                self.round_trips += 1
                client.sendall(database.recv(1 << 20))

    def pass_on(self, client, database):
        with suppress(OSError):
            while data := client.recv(1 << 20):
                database.sendall(data)
            database.shutdown(socket.SHUT_RDWR)


def test_a_lone_search_takes_at_most_eight_round_trips(on_postgresql, postgres, tavily):
    on_postgresql.trust(tavily)
    on_postgresql.serve().stop()  # which makes the tables, without the delay
    with DistantDatabase(postgres.port) as distant:
        threading.Thread(target=distant.serve_forever, daemon=True).start()
        url = on_postgresql.env["DSHWEB_DATABASE_URL"]
        on_postgresql.env["DSHWEB_DATABASE_URL"] = url.replace(f":{postgres.port}/", f":{distant.server_address[1]}/")
        site = on_postgresql.admin_of(on_postgresql.serve()).use_cache()
        site.add_entry(tavily, tavily.add_key(), tavily.add_key())
        site.api("PATCH", "members/admin", {"dailyCredits": 1000, "monthlyCredits": 1000})

        counts = []
        for number in range(12):
            time.sleep(FRESH_SECONDS)
            before = distant.round_trips
            assert site.search(f"otters {number}").status_code == 200
            counts.append(distant.round_trips - before)
        distant.shutdown()

    assert 2 <= min(counts) <= 8, "the others may have met the server's background work"
