"""The commands behind the proxy that the shell names."""

import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import pytest

from dshweb.dsh.client import server_api


class Socks5(socketserver.StreamRequestHandler):
    """Takes every connection to the one server that the test has started, whichever address is asked for."""

    rbufsize = 0

    def handle(self):
        self.request.recv(256)
        self.wfile.write(self.server.greeting)
        if not self.request.recv(256):
            return
        self.server.connections += 1
        with socket.create_connection(self.server.target) as upstream:
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            other_end = {self.request: upstream, upstream: self.request}
            while data := (source := select.select(list(other_end), [], [])[0][0]).recv(65536):
                other_end[source].sendall(data)


@pytest.fixture
def proxy(site, monkeypatch):
    monkeypatch.setattr(server_api, "is_loopback", lambda url: False)  # a server on this machine is never proxied
    for scheme in "http", "https", "all", "no":
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5) as made:
        made.target, made.connections, made.greeting = ("127.0.0.1", urlsplit(site.url).port), 0, b"\x05\x00"
        made.address, made.daemon_threads = f"127.0.0.1:{made.server_address[1]}", True
        threading.Thread(target=made.serve_forever, args=[0.02], daemon=True).start()
        yield made
        made.shutdown()


@pytest.mark.parametrize(
    ("scheme", "no_proxy", "proxied"),
    [
        ("socks5", "", True),
        ("socks5h", "localhost,fd00::/8", True),
        ("socks5", "[::1], .corp, 10.0.0.0/8", True),
        ("http", "fd00::/8,127.0.0.0/8", False),
        ("http", "[::1],127.0.0.1", False),
    ],
)
def test_each_command_follows_all_proxy_and_no_proxy(laptop, site, proxy, scheme, no_proxy, proxied):
    env = {"all_proxy": f"{scheme}://{proxy.address}", "no_proxy": no_proxy}

    for arguments in ["connect", site.url, "--token-stdin"], ["sync", "--yes"], ["disconnect"]:
        proxy.connections = 0
        laptop.run(*arguments, stdin=laptop.token, **env)
        assert bool(proxy.connections) == proxied
        assert len(site.api("GET", "machines")) == (arguments != ["disconnect"])


@pytest.mark.parametrize("address", ["socks4://me:planted@{}", "http://me:planted@127.0.0.1:port", "socks5://{}"])
def test_a_proxy_that_cannot_be_used_is_blamed_and_does_not_stop_a_disconnect(laptop, proxy, address):
    laptop.connect()
    proxy.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
    env = {"all_proxy": address.format(proxy.address)}

    output = laptop.run("sync", "--yes", ok=False, **env)

    assert "proxy" in output.lower()
    assert "planted" not in output
    assert "The server was not told" in laptop.run("disconnect", **env)
    assert laptop.files() == {}
