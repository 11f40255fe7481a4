"""The servers that the benchmarks start: the mock vendor, dshweb, and LiteLLM."""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks import rig

LITELLM = "litellm[proxy]==1.108.22"
QUERY = {"query": f"otter diet {rig.NEW}"}

# Whatever a server might try beyond loopback ends at a closed port.
_ENV = {name: value for name, value in os.environ.items() if not name.startswith("DSHWEB_")}
_ENV |= {"HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": "127.0.0.1"}
_LOCAL_DATA = "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"
_COUNT_LEDGER = """
from dshweb.cli import context
with context.open_data():
    from dshweb.usage.models import Call
    calls = Call.objects.filter(pk__gt=%d, saved_credits=None)
    print([calls.filter(outcome="ok").count(), calls.filter(outcome="aborted").count(), calls.count()])
"""
_ADD_ADMINS = """
import json
from dshweb.cli import context
with context.open_data():
    from dshweb.team import members, tokens
    admins = [members.add(name, "admin", members.hash_password("never typed in"), by=None) for name in ("one", "two")]
    print(json.dumps([tokens.create(admin, "benchmark", "manage", by=None).reveal() for admin in admins]))
"""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    tokens: list[str]

    def at(self, path: str, body: Any = QUERY, **headers: str) -> rig.Target:
        return rig.Target(self.url + path, self.tokens, body, headers)


@contextmanager
def vendor(delay: float = 0) -> Iterator[Server]:
    url = f"http://127.0.0.1:{(port := rig.free_port())}"
    with rig.started([sys.executable, "-m", "benchmarks.mock", str(port), str(delay)], rig.LOAD_CORE, _ENV, url) as pid:
        yield Server(url, pid, ["none"])


@contextmanager
def dshweb(mock: Server, size: int = 3, ledger_rows: int = 0, database_url: str = "") -> Iterator[Server]:
    """With tokens, budgets and the ledger on. At the end the ledger must agree with the mock."""
    url = f"http://127.0.0.1:{(port := rig.free_port())}"
    with tempfile.TemporaryDirectory(prefix="dshweb-benchmark-") as folder:
        env = _ENV | {
            "DSHWEB_DATA_DIR": folder,
            "DSHWEB_TRUSTED_UPSTREAMS": mock.url,
            "DSHWEB_DATABASE_URL": database_url,
        }
        tokens = _python(env, "-m", "benchmarks.team", mock.url, str(size), str(ledger_rows))
        before = _calls(mock)
        serve = [sys.executable, "-m", "dshweb", "serve", "--port", str(port)]
        with rig.started(serve, rig.SERVER_CORE, env, f"{url}/healthz") as pid:
            yield Server(url, pid, tokens)
            time.sleep(1)
        answered, cut_off, rows = _python(env, "-c", _COUNT_LEDGER % ledger_rows)
        received = _calls(mock) - before
        # wrk hangs up on its last calls, and those may or may not have reached the vendor.
        if rows != answered + cut_off or not answered <= received <= rows:
            raise RuntimeError(f"The ledger has {answered} answered of {rows} calls, but the vendor got {received}")


@contextmanager
def dshweb_at_defaults(vendor_urls: list[str], workers: int) -> Iterator[Server]:
    """With no entry yet. Its two tokens are those of two admins."""
    url = f"http://127.0.0.1:{(port := rig.free_port())}"
    with tempfile.TemporaryDirectory(prefix="dshweb-benchmark-") as folder:
        env = _ENV | {"DSHWEB_DATA_DIR": folder, "DSHWEB_TRUSTED_UPSTREAMS": ",".join(vendor_urls)}
        serve = [sys.executable, "-m", "dshweb", "serve", "--port", str(port), "--workers", str(workers)]
        tokens = _python(env, "-c", _ADD_ADMINS)
        with rig.started(serve, None, env, f"{url}/healthz") as pid:
            yield Server(url, pid, tokens)


def litellm_tool(name: str, url: str, key: str, **options: int) -> dict[str, Any]:
    upstream = {"search_provider": "tavily", "api_key": key, "api_base": url, **options}
    return {"search_tool_name": name, "litellm_params": upstream}


@contextmanager
def litellm(settings: dict[str, Any], environment: Path, core: int | None, log: str = "ERROR") -> Iterator[Server]:
    """It checks no budget and writes no ledger in this mode."""
    if not (environment / "bin/litellm").exists():
        venv.create(environment, with_pip=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", LITELLM], check=True)
    url, key = f"http://127.0.0.1:{(port := rig.free_port())}", "sk-benchmark-" + "0" * 32
    env = _ENV | {f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL_DATA} | {"HF_HUB_OFFLINE": "1"}
    env |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": log, "LITELLM_TELEMETRY_DISABLED": "true"}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump({"model_list": [], "general_settings": {"master_key": key}, **settings}, config)
        config.flush()
        options = ["--config", config.name, "--host", "127.0.0.1", "--port", str(port), "--num_workers", "1"]
        command = [str(environment / "bin/litellm"), *options]
        with rig.started(command, core, env, f"{url}/health/liveliness") as pid:
            yield Server(url, pid, [key])


def _python(env: dict[str, str], *arguments: str) -> Any:
    return json.loads(subprocess.run([sys.executable, *arguments], env=env, stdout=subprocess.PIPE, check=True).stdout)


def _calls(mock: Server) -> int:
    return int(httpx.get(f"{mock.url}/calls", trust_env=False).json()["calls"])
