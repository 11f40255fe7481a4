"""Two servers that share a PostgreSQL and the master key, and nothing else."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.server.test_requests import guess
from tests.support.needs import eventually
from tests.support.process import Installation
from tests.support.site import Site, sets


def at_once(sites, call):
    with ThreadPoolExecutor(20) as threads:
        return list(threads.map(lambda number: call(sites[number % 2], number), range(20)))


def test_every_limit_holds_across_them(on_postgresql, tavily, tmp_path):
    first = on_postgresql
    first.trust(tavily)
    first.env["DSHWEB_MASTER_KEY"] = "a master key that both of the servers are given"
    with Installation(tmp_path / "second") as second:
        second.env = first.env | {"DSHWEB_DATA_DIR": str(second.folder)}
        servers = [server.wait_until_up() for server in (first.start(), second.start())]
        one = first.admin_of(servers[0])
        sites = one, other = one, Site(servers[1].url, one.token)
        spent, good = tavily.add_key(), tavily.add_key()
        one.add_entry(tavily, spent, good)

        eventually(lambda: all(key["readAt"] for key in other.pool()["keys"]))
        tavily.keys[spent].pay(1000)
        assert one.statuses(2) + other.statuses(4) == [200] * 6
        assert Counter(call.key for call in tavily.calls("/search")) == {spent: 1, good: 6}

        saves = at_once(sites, lambda site, n: site.mutate("web-search-tavily", sets(searchTimeoutMs=60_000 + n), 1))
        assert Counter(answer.status_code for answer in saves) == {200: 1, 409: 19}

        one.api("PATCH", "members/admin", {"monthlyCredits": 6 + 5})
        assert [answer.status_code for answer in at_once(sites, lambda site, _: site.search())].count(200) == 5
        assert tavily.answered == 6 + 5

        assert Counter(call.key for call in tavily.calls("/usage")) == {spent: 1, good: 1}
        at_once(sites, lambda site, _: site.refresh())
        assert len(tavily.calls("/usage")) > 2
        assert tavily.refused_usage_checks == 0

        browser = one.signed_in()
        assert browser.get(f"{other.url}/team/").status_code == 200
        for number in range(10):
            guess(sites[number % 2], f"nobody{number}", f"203.0.113.{number}")
        assert all("Too many" in guess(site, "admin", "203.0.113.99").text for site in sites)
