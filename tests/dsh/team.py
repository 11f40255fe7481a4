"""A team's side of things: a plugin that runs on members' machines, and importing someone's files."""

TEXT = {"type": "string"}
NOTES = {
    "type": "object",
    "properties": {
        "folder": TEXT,
        "size": {"type": "integer", "default": 3},
        "apiKey": TEXT,
        "limits": {"type": "object", "properties": {"daily": {"type": "integer"}, "password": TEXT}},
        "weights": {"type": "object", "additionalProperties": {"type": "integer"}, "default": {"a": 1, "b": 2, "c": 3}},
        "hooks": {"type": "array", "items": {"type": "object", "properties": {"url": TEXT, "token": TEXT}}},
    },
}


def add_plugin(site, name="notes", required=()):
    site.api("POST", "plugins", {"name": name, "schema": NOTES | {"required": list(required)}})


def share(site, row_id="notes", /, required=(), **values):
    add_plugin(site, required=required)
    base = {name: values.pop(name) for name in required}
    site.api("POST", "entries", {"id": row_id, "plugin": "notes", "base": base, "enabled": True})
    revision = site.configure(row_id, **values)["revision"]
    return site.api("POST", f"entries/{row_id}/share", {"expectedRevision": revision, "shared": True})


def import_rows(site, dump, *row_ids):
    """Imports these plugins from DSH's schema dump."""
    answer = site.post("/api/v1/plugins/import", params={"rows": ",".join(row_ids)}, content=dump)
    assert sorted(answer.json()["imported"]) == sorted(row_ids)


def share_rows(site, dump, configs):
    """Shares an entry for each of these rows of the real DSH."""
    import_rows(site, dump, *configs)
    for row_id, config in configs.items():
        site.api("POST", "entries", {"id": row_id, "plugin": row_id, "base": config, "enabled": True})
        site.api("POST", f"entries/{row_id}/share", {"expectedRevision": 1, "shared": True})


def bring(site, files, **options):
    listed = [{"name": name, "text": text} for name, text in files.items()]
    return site.post("/api/v1/setups/import", json={"files": listed, **options})


def imported(site, files, **options):
    answer = bring(site, files, **options)
    assert answer.is_success, answer.text
    return answer.json()


def left_out(outcome):
    return {item["name"]: item["reason"] for item in outcome["leftOut"]}
