"""A planted key appears in no response, no log line and no database file."""

from providers.simulation import SimulatedResponse
from providers.tavily.simulator import error
from tests.support.site import sets

POOL, ENTRY = "/pools/TAVILY_API_KEY/", "/entries/web-search-tavily/"


def test_a_planted_key_never_comes_back(installation, tavily):
    installation.trust(tavily)
    server = installation.serve()
    site = installation.admin_of(server)
    browser, seen = site.signed_in(), []
    for client in site, browser:
        client.event_hooks["response"] = [lambda answer: seen.append(f"{answer.headers.raw} {answer.read()}")]
    pooled, replacement, literal, in_base, unsaved = planted = [tavily.add_key() for _ in range(5)]

    site.add_entry(tavily, pooled)
    site.add_entry(tavily, id="with-base", apiKey=in_base)
    for text in pooled, f"{unsaved} {unsaved}*", f"OTHER={unsaved[5:]}":
        browser.submit(f"{POOL}preview/", text=text)
    for echo in (
        error(400, f"Bad request with {pooled}"),
        SimulatedResponse(422, {"detail": [{"msg": "Wrong", "input": {"api_key": pooled}}]}),
        SimulatedResponse(200, {"results": [{"url": f"https://example.org/?k={pooled}", "content": pooled}]}),
        error(403, f"{'x' * 280} {pooled}"),
    ):
        tavily.script(echo, echo, echo)
        site.search("a private query")
        site.post("/gateway/tavily/search", json={"query": "a private query"})
        site.probe()
    tavily.script(error(401, f"{pooled} is revoked"))
    site.search()
    site.change_key(0, text=replacement)
    site.patch(f"/api/v1{POOL}keys/1", json={"label": replacement})
    site.probe(key=unsaved)

    site.configure(apiKey=literal)
    for ops in (
        sets(apiKey=[literal]),
        sets(apiKey=f"{literal} x"),
        sets(maxResults=literal),
        [{"op": literal}],
        literal,
    ):
        assert site.mutate("web-search-tavily", ops).status_code == 422
    assert site.mutate("web-search-tavily", sets(apiKey=unsaved), revision=1).status_code == 409
    site.post(f"/api/v1{POOL}keys", content=f'{{"text": "{unsaved}')
    site.post(f"/api/v1{POOL}keys", json={"txet": unsaved})
    for path in "entries", "plugins", "pools", "pools/TAVILY_API_KEY":
        site.api("GET", path)
    for path in "/", "/entries/", ENTRY, f"{ENTRY}live/?revision=1", "/entries/with-base/", POOL, f"{POOL}keys/1/":
        assert browser.get(path, follow_redirects=True).status_code == 200

    stored = "".join(file.read_bytes().decode("latin-1") for file in installation.folder.iterdir())
    everything = "".join(seen) + server.output + stored
    assert replacement[-4:] in everything
    assert [key for key in planted if key[9:-4] in everything] == []
    assert "a private query" not in server.output + stored
    assert site.token not in everything
