"""A plugin with one of most things that a schema can ask for. Every secret in the tests starts with "hush"."""

ROUTER = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "Router",
    "type": "object",
    "properties": {
        "note": {"type": ["string", "null"], "description": "What this entry is for."},
        "retries": {"type": "integer", "minimum": 0, "maximum": 9, "default": 2},
        "verbose": {"type": "boolean", "default": True},
        "password": {"type": "string", "minLength": 6},
        "mode": {"enum": ["direct", "proxy"], "default": "direct"},
        "servers": {"type": "array", "items": {"$ref": "#/definitions/server"}},
        "headers": {"type": "object", "additionalProperties": {"type": "string"}},
        "domains": {"oneOf": [{"type": "array", "items": {"type": "string"}}, {"const": "auto"}, {"const": "off"}]},
        "window": {"type": "array", "items": [{"type": "integer"}, {"type": "string"}], "additionalItems": False},
        "rule": {"$ref": "#/definitions/rule"},
        "serial": {"type": "string", "readOnly": True},
        "extra": {"deprecated": True},
    },
    "if": {"properties": {"mode": {"const": "proxy"}}, "required": ["mode"]},
    "then": {"properties": {"proxyUrl": {"type": "string", "format": "uri"}}, "required": ["proxyUrl"]},
    "definitions": {
        "server": {
            "type": "object",
            "required": ["name"],
            "properties": {
                "name": {"type": "string"},
                "port": {"type": "integer", "minimum": 1},
                "apiKey": {"type": "string"},
            },
        },
        "rule": {
            "type": "object",
            "properties": {"match": {"type": "string"}, "otherwise": {"$ref": "#/definitions/rule"}},
        },
    },
}

SERVERS = [{"name": "alpha", "port": 80, "apiKey": "hush-1"}, {"name": "beta", "apiKey": "hush-2"}]
