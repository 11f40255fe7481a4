"""The API's OpenAPI description, and Schemathesis run from it against a server on loopback."""

import os
import re
import subprocess

import jsonschema
import pytest

from dshweb.api import api
from dshweb.team import members
from tests.support.needs import program

EXAMPLES = os.environ.get("DSHWEB_TEST_EXAMPLES", "10")  # for each operation
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"

# Most calls name things that exist, or they would all end at a 404. The caller cannot remove or demote itself:
# it is the last admin, and its token's id is given to no call. Nor is its password reset, which revokes its token.
CONFIG = """
[dictionaries]
entries = { values = ["web-search-tavily", "youcom", "web"] }
pools = { values = ["TAVILY_API_KEY", "YDC_API_KEY"] }
members = { values = ["member", "admin"] }
fields = { values = ["maxResults", "searchDepth", "apiKey", "apiKeyEnv", "searchProvider", "includeNews"] }
plugins = { values = ["web-search-tavily", "youcom", "dsh-tavily", "dsh-tinyfish-search"] }
keys = { values = %(keys)s }
revisions = { values = [1, 2, 3] }

[parameters]
"path.row_id" = { dictionary = "entries", probability = 0.8 }
"path.key_id" = { dictionary = "keys", probability = 0.8 }
"path.token_id" = %(token)d
"body.plugin" = { dictionary = "plugins", probability = 0.8 }
"body.expectedRevision" = { dictionary = "revisions", probability = 0.8 }
"body.ops[*].path[*]" = { dictionary = "fields", probability = 0.8 }

[[operations]]
include-path-regex = "/pools/"
parameters = { "path.name" = { dictionary = "pools", probability = 0.9 } }

[[operations]]
include-path-regex = "/members/.*/reset"
parameters = { "path.name" = "member" }

[[operations]]
include-path-regex = "/members/[^/]*(/tokens)?$"
parameters = { "path.name" = { dictionary = "members", probability = 0.8 } }
"""


@pytest.fixture(scope="module")
def openapi():
    return api.get_openapi_schema(path_prefix="/api/v1/")


@pytest.fixture(scope="module")
def operations(openapi):
    return [operation for methods in openapi["paths"].values() for operation in methods.values()]


def describes_its_body(response):
    """JSON needs a named schema, or a list of one: a bare object would let Schemathesis accept anything."""
    content = response.get("content", {})
    if "application/json" not in content:
        return bool(content)
    schema = content["application/json"]["schema"]
    return "$ref" in schema.get("items", schema)


def test_schemathesis_finds_no_server_error_and_no_response_that_breaks_its_schema(
    site, tavily, youcom, tmp_path, caplog
):
    site.add_entry(tavily, tavily.add_key(), tavily.add_key(), tavily.add_key())
    site.add_entry(youcom, youcom.add_key())
    site.as_new("member")
    values = {"keys": [key["id"] for key in site.pool()["keys"]], "token": members.get("member").tokens.get().pk}
    (tmp_path / "schemathesis.toml").write_text(CONFIG % values)

    options = ["--checks", CHECKS, "--max-examples", EXAMPLES, "--phases", "coverage,fuzzing", "--seed", "1"]
    options += ["--header", f"Authorization: Bearer {site.token}", "--generation-database", "none", "--no-color"]
    options += ["--suppress-health-check", "all"]
    command = [program("schemathesis"), "run", f"{site.url}/api/v1/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=1500)
    print(done.stdout)

    assert done.returncode == 0, done.stderr
    assert re.search(r"\d{3,} generated", done.stdout)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    assert site.api("GET", "me")["role"] == "admin"  # so no call was refused for its token


def test_every_operation_declares_the_schema_of_its_response(operations):
    undeclared = [
        operation["operationId"]
        for operation in operations
        for status, response in operation["responses"].items()
        if status != 204 and not describes_its_body(response)
    ]
    assert len(operations) >= 50
    assert undeclared == []


def test_every_operation_declares_the_schema_of_its_errors(site, openapi, operations):
    references = {
        operation["responses"]["4XX"]["content"]["application/json"]["schema"]["$ref"] for operation in operations
    }
    assert references == {"#/components/schemas/Error"}
    refusal = site.post("/api/v1/entries", json={"id": 1}).json()
    jsonschema.validate(refusal, {"$ref": "#/components/schemas/Error", "components": openapi["components"]})


def test_operation_ids_are_unique_and_name_no_module(operations):
    ids = [operation["operationId"] for operation in operations]
    assert len(ids) == len(set(ids))
    assert {"list_pools", "create_entry", "get_me"} <= set(ids)


def test_components_keep_their_released_names(openapi):
    released = """
        Error Fence Invitation KeyChange MemberChange Mutation NewEntry NewPlugin NewToken NewWebhook Operation Paste
        PoolChange Probe Reset Restoration Setup SetupFile Sharing Switch
    """
    assert set(released.split()) <= openapi["components"]["schemas"].keys()
    assert list(openapi["components"]["securitySchemes"]) == ["Bearer"]


def test_a_field_that_does_not_apply_is_absent_and_not_null(site, tavily):
    site.add_entry(tavily, tavily.add_key())

    assert "currency" not in site.pool()
    assert not {"code", "cause", "remedy"} & site.probe().keys()
    assert site.get("/api/v1/entries/none").json()["error"].keys() == {"code", "message"}
