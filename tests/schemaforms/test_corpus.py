"""Real schemas and their real documents: the public ones in DSHWEB_TEST_SCHEMAS, and all of the real DSH's."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from dshweb.core import merging
from dshweb.entries import plugins
from dshweb.schemaforms import documents
from dshweb.schemaforms.controls import Control
from tests.schemaforms import bench
from tests.schemaforms.screen import Controls, Screen
from tests.support.dsh import Dsh

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus():
    if not os.environ.get("DSHWEB_TEST_SCHEMAS"):
        pytest.skip("DSHWEB_TEST_SCHEMAS does not name a folder of schemas")
    schemas = {
        file.parent.name: (read(file), {sample.name: read(sample) for sample in sorted(file.parent.glob("valid/*"))})
        for file in sorted(Path(os.environ["DSHWEB_TEST_SCHEMAS"]).glob("*/schema.json"))
    }
    assert schemas
    return schemas


def read(file):
    return json.loads(file.read_bytes())


def round_trip(entry, label, edits=3):
    """Returns how many of its leaves have a widget of their own, and how many there are."""
    controls = Controls(bench.draw(entry))
    untouched = bench.after(entry, controls.data)
    assert documents.json_equal([untouched.base, untouched.user], [entry.base, entry.user]), label

    leaves = list(bench.leaves(merging.merge(entry.base, entry.user)))
    editable = [(path, edit) for path, value in leaves if (edit := bench.edit(controls, path, value))]
    for path, (text, value) in random.Random(label).sample(editable, min(edits, len(editable))):
        edited = bench.after(entry, controls.data | {f"f.{bench.name_of(path)}": [text]})
        assert bench.changed_leaves(entry.value, edited.value) == {path: value}, label
    return sum(bench.has_widget(controls, path) for path, _value in leaves), len(leaves)


def test_every_document_survives_its_form_and_nearly_every_value_has_a_widget(corpus):
    counts = []
    for name, (schema, valid) in corpus.items():
        plugin = bench.plugin_of(schema)
        for index, (file, document) in enumerate(valid.items()):
            entry = bench.entry_of(plugin, **{"base" if index % 2 else "user": document})
            assert entry.problems == {}, (name, file)
            counts.append(round_trip(entry, f"{name}/{file}", edits=2))
    with_widget, leaves = map(sum, zip(*counts, strict=True))
    print(f"{with_widget} of {leaves} values in {len(counts)} documents have a widget")
    assert with_widget >= 0.95 * leaves


def test_every_schema_is_imported_and_its_page_saves_nothing_untouched(corpus, site):
    browser = site.signed_in()
    for name, (schema, valid) in corpus.items():
        site.api("POST", "plugins", {"name": name, "schema": schema})
        site.api("POST", "entries", {"id": name, "plugin": name, "base": next(iter(valid.values()))})
        assert "Nothing to save." in Screen(browser, name, query="").save(), name


def test_a_document_of_more_values_than_django_reads_by_default_saves(corpus, site):
    schema, valid = corpus["crowdin"]
    document = max(valid.values(), key=lambda sample: len(list(bench.leaves(sample))))
    site.api("POST", "plugins", {"name": "crowdin", "schema": schema})
    before = site.api("POST", "entries", {"id": "crowdin", "plugin": "crowdin", "base": document})["value"]
    screen = Screen(site.signed_in(), "crowdin")
    path = [path for path, _value in bench.leaves(document) if path[-1] == "source"][-1]
    assert sum(name.startswith("f.") for name in screen.data) > 1200

    screen.type(bench.name_of(path), "/elsewhere.ini").save()

    assert bench.changed_leaves(before, site.entry("crowdin")["value"]) == {path: "/elsewhere.ini"}


def every_node(node):
    """Each field, with an item added to each list and map, on each branch."""
    yield node
    if node.depth > 8:
        return
    form, name = node.form, node.name
    for index in range(len(node.branches)) if node.has_chooser else [None]:
        posted = {f"i.{name}": ["+new"]} | ({} if index is None else {f"b.{name}": [str(index)]})
        grown = type(form)(form.shape, form.marks, form.base, form.user, {**form.posted, **posted}).find(name)
        if index is not None:
            yield grown
        for child in grown.children:
            yield from every_node(child)


def test_every_schema_of_the_real_dsh_renders_with_a_widget_for_each_typed_field(site, tmp_path):
    dsh = Dsh(tmp_path / "home")
    command = dsh.command("web", "--dump-config-schema")
    dump = subprocess.run(command, env=dsh.env(), cwd=dsh.workspace, capture_output=True, timeout=180).stdout
    rows = json.loads(dump)["x-cordis"]["entries"]

    answer = site.post("/api/v1/plugins/import", content=dump).json()

    with_schema = {row["id"] for row in rows if row["status"] in ("schema", "partial")}
    assert set(answer["imported"]) == with_schema - set(plugins.built_in())
    assert len(answer["imported"]) + len(answer["skipped"]) == len(rows)
    typed = 0
    for name in answer["imported"]:
        plugin = plugins.get(name)
        assert plugin.row_ids == (name,)
        assert "__jsExpr" not in json.dumps(plugin.schema)
        round_trip(bench.entry_of(plugin), name)
        round_trip(bench.entry_of(plugin, user=plugin.shape.defaults), name)
        for node in every_node(bench.form_of(bench.entry_of(plugin)).root):
            if any({"type", "const", "enum"} & part.keys() for part in node.parts):
                typed += 1
                assert Control(node).widget != "json", (name, node.name)
    print(f"{typed} typed fields in {len(answer['imported'])} plugins")
    assert typed > 600
