"""Callers and vendors that are awkward in the ways that real ones are."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import orjson

from dshweb.usage.models import Attempt
from providers.simulation import SimulatedRate, SimulatedResponse


def held(release, body=b'{"results": []}'):
    """A reply whose body does not come until `release` is set."""

    def chunks():
        release.wait(30)
        yield body

    return SimulatedResponse(200, chunks=chunks())


@contextmanager
def in_flight(site, path, body):
    """A request that is hung up on when the block ends."""
    content = orjson.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {site.token}\r\n"
    head += f"Content-Length: {len(content)}\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port)) as connection:
        accept = "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        connection.sendall(f"{head}{accept}\r\n".encode() + content)
        yield connection


def at_once(work, arguments):
    arguments = list(arguments)
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(work, arguments))


def numbered(count):
    return [f"otters {number}" for number in range(count)]


def limited_key(simulator, calls_a_second):
    key = simulator.add_key()
    simulator.keys[key].rate = SimulatedRate(calls_a_second)
    return key


def with_fallback(site, first, second):
    """Two entries, with a key each, of which the second is listed as the fallback."""
    ids = [site.add_entry(simulator, simulator.add_key())["id"] for simulator in (first, second)]
    site.configure("web", fallbacks=ids[1:])
    return ids


def ledger(*fields):
    return list(Attempt.objects.order_by("pk").values_list(*fields, flat=len(fields) == 1))
