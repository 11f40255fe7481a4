"""A server in the test's own process, and a client that uses any server as a script would."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from dshweb.entries import plugins
from dshweb.server.app import App
from dshweb.team import members, tokens
from tests.support.needs import eventually

PASSWORD = "otters eat fish"
PLUGINS = {"tavily": "web-search-tavily", "tinyfish": "web-search-tinyfish", "youcom": "youcom"}


@contextmanager
def running():
    """Yields the server's address, and a function that runs `work(engine)` on its event loop."""
    app, loop = App(with_background=False), asyncio.new_event_loop()
    server = uvicorn.Server(
        uvicorn.Config(app, lifespan="on", ws="none", log_config=None, access_log=False, proxy_headers=False)
    )
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=loop.run_until_complete, args=[server.serve([listener])], daemon=True)
    thread.start()
    eventually(lambda: server.started)
    try:
        yield url, lambda work: asyncio.run_coroutine_threadsafe(work(app.engine), loop).result()
    finally:
        server.should_exit = True
        thread.join(20)
        loop.close()


class Site(httpx.Client):
    """Each of its calls goes to a vendor, even if it is a repeat, until `use_cache` is called."""

    def __init__(self, url, token, run=None):
        limits = httpx.Limits(max_connections=None)
        headers = {"Cache-Control": "no-cache"} | ({"Authorization": f"Bearer {token}"} if token else {})
        super().__init__(base_url=url, headers=headers, trust_env=False, verify=False, timeout=60, limits=limits)
        self.url, self.token, self.run = url, token, run

    @classmethod
    def of(cls, url, member, run=None):
        return cls(url, tokens.create(member, "test", "manage", by=None).reveal(), run)

    def use_cache(self):
        del self.headers["Cache-Control"]
        return self

    def as_new(self, role, name=None):
        """The same server, as seen by a new member's token."""
        return Site.of(self.url, members.add(name or role, role, members.hash_password(PASSWORD), by=None), self.run)

    def signed_in(self, name="admin", password=PASSWORD):
        """The same server, as seen by a browser that has signed in."""
        browser = Site(self.url, None, self.run)
        browser.get("/accounts/login/")
        answer = browser.submit("/accounts/login/", htmx=False, login=name, password=password)
        assert answer.status_code == 302, answer.text
        return browser

    def submit(self, path, form=None, /, htmx=True, **fields):
        headers = {"X-CSRFToken": self.cookies["dshweb_csrf"]} | ({"HX-Request": "true"} if htmx else {})
        return self.post(path, data=(form or {}) | fields, headers=headers)

    def api(self, method, path, body=None):
        answer = self.request(method, f"/api/v1/{path}", json=body)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def add_entry(self, simulator, *keys, plugin=None, id=None, enabled=True, **base):
        """An entry that calls this simulator, with these keys in its pool."""
        plugin = plugin or PLUGINS[type(simulator).__module__.split(".")[1]]
        base = plugins.get(plugin).base_at(simulator.url) | base
        entry = self.api("POST", "entries", {"id": id or plugin, "plugin": plugin, "base": base, "enabled": enabled})
        if keys:
            self.api("POST", f"pools/{entry['value']['apiKeyEnv']}/keys", {"text": "\n".join(keys)})
        return entry

    def entry(self, row_id="web-search-tavily"):
        return self.api("GET", f"entries/{row_id}")

    def mutate(self, row_id, ops, revision=None):
        revision = self.entry(row_id)["revision"] if revision is None else revision
        return self.post(f"/api/v1/entries/{row_id}/mutate", json={"expectedRevision": revision, "ops": ops})

    def configure(self, row_id="web-search-tavily", /, **values):
        answer = self.mutate(row_id, sets(**values))
        assert answer.is_success, answer.text
        return answer.json()

    def switch(self, row_id, enabled):
        return self.api(
            "PATCH", f"entries/{row_id}", {"expectedRevision": self.entry(row_id)["revision"], "enabled": enabled}
        )

    def probe(self, row_id="web-search-tavily", /, **body):
        return self.api("POST", f"entries/{row_id}/probe", body)

    def pool(self, name="TAVILY_API_KEY"):
        return self.api("GET", f"pools/{name}")

    def refresh(self, name="TAVILY_API_KEY"):
        return self.api("POST", f"pools/{name}/refresh")

    def states(self, name="TAVILY_API_KEY"):
        return [key["state"] for key in self.pool(name)["keys"]]

    def change_key(self, index, name="TAVILY_API_KEY", /, **changes):
        return self.api("PATCH", f"pools/{name}/keys/{self.pool(name)['keys'][index]['id']}", changes)

    def search(self, query="otter diet", **body):
        return self.post("/gateway/v1/search", json={"query": query, **body})

    def statuses(self, searches):
        return [self.search().status_code for _ in range(searches)]


def sets(**values):
    return [{"op": "set", "path": [name], "value": value} for name, value in values.items()]
