"""More calls, more bad keys or more bytes than an entry can take."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import pytest
from django.db import connection
from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.core.outbound.large_replies import MIB, ROOM
from dshweb.pools.models import Key, KeyState, Pool, Strategy
from dshweb.pools.selection import Credential, KeyNeed, KeySelector
from providers.contract import Operation
from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.needs import eventually
from tests.support.traffic import at_once, held, in_flight, numbered, with_fallback

CRAWL = "/gateway/tavily/crawl"


def large_crawl(mebibytes):
    page = {"url": "https://example.org/o", "raw_content": "Otters eat fish. " * 600}
    return SimulatedResponse(
        200, orjson.dumps({"results": [page] * (mebibytes * MIB // 10_300)}), {"Content-Type": "application/json"}
    )


def peak_mebibytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@pytest.fixture
def served(installation, tavily):
    installation.trust(tavily)
    server = installation.serve()
    site = installation.admin_of(server)
    site.add_entry(tavily, tavily.add_key())
    site.refresh()
    return server, site


def test_beyond_an_entrys_capacity_every_call_that_is_sent_is_answered(site, tavily):
    site.add_entry(tavily, tavily.add_key(), searchTimeoutMs=4000)
    tavily.delay = 0.5
    site.search()
    site.configure("web", maxActive=2)

    statuses = [answer.status_code for answer in at_once(site.search, numbered(30))]

    assert set(statuses) == {200, 429}
    assert statuses.count(200) + 1 == len(tavily.requests) == site.api("GET", "me")["creditsToday"]


def test_crawls_do_not_take_the_places_of_searches(site, tavily):
    site.add_entry(tavily, tavily.add_key())
    site.configure("web", maxActive=2, maxWaiting=0)
    release = threading.Event()
    tavily.script(held(release), held(release))

    with ThreadPoolExecutor() as threads:
        crawls = [threads.submit(site.post, CRAWL, json={"url": "https://example.org"}) for _ in range(2)]
        eventually(lambda: len(tavily.requests) == 2)
        assert site.search().status_code == 200
        release.set()
        assert [crawl.result().status_code for crawl in crawls] == [200, 200]


def work_to_choose_a_key(pool):
    """SQLite's steps, or the rows that PostgreSQL reads. Unlike time, these do not depend on the machine."""
    need = KeyNeed("tavily", pool.vendor, pool, (), Operation.SEARCH, "search", False)
    steps, rows_read = (
        [],
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'pools_key'",
    )
    with write_lock(), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            connection.connection.set_progress_handler(lambda: steps.append(1), 1)
            taken = KeySelector([need], timezone.now()).take(need, 1, 1, 1)
            connection.connection.set_progress_handler(None, 1)
            return taken, len(steps)
        cursor.execute("ANALYZE pools_key")
        before = cursor.execute(rows_read).fetchone()[0]
        taken = KeySelector([need], timezone.now()).take(need, 1, 1, 1)
        return taken, cursor.execute(rows_read).fetchone()[0] - before


@pytest.mark.parametrize("good_keys", [0, 1])
def test_choosing_a_key_is_no_more_work_among_5000_spent_ones_than_among_50(site, tavily, good_keys):
    site.add_entry(tavily, tavily.add_key())
    Key.objects.update(paused=not good_keys, position=10**6, turn=10**6)
    pool, work = Pool.objects.get(), []
    for count in 50, 4950:
        spent = {"pool": pool, "vendor_state": KeyState.SPENT, "tried_at": timezone.now()}
        Key.objects.bulk_create(Key(position=n, **spent) for n in range(count))
        results = []
        for pool.strategy in Strategy.values:
            results.append(work_to_choose_a_key(pool))
        assert {isinstance(taken, Credential) for taken, _amount in results} == {bool(good_keys)}
        work.append(sum(amount for _taken, amount in results))

    assert work[1] <= work[0] + 20


def test_150_dead_keys_before_a_good_one_are_each_tried_about_once_by_30_calls(site, tavily):
    site.add_entry(tavily, *(f"tvly-dev-{number:032}" for number in range(150)), tavily.add_key())
    site.api("PATCH", "pools/TAVILY_API_KEY", {"strategy": "primary-first"})
    tavily.delay = 0.25  # one after another, they would take longer than a search may

    assert [answer.status_code for answer in at_once(site.search, numbered(30))] == [200] * 30
    assert len(tavily.requests) < 2 * 150 + 30
    before = len(tavily.requests)
    assert (site.statuses(3), len(tavily.requests)) == ([200] * 3, before + 3)


def test_keys_that_a_usage_check_found_dead_are_never_tried(site, tavily):
    site.add_entry(tavily, *(f"tvly-dev-{number:032}" for number in range(5)), good := tavily.add_key())
    site.refresh()

    assert site.statuses(3) == [200] * 3
    assert {request.key for request in tavily.calls("/search")} == {good}


def test_100_keys_that_answer_403_are_tried_once_for_a_search_and_once_for_a_fetch(site, tavily):
    forbidden = [tavily.add_key() for _ in range(100)]
    site.add_entry(tavily, *forbidden, tavily.add_key())
    for key in forbidden:
        tavily.script(*[error(403, "Forbidden.")] * 3, key=key)

    for _round in range(3):
        assert site.statuses(2) == [200] * 2
        assert site.post("/gateway/v1/fetch", json={"url": "https://example.org/o"}).status_code == 200

    assert (len(tavily.calls("/search")), len(tavily.calls("/extract"))) == (100 + 6, 100 + 3)


def test_large_replies_that_failed_leave_their_room_to_the_fallback(site, tavily, youcom):
    with_fallback(site, tavily, youcom)
    all_have_room = threading.Barrier(ROOM // (16 * MIB))

    def too_large():
        yield b" " * 15 * MIB
        all_have_room.wait(20)
        yield b" " * 2 * MIB

    page = [{"url": "https://example.org/o", "markdown": "o" * 2 * MIB}]
    tavily.script(*[SimulatedResponse(200, chunks=too_large()) for _ in range(all_have_room.parties)])
    youcom.script(*[SimulatedResponse(200, page)] * all_have_room.parties)

    def fetch(_number):
        return site.post("/gateway/v1/fetch", json={"url": "https://example.org/o"}, timeout=20).status_code

    assert at_once(fetch, range(all_have_room.parties)) == [200] * all_have_room.parties


def test_thirty_large_crawls_at_once_fit_in_a_small_server_and_searches_go_on(served, tavily):
    server, site = served
    reply = large_crawl(31)
    tavily.map_or_crawl = lambda request: reply

    def crawl(_number):
        with site.stream("POST", CRAWL, json={"url": "https://example.org"}) as answer:
            return answer.status_code, sum(map(len, answer.iter_raw()))

    with ThreadPoolExecutor() as threads:
        crawls = threads.submit(at_once, crawl, range(30))
        eventually(lambda: len(tavily.calls("/crawl")) == 30)
        assert (site.statuses(5), crawls.done()) == ([200] * 5, False)
        assert crawls.result() == [(200, len(reply.body))] * 30
    assert peak_mebibytes(server) < 600


def test_a_client_that_stops_reading_is_dropped_and_does_not_keep_the_server_from_stopping(served, tavily):
    server, site = served
    tavily.script(large_crawl(31))

    with in_flight(site, CRAWL, {"url": "https://example.org"}) as client:
        assert client.recv(12) == b"HTTP/1.1 200"
        server.stop()  # which fails after a minute

    assert "Traceback" not in server.output
