"""The real DeepSeek Harness, with a scripted model in place of DeepSeek's."""

import html
import json
import os
import re
import shlex
import subprocess
from contextlib import contextmanager

import httpx

from providers.simulation import SimulatedResponse, Simulator
from tests.support.needs import eventually, program

CLOSED = "http://127.0.0.1:9"

# Rows that would otherwise look beyond loopback, or copy the conversation into model requests.
QUIET = [
    {"id": "ui-plugin-manager", "config": {"registryProbeEnabled": False}},
    {"id": "plugin-manager", "config": {"registry": f"{CLOSED}/", "fallbackRegistries": []}},
    {
        "id": "deepseek-account",
        "config": {"platformOrigin": CLOSED, "inferenceOrigin": CLOSED, "allowLoopbackHttp": True},
    },
    *(
        {"id": row, "config": {"enabled": False}}
        for row in ("plugin-package-inventory-deepseek", "session-log-deepseek")
    ),
]


class Model(Simulator):
    """Calls one tool, then answers with whatever the tool returned."""

    def __init__(self, tool, arguments):
        super().__init__()
        self.expect(tool, arguments)

    def expect(self, tool, arguments):
        self.tool, self.arguments = tool, arguments
        self.offered, self.answer = set(), None

    def routes(self):
        return {("POST", "/v1/messages"): self.turn}

    def turn(self, request):
        offered = {tool["name"] for tool in request.body.get("tools", [])}
        self.offered |= offered
        blocks = [
            block for message in request.body["messages"] for block in message["content"] if isinstance(block, dict)
        ]
        results = [block["content"] for block in blocks if block["type"] == "tool_result"]
        if results or self.tool not in offered:
            text = json.dumps(results, ensure_ascii=False)
            if offered:  # a call without tools only asks for the session's title
                self.answer = text
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn"
        else:
            block = {"type": "tool_use", "id": "call_1", "name": self.tool, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(self.arguments)}, "tool_use"
        usage = {"input_tokens": 1, "output_tokens": 1}
        events = {
            "message_start": {"message": {"id": "m", "role": "assistant", "content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
            "message_stop": {},
        }
        stream = "".join(
            f"event: {name}\ndata: {json.dumps({'type': name, **rest})}\n\n" for name, rest in events.items()
        )
        return SimulatedResponse(200, stream.encode(), {"Content-Type": "text/event-stream"})


class Dsh:
    def __init__(self, home):
        self.home = home
        self.binary = program("dsh")
        self.workspace = home.parent / f"{home.name}-workspace"
        self.workspace.mkdir(parents=True, exist_ok=True)
        self.overlay = self.workspace / "quiet.json"
        self.overlay.write_text(json.dumps(QUIET))

    def command(self, profile, *arguments):
        return [self.binary, "--profile", profile, "--patch", str(self.overlay), *arguments]

    def env(self, model_url=CLOSED):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.workspace),
            "DSH_HOME": str(self.home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_TELEMETRY_OTLP_URL": CLOSED,
            "DEEPSEEK_API_KEY": "sk-the-members-own-model-key",
            "DEEPSEEK_BASE_URL": model_url,
            "DEEPSEEK_SEARCH_BASE_URL": CLOSED,
        }

    def quiet_program(self):
        """A `dsh` for the commands to start, which stays on loopback as the other runs here do."""
        script, env = self.workspace / "dsh", self.env()
        del env["DSH_HOME"]
        start = shlex.join(["exec", "env", *(f"{name}={value}" for name, value in env.items()), self.binary])
        script.write_text(
            f'#!/bin/sh\ncase "$*" in *--dump-*) {start} "$@";; esac\n'
            f'{start} --patch {shlex.quote(str(self.overlay))} "$@"\n'
        )
        script.chmod(0o700)
        return str(script)

    def dump(self, option, profile="web"):
        """Its exit status says nothing: the schema dump ends with 1 while it prints all that it could load."""
        command = [self.binary, "--profile", profile, option]
        return subprocess.run(command, env=self.env(), cwd=self.workspace, capture_output=True, timeout=180).stdout

    @contextmanager
    def web(self):
        """A running `dsh web`."""
        log = self.workspace / "web.log"
        with scripted("none", {}) as model, log.open("w") as output:
            command, env = self.command("web", "--no-open", "--port", "0"), self.env(model.url)
            host = subprocess.Popen(
                command, env=env, cwd=self.workspace, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

            def address():
                assert host.poll() is None, log.read_text()
                return re.search(r"(http://127\S+)/\?token=\S+\n", log.read_text())

            try:
                printed = eventually(address, 120)
                with httpx.Client(base_url=printed[1], trust_env=False, timeout=60) as client:
                    client.get(printed[0].strip())
                    yield WebHost(client, model, self.workspace)
            finally:
                host.terminate()
                host.wait(60)

    def use_tool(self, tool, arguments):
        """Run one headless turn in which the model calls a tool, and return what the model was given."""
        with scripted(tool, arguments) as model:
            command = self.command("headless", "Look it up.")
            done = subprocess.run(
                command,
                env=self.env(model.url),
                cwd=self.workspace,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
            )
        assert done.returncode == 0, done.stderr
        self.offered, self.stderr = model.offered, done.stderr
        return done.stdout

    def search(self, query="otter diet"):
        return self.use_tool("web_search", {"queries": [query]})


class WebHost:
    """The calls that DSH's own pages make."""

    def __init__(self, client, model, workspace):
        self.client, self.model, self.workspace = client, model, workspace

    def call(self, method, **arguments):
        body = {"type": "client-request", "rpcId": "1", "method": method, "payload": {"args": arguments}}
        result = self.client.post(f"/api/{method}", json=body).json()["result"]
        assert result["ok"], result
        return result["value"]

    def settings(self):
        return {view["ns"]: view["value"] for view in self.call("settings/describe")["namespaces"]}

    def phases(self):
        """The state of each row that is switched on, such as "active" or "failed", and of each agent preset."""
        listing = self.call("pluginInventory/list")
        rows = {row["entryId"].split(":")[-1]: row["fiberPhase"] for row in listing["entries"] if row["enabled"]}
        return rows | {f"preset {one['id']}": one.get("broken", "active") for one in listing["agentPresets"]}

    def use_tool(self, tool, arguments, preset="standard"):
        """Run one turn of a new session in which the model calls a tool, and return what the model was given."""
        self.model.expect(tool, arguments)
        session = self.call("session/create", request={"cwd": str(self.workspace), "agentPreset": preset})["sessionId"]
        prompt = {"requestId": session, "mode": "queue", "content": [{"type": "text", "text": "Look it up."}]}
        self.call("session/prompt", request={"sessionId": session, **prompt})
        answer = eventually(lambda: self.model.answer, 120)
        self.offered = self.model.offered
        return answer


@contextmanager
def scripted(tool, arguments):
    model = Model(tool, arguments).start()
    try:
        yield model
    finally:
        model.stop()


def snippet(page_html, name):
    """One of the Connect page's snippets, as a person would copy it."""
    return html.unescape(re.search(rf'<pre id="snippet-{name}">(.*?)</pre>', page_html, re.S)[1])
