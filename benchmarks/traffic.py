"""Bursts, hangs, repeats and runaways, through dshweb and LiteLLM side by side: `python -m benchmarks.traffic`."""

import asyncio
import secrets
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

import aiohttp
import click
import httpx

from benchmarks import contenders
from benchmarks.contenders import Server
from benchmarks.traffic_cases import CASES, Case, Outcome, Verdict

WORKERS = (1, 2)
PEERS_TIMEOUT = 5


def _route_dshweb(server: Server, case: Case, number: int) -> str:
    """Give the case entries and pools of its own, as an admin would, and return the address to search at."""
    headers = {"Authorization": f"Bearer {server.tokens[0]}"}
    with httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, trust_env=False) as api:
        for role, simulator in ("main", case.main), ("fallback", case.fallback):
            pool = f"{role.upper()}_{number}"
            base = {"baseURL": simulator.url, "allowCustomBaseURL": True, "apiKeyEnv": pool}
            entry = {"id": f"{role}-{number}", "plugin": "web-search-tavily", "base": base, "enabled": True}
            api.post("/entries", json=entry).raise_for_status()
            api.post(f"/pools/{pool}/keys", json={"text": "\n".join(simulator.keys)}).raise_for_status()
        routing = {"searchProvider": f"main-{number}", "fallbacks": [f"fallback-{number}"] * case.has_fallback}
        ops = [{"op": "set", "path": [name], "value": value} for name, value in routing.items()]
        change = {"expectedRevision": api.get("/entries/web").json()["revision"], "ops": ops}
        api.post("/entries/web/mutate", json=change).raise_for_status()
    return f"{server.url}/gateway/v1/search"


def _litellm_settings(cases: list[Case]) -> dict[str, Any]:
    """Its best for such traffic: short timeouts, retries, fallbacks and its cache."""
    tools = [
        contenders.litellm_tool(f"{role}-{number}", simulator.url, key, timeout=PEERS_TIMEOUT)
        for number, case in enumerate(cases)
        for role, simulator in (("main", case.main), ("fallback", case.fallback))
        for key in simulator.keys
    ]
    fallbacks = [{f"main-{number}": [f"fallback-{number}"]} for number, case in enumerate(cases) if case.has_fallback]
    return {
        "search_tools": tools,
        "router_settings": {"timeout": PEERS_TIMEOUT, "num_retries": 3, "fallbacks": fallbacks},
        "litellm_settings": {"request_timeout": PEERS_TIMEOUT, "cache": True, "cache_params": {"type": "local"}},
    }


async def _run(case: Case, server: Server, url: str) -> Verdict:
    """Each call has a connection of its own, as from separate agents, so that they spread over the workers."""
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(60)) as session:

        async def search(query: str, member: int = 0) -> Outcome:
            headers = {"Authorization": f"Bearer {server.tokens[member % len(server.tokens)]}"}
            started = time.monotonic()
            try:
                async with session.post(url, json={"query": query}, headers=headers) as reply:
                    body = await reply.json(content_type=None) if reply.ok else {}
            except TimeoutError:
                body = {}
            return Outcome(bool(body.get("sources") or body.get("results")), time.monotonic() - started)

        return await case.run(search)


async def _run_together(runs: list[tuple[Case, Server, str]]) -> list[Verdict]:
    return await asyncio.gather(*(_run(*each) for each in runs))


@click.command()
@click.option("--litellm", type=Path, default=".venv-litellm", help="LiteLLM's environment, made if it is missing.")
@click.option("--case", "names", type=click.Choice(list(CASES)), multiple=True, help="Run only these.")
@click.option("--draws", default=3, show_default=True, help="How many times each case is drawn.")
@click.option("--seed", type=int, help="To repeat a run. Each run is otherwise drawn anew.")
def main(litellm: Path, names: list[str], draws: int, seed: int | None) -> None:
    seed = secrets.randbelow(10**6) if seed is None else seed
    drawn = [(name, f"{seed} {name} {draw}") for name in names or CASES for draw in range(draws)]
    peers_cases, *our_cases = ([CASES[name](Random(key)) for name, key in drawn] for _ in range(len(WORKERS) + 1))
    click.echo(f"Seed {seed}\n\n| | dshweb | With two workers | LiteLLM |\n|---|---|---|---|")
    met = True
    with ExitStack() as stack:
        settings = _litellm_settings(peers_cases)
        peer = stack.enter_context(contenders.litellm(settings, litellm.absolute(), core=None, log="CRITICAL"))
        ours = []
        for workers, cases in zip(WORKERS, our_cases, strict=True):
            urls = [simulator.url for case in cases for simulator in (case.main, case.fallback)]
            ours.append((stack.enter_context(contenders.dshweb_at_defaults(urls, workers)), cases))
        for number, peers_case in enumerate(peers_cases):
            runs = [(cases[number], server, _route_dshweb(server, cases[number], number)) for server, cases in ours]
            runs.append((peers_case, peer, f"{peer.url}/v1/search/main-{number}"))
            *verdicts, peers_verdict = asyncio.run(_run_together(runs))
            cells = [verdict.figures + ("" if verdict.met else ": MISSED") for verdict in verdicts]
            click.echo(f"| {' | '.join([peers_case.title, *cells, peers_verdict.figures])} |")
            met &= all(verdict.met for verdict in verdicts)
    sys.exit(not met)


if __name__ == "__main__":
    main()
