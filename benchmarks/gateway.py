"""The gateway beside LiteLLM's proxy, on one core: `python -m benchmarks.gateway`. It needs Linux and wrk."""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks import contenders, rig
from benchmarks.contenders import QUERY, Server

_PROMPT = [{"type": "text", "text": f"Perform a web search for the query: {QUERY['query']}"}]
_TOOL_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "web_search", "arguments": QUERY}}
_PAGE = f"https://example.org/otters/0#{rig.NEW}"

MAIN_ROUTES = {
    "/gateway/dsh/v1/messages": {"messages": [{"role": "user", "content": _PROMPT}]},
    "/gateway/tavily/search": QUERY,
    "/gateway/v1/search": QUERY,
}
OTHER_ROUTES = {
    "/gateway/dsh/v1/search": QUERY,
    f"/gateway/tinyfish/v1/search?query=otter+diet+{rig.NEW}": None,
    "/gateway/youcom/v1/search": QUERY,
    "/gateway/v1/fetch": {"url": _PAGE},
    "/gateway/tavily/extract": {"urls": [_PAGE]},
    "/gateway/mcp": _TOOL_CALL,
}
PLAIN = "/gateway/v1/search"


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    theirs: float
    against: str
    at_least: float = 0
    at_most: float = float("inf")

    @property
    def met(self) -> bool:
        return self.at_least <= self.ours / self.theirs <= self.at_most

    def __str__(self) -> str:
        target = f"at least {self.at_least}" if self.at_least else f"at most {self.at_most}".removeprefix("at most inf")
        cells = (
            self.what,
            _figure(self.ours),
            f"{_figure(self.theirs)} ({self.against})",
            f"{self.ours / self.theirs:.2f}",
        )
        return f"| {' | '.join(cells)} | {target}{'' if self.met else ': MISSED'} |"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 50 else f"{value:.2f}"


def _steady(targets: list[rig.Target], clients: int, seconds: int, rounds: int) -> list[rig.Load]:
    """Each target's median round. They take turns, so that a noisy moment falls on all of them."""
    for target in targets:
        rig.load(target, clients, 2)
    results = [[rig.load(target, clients, seconds) for target in targets] for _ in range(rounds)]
    return [
        rig.Load(0, statistics.median(one.per_second for one in own), statistics.median(one.median_ms for one in own))
        for own in zip(*results, strict=True)
    ]


def _one_tool(mock: Server) -> dict[str, object]:
    return {"search_tools": [contenders.litellm_tool("tavily", mock.url, "tvly-benchmark")]}


def _measure(environment: Path, seconds: int, rounds: int, database_url: str) -> Iterator[Row]:
    with (
        contenders.vendor() as peers_mock,
        contenders.litellm(_one_tool(peers_mock), environment, rig.SERVER_CORE) as peer,
        contenders.vendor() as mock,
        contenders.dshweb(mock) as ours,
    ):
        theirs = peer.at("/v1/search/tavily")
        routes = MAIN_ROUTES | OTHER_ROUTES
        targets = [theirs, ours.at(PLAIN, {"query": "the same"}), *(ours.at(*route) for route in routes.items())]
        base, hits, *others = _steady(targets, 32, seconds, rounds)
        loads = dict(zip(routes, others, strict=True))
        for path, load in loads.items():
            what = f"Calls a second, `{path.partition('?')[0]}`"
            yield Row(what, load.per_second, base.per_second, "LiteLLM", at_least=15 if path in MAIN_ROUTES else 0)
        plain = loads[PLAIN].per_second
        yield Row("Calls a second, from the cache", hits.per_second, plain, "new queries", at_least=2)
        yield Row("Calls a second, over MCP", loads["/gateway/mcp"].per_second, plain, "`/v1/search`", at_least=0.6)
        direct, one, other = _steady([peers_mock.at("/search"), ours.at(PLAIN), theirs], 1, seconds, rounds)
        added = one.median_ms - direct.median_ms, other.median_ms - direct.median_ms
        yield Row("Median added delay, one client, ms", *added, "LiteLLM", at_most=0.25)
        memory = rig.resident_mib(ours.pid), rig.resident_mib(peer.pid)
        yield Row("Resident memory after all that, MiB", *memory, "LiteLLM", at_most=0.5)
        yield _beside(ours, "1,000 keys, 1,000 tokens, a million ledger rows", seconds, rounds, 0.8, 1000, 1_000_000)
        if database_url:
            yield _beside(ours, "on PostgreSQL", seconds, rounds, 0, 3, 0, database_url)
    with contenders.vendor(delay=0.5) as slow, contenders.dshweb(slow) as ours, contenders.vendor(delay=0.5) as twin:
        through, direct = _steady([ours.at(PLAIN), twin.at("/search")], 200, seconds, rounds)
        yield Row(
            "Median of 200 in flight to a 500 ms vendor, ms", through.median_ms, direct.median_ms, "direct", at_most=1.2
        )


def _beside(
    small: Server, what: str, seconds: int, rounds: int, at_least: float, size: int, rows: int, database_url: str = ""
) -> Row:
    with contenders.vendor() as mock, contenders.dshweb(mock, size, rows, database_url) as other:
        one, base = _steady([other.at(PLAIN), small.at(PLAIN)], 32, seconds, rounds)
    return Row(f"Calls a second, {what}", one.per_second, base.per_second, "small, SQLite", at_least)


@click.command()
@click.option("--litellm", type=Path, default=".venv-litellm", help="LiteLLM's environment, made if it is missing.")
@click.option("--seconds", default=5, show_default=True, help="The length of each run.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--database-url", default="", help="An empty PostgreSQL database, to time that too.")
def main(litellm: Path, seconds: int, rounds: int, database_url: str) -> None:
    click.echo("| | dshweb | Against | Ratio | Target |\n|---|---|---|---|---|")
    met = True
    for row in _measure(litellm.absolute(), seconds, rounds, database_url):
        click.echo(row)
        met &= row.met
    sys.exit(not met)


if __name__ == "__main__":
    main()
