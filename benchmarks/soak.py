"""A long, bounded run against a throwaway dshweb and a simulated Tavily, all on loopback. Linux only.

It fails on any answer but 200, on memory that keeps growing, and on a ledger that differs from the vendor's count.
"""

import asyncio
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import aiohttp
import click

from providers.simulation import SimulatedAccount
from providers.tavily.simulator import TavilySimulator

DSHWEB = [sys.executable, "-m", "dshweb"]
ENTRY = "web-search-tavily"
CLIENTS = 32
STAGES = 10
WARM_STAGES = 2
MOST_GROWTH = 0.05
MOST_SECONDS = 1800


def search(number: int) -> tuple[str, dict[str, Any]]:
    """Each gateway format in turn, and never the same query twice."""
    query = f"otter {number}"
    message = {"role": "user", "content": [{"type": "text", "text": f"Perform a web search for the query: {query}"}]}
    tool = {"type": "web_search_20250305", "name": "web_search"}
    formats: list[tuple[str, dict[str, Any]]] = [
        ("/gateway/v1/search", {"query": query}),
        ("/gateway/tavily/search", {"query": query}),
        ("/gateway/dsh/v1/messages", {"messages": [message], "tools": [tool]}),
    ]
    return formats[number % len(formats)]


class Soak:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self.session = session
        self.statuses: Counter[int] = Counter()

    async def api(self, method: str, path: str, body: Any = None) -> Any:
        async with self.session.request(method, f"/api/v1/{path}", json=body, raise_for_status=True) as answer:
            return await answer.json()

    async def set_up(self, tavily: TavilySimulator) -> None:
        """Three good keys, one that is spent on the way and one that the vendor does not know."""
        keys = [
            *(tavily.add_key(account=SimulatedAccount(10**9)) for _ in range(3)),
            tavily.add_key(),
            "tvly-dev-" + "0" * 32,
        ]
        base = {"baseURL": tavily.url, "allowCustomBaseURL": True}
        await self.api("POST", "entries", {"id": ENTRY, "plugin": ENTRY, "base": base, "enabled": True})
        await self.api("POST", "pools/TAVILY_API_KEY/keys", {"text": "\n".join(keys)})
        await self.api("PATCH", "members/admin", {"monthlyCredits": 10**9})

    async def client(self, numbers: Iterator[int]) -> None:
        for number in numbers:
            path, body = search(number)
            async with self.session.post(path, json=body) as answer:
                await answer.read()
                self.statuses[answer.status] += 1
            if number % 100 == 0:
                await self.api("GET", "pools/TAVILY_API_KEY")
            if number % 500 == 0:
                await self.api("POST", "tokens", {"name": "a change, which makes every worker reload"})


async def run(url: str, token: str, tavily: TavilySimulator, calls: int, pid: int) -> tuple[Counter[int], list[float]]:
    headers, memory = {"Authorization": f"Bearer {token}"}, []
    async with asyncio.timeout(MOST_SECONDS), aiohttp.ClientSession(url, headers=headers) as session:
        soak = Soak(session)
        await soak.set_up(tavily)
        for stage in range(STAGES):
            numbers = iter(range(calls * stage // STAGES, calls * (stage + 1) // STAGES))
            await asyncio.gather(*(soak.client(numbers) for _ in range(CLIENTS)))
            memory.append(resident_mib(pid))
            click.echo(f"{soak.statuses.total():>9,} calls {memory[-1]:7.1f} MiB")
    return soak.statuses, memory


def resident_mib(pid: int) -> float:
    """Of a process and its children."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(resident_mib(int(child)) for child in children)


@contextmanager
def serving(env: dict[str, str], workers: int) -> Iterator[tuple[str, int]]:
    command = [*DSHWEB, "serve", "--port", "0", "--workers", str(workers)]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield re.findall(r"http://[\d.:]+", server.stdout.readline())[0], server.pid
        finally:
            server.terminate()


@click.command(help=__doc__)
@click.option("--calls", type=click.IntRange(STAGES, 1_000_000), default=100_000, show_default=True)
@click.option("--workers", type=click.IntRange(1, 8), default=2, show_default=True)
def main(calls: int, workers: int) -> None:
    tavily = TavilySimulator().start()
    with tempfile.TemporaryDirectory(prefix="dshweb-soak-") as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("DSHWEB_")}
        env |= {"DSHWEB_DATA_DIR": folder, "DSHWEB_TRUSTED_UPSTREAMS": tavily.url, "NO_PROXY": "127.0.0.1"}
        subprocess.check_output([*DSHWEB, "member", "add", "admin", "--role", "admin"], env=env)
        token = subprocess.check_output([*DSHWEB, "token", "create", "admin", "--scope", "manage"], env=env, text=True)
        with serving(env, workers) as (url, pid):
            started = time.monotonic()
            statuses, memory = asyncio.run(run(url, token.strip(), tavily, calls, pid))
            seconds = time.monotonic() - started
        with closing(sqlite3.connect(Path(folder, "dshweb.sqlite3"))) as database:
            ledger = dict(database.execute("SELECT outcome, count(*) FROM ledger_call GROUP BY outcome"))
            (charged,) = database.execute("SELECT sum(credits) FROM team_spend").fetchone()

    growth = memory[-1] / memory[WARM_STAGES - 1] - 1
    click.echo(f"{seconds:.0f} s. Statuses: {dict(statuses)}. Memory after warming up: {growth:+.1%}.")
    click.echo(f"Ledger: {ledger}. Charged: {charged}. The vendor answered {tavily.answered}.")
    promises = {
        "Every call was answered": statuses == {200: calls},
        "Memory stayed flat": growth <= MOST_GROWTH,
        "The ledger equals the vendor's count": ledger.get("ok") == charged == tavily.answered == calls,
    }
    for promise, kept in promises.items():
        click.echo(f"{promise}: {'yes' if kept else 'NO'}")
    sys.exit(not all(promises.values()))


if __name__ == "__main__":
    main()
