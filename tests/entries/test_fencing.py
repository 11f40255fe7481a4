"""Every write is fenced by the revision that its author saw."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dshweb.entries.models import Revision
from tests.support.site import sets

ID = "web-search-tavily"


def test_of_twenty_saves_racing_on_one_revision_exactly_one_wins(installation, tavily):
    site = installation.admin_of(installation.serve("--workers", "2"))
    revision = site.add_entry(tavily, enabled=False)["revision"]

    with ThreadPoolExecutor(20) as threads:
        answers = list(threads.map(lambda n: site.mutate(ID, sets(snippetChars=500 + n), revision), range(20)))

    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 19
    winner = next(n for n, answer in enumerate(answers) if answer.is_success)
    assert (site.entry()["revision"], site.entry()["user"]) == (revision + 1, {"snippetChars": 500 + winner})


def test_switching_and_deleting_are_fenced_and_a_recreated_id_continues_its_count(site, tavily):
    site.add_entry(tavily)
    site.configure(maxResults=9)
    url = f"/api/v1/entries/{ID}"

    assert site.patch(url, json={"expectedRevision": 1, "enabled": False}).status_code == 409
    assert site.request("DELETE", url, json={"expectedRevision": 1}).status_code == 409
    assert site.request("DELETE", url, json={"expectedRevision": 2}).status_code == 204
    assert site.get(url).status_code == 404

    again = site.add_entry(tavily)
    assert (again["revision"], again["user"]) == (4, {})
    assert site.mutate(ID, sets(maxResults=3), revision=1).status_code == 409
    assert set(Revision.objects.filter(entry__row_id=ID).values_list("author__name", flat=True)) == {"admin"}


def test_a_no_op_a_usage_check_or_a_suspended_key_moves_no_revision(site, tavily):
    site.add_entry(tavily, tavily.add_key(used=1000))
    revision = site.configure(maxResults=9)["revision"]

    site.configure(maxResults=9.0)
    site.mutate(ID, [{"op": "unset", "path": ["maxRetries"]}])
    site.switch(ID, True)
    site.refresh()
    site.search()

    assert site.entry()["revision"] == revision


def test_the_user_layer_overrides_the_base_until_it_is_unset(site, tavily):
    site.add_entry(tavily, maxResults=8)

    entry = site.configure(maxResults=3, maxRetries=0, snippetChars=1600)
    assert entry["user"] == {"maxResults": 3, "maxRetries": 0, "snippetChars": 1600}
    entry = site.mutate(ID, [{"op": "unset", "path": ["maxResults"]}]).json()
    assert (entry["value"]["maxResults"], entry["value"]["searchDepth"], "maxResults" in entry["user"]) == (
        8,
        "basic",
        False,
    )


@pytest.mark.parametrize(
    "bad",
    [
        {"maxResults": 21},
        {"maxResults": True},
        {"maxResults": "5"},
        {"maxResults": {"__jsExpr": "3+4"}},
        {"baseURL": "not a url"},
        {"baseURL": "https://user:pass@example.org"},
        {"apiKeyEnv": "POOL\n"},
        {"apiKey": "two words"},
        {"maxResult": 5},
    ],
)
def test_one_invalid_field_writes_nothing(site, tavily, bad):
    before = site.add_entry(tavily)

    answer = site.mutate(ID, sets(searchDepth="fast", **bad))

    assert (answer.status_code, list(answer.json()["error"]["fields"])) == (422, list(bad))
    assert site.entry() == before


def test_the_web_entry_is_always_there(site):
    assert site.request("DELETE", "/api/v1/entries/web", json={"expectedRevision": 1}).status_code == 422
    assert site.patch("/api/v1/entries/web", json={"expectedRevision": 1, "enabled": False}).status_code == 422
    assert site.post("/api/v1/entries", json={"id": "second", "plugin": "web"}).status_code == 422
    assert site.post("/api/v1/entries", json={"id": "web", "plugin": "youcom"}).status_code == 409
