"""Calls through a proxy. Every proxy here is on loopback, and connects only to the test's own simulator."""

import base64
import select
import socket
import socketserver
import ssl
import threading
from types import SimpleNamespace

import pytest
import trustme

from dshweb.core.outbound import guard, http_client, proxies
from tests.support.site import Site, running

pytestmark = pytest.mark.slow


class Proxy(socketserver.StreamRequestHandler):
    """Speaks HTTP or SOCKS5, notes what it is asked for, and always connects to one loopback port."""

    def handle(self):
        (self.greet_socks if self.rfile.peek(1).startswith(b"\5") else self.greet_http)()
        if self.server.target:
            with socket.create_connection(("127.0.0.1", self.server.target)) as vendor:
                other = {vendor: self.connection, self.connection: vendor}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    def greet_http(self):
        self.server.requested_hosts.append(self.rfile.readline().split()[1].decode().rpartition(":")[0])
        while header := self.rfile.readline().strip():
            if header.startswith(b"Proxy-Authorization: Basic "):
                self.server.signed_in_as = tuple(base64.b64decode(header.split()[-1]).split(b":"))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def greet_socks(self):
        self.rfile.read(1)
        if 2 in self.read_counted():  # a name and a password are offered
            self.wfile.write(b"\5\2")
            self.rfile.read(1)
            self.server.signed_in_as = self.read_counted(), self.read_counted()
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        assert self.rfile.read(4) == b"\5\1\0\3"  # connect, to a name
        self.server.requested_hosts.append(self.read_counted().decode())
        self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))

    def read_counted(self):
        return self.rfile.read(self.rfile.read(1)[0])


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as server:
        server.requested_hosts, server.daemon_threads = [], True
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def connection_test(admin, simulate, proxy, settings, monkeypatch, tmp_path):
    """Tests the connection to a simulator that speaks HTTPS, with these variables set for the server."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost", "127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tavily = simulate("tavily", tls=context)
    proxy.target = int(tavily.url.rpartition(":")[2])

    def run(host="localhost", **variables):
        unset = {"HTTPS_PROXY": "", "NO_PROXY": "", "SSL_CERT_FILE": str(tmp_path / "ca.pem")}
        for name, value in (unset | variables).items():
            monkeypatch.setenv(name, value.format(proxy.address))
        settings.TRUSTED_UPSTREAMS = {base := f"https://{host}:{tavily.url.rpartition(':')[2]}"}
        with running() as (url, _run), Site.of(url, admin) as site:
            site.add_entry(tavily, tavily.add_key(), baseURL=base)
            return site.probe()

    return run


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "ALL_PROXY", "all_proxy"])
@pytest.mark.parametrize("address", ["{}", "http://{}", "socks5://{}", "socks5h://{}", "socks://{}/"])
def test_a_call_goes_through_the_proxy(connection_test, proxy, variable, address):
    assert connection_test(**{variable: address, "no_proxy": "example.org,fd00::/8,[::1]"})["ok"]
    assert proxy.requested_hosts == ["localhost"]


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_https_proxy_outranks_all_proxy_and_may_have_a_password(connection_test, proxy, scheme):
    assert connection_test(HTTPS_PROXY=scheme + "://me:p%40ss@{}", ALL_PROXY="ftp://127.0.0.1")["ok"]
    assert proxy.signed_in_as == (b"me", b"p@ss")


@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "*", "fd00::/8, 127.0.0.0/8"])
def test_a_call_that_no_proxy_covers_goes_straight(connection_test, proxy, no_proxy):
    assert connection_test("127.0.0.1", HTTPS_PROXY="http://{}", NO_PROXY=no_proxy)["ok"]
    assert proxy.requested_hosts == []


@pytest.mark.parametrize(("no_proxy", "host"), [("[::1]", "[::1]"), ("::1", "[::1]"), ("fd00::/8", "[fd12::3]")])
def test_no_proxy_takes_ipv6_addresses_and_networks(monkeypatch, no_proxy, host):
    """Only the choice is asked for: nothing is connected to."""
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert proxies.for_origin(f"https://{host}:8443") is None
    assert proxies.for_origin("https://[fe80::1]:8443") is not None


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"ALL_PROXY": "socks4://{}"}, "HTTP, HTTPS or SOCKS5"),
        ({"ALL_PROXY": "socks5://{}", "SSL_CERT_FILE": ""}, "No trusted TLS connection"),
    ],
)
def test_a_failure_to_connect_is_named_and_costs_nothing(connection_test, variables, words):
    answer = connection_test(**variables)

    assert words in answer["message"]
    assert answer["credits"] == 0


def test_a_socks_proxy_that_is_not_running_is_named(connection_test):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        answer = connection_test(ALL_PROXY=f"socks5://127.0.0.1:{not_listening.getsockname()[1]}")

    assert "ALL_PROXY gave no connection" in answer["message"]


def test_a_socks_proxy_that_hangs_up_before_anything_is_sent_costs_nothing(connection_test, proxy):
    proxy.target = None

    answer = connection_test(ALL_PROXY="socks5://{}")

    assert (answer["ok"], answer["credits"]) == (False, 0)


@pytest.mark.parametrize("address", ["198.18.0.1", "198.19.255.254"])
def test_a_name_may_lead_to_a_fake_ip_proxy_but_a_url_may_not_name_one(monkeypatch, address):
    """Only the verdict is asked for: no socket is made."""
    monkeypatch.setattr(http_client, "socket", SimpleNamespace(socket=lambda *kind: "allowed"))

    assert http_client._public_socket((socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, 443))) == "allowed"
    assert not guard.is_public_https(f"https://{address}")
