"""The API's reference page, drawn from its OpenAPI description. Swagger UI is 1.4 MB and fails axe-core."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

from dshweb.team.links import site_url
from providers.replies import Json, dig


class ApiReference(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        described = api.get_openapi_schema(path_prefix="/api/v1/")
        models = described["components"]["schemas"]
        groups = defaultdict(list)
        for path, methods in described["paths"].items():
            for method, operation in methods.items():
                body = dig(operation, "requestBody", "content", "application/json", "schema")
                call = {
                    "method": method.upper(),
                    "path": path,
                    "description": operation.get("description", "").replace("`", "")
                    or operation["summary"].capitalize(),
                    "query": [one["name"] for one in operation["parameters"] if one["in"] == "query"],
                    "body": outline(body, models) if body else "",
                }
                groups[operation["tags"][0]].append(call)
        return render(request, "core/api_reference.html", {"groups": dict(groups), "site": site_url(request)})


def outline(schema: Json, models: Json) -> str:
    """A schema in one line, such as `{name: string, days?: integer | null}`."""
    if "$ref" in schema:
        return outline(models[schema["$ref"].rpartition("/")[2]], models)
    if branches := schema.get("anyOf") or schema.get("allOf"):
        return " | ".join(outline(branch, models) for branch in branches)
    if "enum" in schema:
        return " | ".join(f'"{option}"' for option in schema["enum"])
    if "items" in schema:
        return f"[{outline(schema['items'], models)}]"
    if "properties" in schema:
        required = schema.get("required", ())
        fields = (
            f"{name}{'' if name in required else '?'}: {outline(field, models)}"
            for name, field in schema["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
    return str(schema.get("type", "any"))
