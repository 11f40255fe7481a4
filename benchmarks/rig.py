"""Processes pinned to cores, and wrk to load them. Everything talks over loopback."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]

NEW = "X" * 15  # in a target's address or body, this stands for a number that no other call has

_SCRIPT = """
local requests, turn, number = {}, 0, %(first_number)d
function init()
  for i, token in ipairs({%(tokens)s}) do
    local text = wrk.format(%(method)s, nil, {["Authorization"] = "Bearer " .. token, %(headers)s}, %(body)s)
    local first, last = text:find(%(new)s, 1, true)
    requests[i] = first and {text:sub(1, first - 1), text:sub(last + 1)} or {text}
  end
end
function request()
  turn, number = turn %% #requests + 1, number + 1
  local parts = requests[turn]
  return parts[2] and parts[1] .. string.format("%%015.0f", number) .. parts[2] or parts[1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(50), e.status + e.connect + e.read + e.write + e.timeout)
end
"""


@dataclass(frozen=True)
class Target:
    url: str
    tokens: Sequence[str]
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Load:
    calls: int
    per_second: float
    median_ms: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port


@contextmanager
def started(command: Sequence[str], core: int | None, env: Mapping[str, str], ready: str) -> Iterator[int]:
    """Run a server on one core, or on all, until the block ends. Yields its process id once `ready` answers."""
    pinning = [] if core is None else ["taskset", "-c", str(core)]
    with subprocess.Popen([*pinning, *command], env=env, stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(900):
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} did not start")
                with suppress(httpx.TransportError):
                    httpx.get(ready, trust_env=False, timeout=120)
                    break
                time.sleep(0.2)
            yield process.pid
        finally:
            process.terminate()


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def load(target: Target, clients: int, seconds: int) -> Load:
    """Every answer must be a success."""
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **target.headers}
    parts = {
        "new": json.dumps(NEW),
        "first_number": int(time.time() % 1e8 * 1e6),
        "tokens": ", ".join(map(json.dumps, target.tokens)),
        "method": '"GET"' if target.body is None else '"POST"',
        "headers": ", ".join(f'["{name}"] = "{value}"' for name, value in headers.items()),
        "body": "nil" if target.body is None else json.dumps(json.dumps(target.body)),
    }
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(_SCRIPT % parts)
        script.flush()
        wrk = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}s", "--timeout=30s", "-s", script.name, target.url]
        output = subprocess.run(["taskset", "-c", str(LOAD_CORE), *wrk], capture_output=True, text=True, check=True)
    calls, microseconds, median, errors = map(float, output.stdout.splitlines()[-1].split())
    if errors or not calls:
        raise RuntimeError(f"{errors:.0f} of {calls:.0f} calls to {target.url} failed")
    return Load(int(calls), calls / microseconds * 1e6, median / 1000)
