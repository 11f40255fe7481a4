"""Where a key may go. Addresses beyond loopback are only ever judged here, never connected to."""

import socket

import pytest

from dshweb.core.causes import CallError
from dshweb.core.outbound import guard
from dshweb.team.models import AuditEvent
from providers import vendors
from tests.support.site import PASSWORD

TAVILY = vendors()["tavily"]
PRIVATE = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 224.0.0.1 192.0.0.192
198.18.0.1 255.255.255.255 ::1 :: fe80::1 fd00::1 fec0::1 ff02::1
::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_private_addresses(address):
    assert not guard.is_public(address)
    assert guard.may_connect(address) is (address == "198.18.0.1")


@pytest.mark.parametrize(
    "address", ["93.184.215.14", "2606:2800:21f:cb07::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"]
)
def test_public_addresses(address):
    assert guard.is_public(address)


@pytest.mark.parametrize(
    "url",
    [
        "http://api.tavily.com",
        "https://api.tavily.com:8443",
        "https://api.tavily.com.example.org",
        "https://api.tavily.com@example.org",
        "https://example.org\\@api.tavily.com",
        "https://ydc-index.io",
        "https://approved.example.org:444",
        "https://for-youcom.example.org",
    ],
)
def test_a_key_goes_nowhere_but_to_its_own_or_an_approved_origin(url):
    approved = {("tavily", "https://approved.example.org"), ("youcom", "https://for-youcom.example.org")}

    assert guard.url_problem(url, TAVILY, approved)
    assert not guard.url_problem("https://APPROVED.example.org:443/mount", TAVILY, approved)
    assert not guard.url_problem("https://api.tavily.com/", TAVILY, approved)


@pytest.mark.parametrize(
    "host",
    ["10.0.0.1", "[::1]", "0x7f.1", "2130706433", "017700000001", "localhost", "localhost.", "nas", "a.internal"],
)
def test_approval_cannot_admit_a_private_address(host):
    assert guard.url_problem(f"https://{host}", TAVILY, {("tavily", f"https://{host}")})


def test_approving_asks_for_the_password_and_is_audited(site, tavily):
    origin = "https://gateway.example.org"
    assert not site.add_entry(tavily, baseURL=origin)["available"]
    browser = site.signed_in()

    def approve(url, password):
        return browser.submit("/origins/", vendor="tavily", origin=url, password=password).status_code

    assert [approve(origin, "a guess"), approve("http://gateway.example.org", PASSWORD)] == [403, 422]
    assert not site.entry()["available"]
    assert approve(f"{origin}/any/path", PASSWORD) == 200
    assert site.entry()["available"]
    assert AuditEvent.objects.get(action="origin.approve").target == origin


def test_a_public_name_that_leads_to_a_private_address_is_not_connected_to(site, tavily, monkeypatch):
    port = int(tavily.url.rpartition(":")[2])
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *args, **kwargs: real("127.0.0.1", *args, **kwargs))
    monkeypatch.delenv("HTTPS_PROXY")

    with pytest.raises(CallError, match="leads to a private address"):
        site.run(lambda engine: engine.client.send("GET", f"https://rebound.example:{port}/usage", limit=9, headers={}))
