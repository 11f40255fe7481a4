import html


def test_the_reference_page_lists_each_call_with_its_body(site):
    page = html.unescape(site.signed_in().get("/api/v1/docs").text)

    assert all(path in page for path in site.get("/api/v1/openapi.json").json()["paths"])
    operation = '{op: "set" | "unset" | "remove", path: [string | integer], value?: any}'
    assert f"{{expectedRevision: integer, ops: [{operation}]}}" in page
