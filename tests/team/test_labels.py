"""Names and labels are stored in the clear, so they refuse secrets and take ordinary words."""

import string
from random import Random

import pytest

from dshweb.core.errors import ConflictError
from dshweb.pools import keys, pools
from dshweb.team import audit
from dshweb.team.models import AuditEvent
from providers import secret, vendors
from tests.support.site import PASSWORD
from tests.team.support import follow

UNPREFIXED, LITERAL, SIGNING = "3f1e77aa90b1c2d3", "gateway-key-0001", "SEC0a1b2c3d4e5f"


@pytest.fixture
def name_things(site, tavily):
    """Gives a text to each thing that takes a free label, and returns the answers."""
    site.add_entry(tavily, tavily.add_key())
    hook = {"format": "json", "url": f"{tavily.url}/hook"}
    site.api("POST", "webhooks", hook | {"name": "first", "secret": SIGNING})
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": UNPREFIXED})
    site.configure(apiKey=LITERAL)
    key_id = site.pool()["keys"][0]["id"]
    return lambda text: [
        site.post("/api/v1/tokens", json={"name": text}),
        site.patch(f"/api/v1/pools/TAVILY_API_KEY/keys/{key_id}", json={"label": text}),
        site.post("/api/v1/webhooks", json=hook | {"name": text}),
    ]


def test_a_secret_is_refused_and_never_quoted(site, tavily, name_things, monkeypatch):
    monkeypatch.setenv("YDC_API_KEY", "from-the-environment")
    unstored = tavily.add_key()
    full_width = "".join(chr(ord(c) + 0xFEE0) for c in unstored)

    for text in unstored, full_width, site.token, UNPREFIXED, LITERAL, SIGNING, "from-the-environment":
        answers = name_things(f"new: {text}")
        assert [answer.status_code for answer in answers] == [422] * 3
        assert text not in "".join(answer.text for answer in answers) + str(list(AuditEvent.objects.values()))


@pytest.mark.parametrize(
    "label",
    ["tvly-prod", "生产　环境", "tvly-dev-Production-Backup-2027-January", "task-0123456789abcdef", "👩‍💻\u00a0laptop"],
)
def test_an_ordinary_label_is_taken_as_typed(site, name_things, label):
    assert [answer.is_success for answer in name_things(label)] == [True] * 3
    assert site.pool()["keys"][0]["label"] == site.api("GET", "tokens")[-1]["name"] == label


@pytest.mark.parametrize("label", ["two\nlines", "\u202egnp.exe", "x" * 65], ids=["lines", "reversed", "long"])
def test_a_label_is_one_short_visible_line(name_things, label):
    assert [answer.status_code for answer in name_things(label)] == [422] * 3


def test_a_members_name_is_no_place_for_a_token(site):
    url = site.api("POST", "invitations", {"role": "member"})["url"]

    assert follow(site, url, site.token, PASSWORD).answer.status_code == 422


def test_the_audit_log_masks_a_key_whoever_records_it(data, tavily):
    key = tavily.add_key()

    audit.record(None, "thing.change", key, f"named my_{key}.")

    event = AuditEvent.objects.get(action="thing.change")
    assert (event.target, event.detail) == (f"tvly-dev-…{key[-4:]}", f"named my_tvly-dev-…{key[-4:]}.")


def test_a_random_key_of_any_vendor_is_recognised():
    random = Random(1)
    for vendor in vendors().values():
        for alphabet in "0123456789abcdef", string.ascii_letters + string.digits + "-_":
            for _ in range(200):
                body = "".join(random.choices(alphabet, k=32))
                assert body[:-4] not in secret.mask_secrets(f"old: {vendor.key_prefix}{body}")


def test_a_label_does_not_overwrite_one_that_its_author_never_saw(site, tavily, admin):
    site.add_entry(tavily, tavily.add_key())
    pool, key_id = pools.get("TAVILY_API_KEY"), site.change_key(0, label="Theirs")["keys"][0]["id"]

    keys.update(pool, key_id, label="", seen_label="", by=admin)
    with pytest.raises(ConflictError, match="Theirs"):
        keys.update(pool, key_id, label="Mine", seen_label="", by=admin)
    assert site.pool()["keys"][0]["label"] == "Theirs"

    keys.update(pool, key_id, label="Mine", seen_label="Theirs", by=admin)
    assert site.pool()["keys"][0]["label"] == "Mine"


def test_no_entry_pool_plugin_or_machine_is_named_with_a_secret(site, tavily):
    key = tavily.add_key()
    attempts = [
        ("entries", {"id": key, "plugin": "youcom"}),
        ("entries", {"id": "youcom", "plugin": "youcom", "base": {"apiKeyEnv": site.token}}),
        ("plugins", {"name": key, "schema": {"type": "object", "properties": {"a": {"type": "string"}}}}),
    ]
    for path, body in attempts:
        answer = site.post(f"/api/v1/{path}", json=body)
        assert (answer.status_code, "not encrypted" in answer.text) == (422, True)

    report = {"machine": "m", "name": f"laptop {key}", "tools": False, "revisions": {}, "skipped": []}
    assert site.post("/gateway/harness/report", json=report).is_success
    assert site.api("GET", "machines")[0]["name"] == f"laptop tvly-dev-…{key[-4:]}"
