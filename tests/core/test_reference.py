import html

from dshweb.api import api
from dshweb.core.views import api_reference


def test_the_reference_page_lists_each_call_with_its_body(site):
    page = html.unescape(site.signed_in().get("/api/v1/docs").text)

    assert all(path in page for path in site.get("/api/v1/openapi.json").json()["paths"])
    operation = '{op: "set" | "unset" | "remove", path: [string | integer], value?: any}'
    assert f"{{expectedRevision: integer, ops: [{operation}]}}" in page


def test_the_reference_page_is_given_the_shape_of_each_response(rf, monkeypatch):
    monkeypatch.setattr(api_reference, "render", lambda request, template, context: context)

    groups = api.docs.render_page(rf.get("/", HTTP_HOST="127.0.0.1"), api)["groups"]

    responses = {f"{row['method']} {row['path']}": row["response"] for rows in groups.values() for row in rows}
    assert responses["POST /api/v1/invitations"] == "{url: string}"
    assert responses["POST /api/v1/webhooks"].startswith("{id: integer, name: string, ")
    assert responses["GET /api/v1/entries/{row_id}/export"] == "application/yaml"
    assert responses["DELETE /api/v1/tokens/{token_id}"] == ""
