"""Schemathesis, on the API's own description and against a server on loopback."""

import os
import re
import subprocess

import jsonschema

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


def test_schemathesis_finds_no_server_error(site, tavily, youcom, tmp_path, caplog):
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
    assert site.api("GET", "me")["role"] == "admin"  # so no call was turned away at the door


def test_every_operation_declares_the_shape_of_its_errors(site):
    description = site.get("/api/v1/openapi.json").json()
    operations = [operation for path in description["paths"].values() for operation in path.values()]
    shapes = {
        operation["responses"]["4XX"]["content"]["application/json"]["schema"]["$ref"] for operation in operations
    }
    assert shapes == {"#/components/schemas/Error"}
    refusal = site.post("/api/v1/entries", json={"id": 1}).json()
    jsonschema.validate(refusal, description["components"]["schemas"]["Error"])
