"""The API's reference page, drawn from its OpenAPI description. Swagger UI is 1.4 MB and fails accessibility checks."""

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
        openapi = api.get_openapi_schema(path_prefix="/api/v1/")
        components = openapi["components"]["schemas"]
        groups = defaultdict(list)
        for path, operations in openapi["paths"].items():
            for method, operation in operations.items():
                description = operation.get("description") or operation["summary"].capitalize()
                success = operation["responses"].get(200) or operation["responses"].get(201)
                row = {
                    "method": method.upper(),
                    "path": path,
                    "description": description.replace("`", ""),
                    "query": [parameter["name"] for parameter in operation["parameters"] if parameter["in"] == "query"],
                    "body": _outline_body(operation.get("requestBody"), components),
                    "response": _outline_body(success, components),
                }
                groups[operation["tags"][0]].append(row)
        return render(request, "core/api_reference.html", {"groups": dict(groups), "site": site_url(request)})


def _outline_body(body: Json | None, components: Json) -> str:
    """The shape of a JSON body, or the media type of any other."""
    if schema := dig(body, "content", "application/json", "schema"):
        return _outline(schema, components)
    return ", ".join(dig(body, "content") or ())


def _outline(schema: Json, components: Json) -> str:
    """A schema in one line, such as `{name: string, days?: integer | null}`."""
    if "$ref" in schema:
        return _outline(components[schema["$ref"].rpartition("/")[2]], components)
    if branches := schema.get("anyOf") or schema.get("allOf"):
        return " | ".join(_outline(branch, components) for branch in branches)
    if "enum" in schema:
        return " | ".join(f'"{option}"' for option in schema["enum"])
    if "items" in schema:
        return f"[{_outline(schema['items'], components)}]"
    if "properties" in schema:
        required = schema.get("required", ())
        fields = (
            f"{name}{'' if name in required else '?'}: {_outline(field, components)}"
            for name, field in schema["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
    return str(schema.get("type", "any"))
