"""What a field costs in the largest forms, with every section open, against what it costs in Tavily's.

Both are drawn by the same engine and templates, and read back and validated, with no server around them: a page's
fixed costs would be shared among Tavily's ten fields and flatter the large forms.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import django
from django.template.loader import render_to_string

from dshweb.schemaforms import references, schema_files, validation
from dshweb.schemaforms.controls import Control
from dshweb.schemaforms.documents import Config, Schema, safe_copy
from dshweb.schemaforms.nodes import Node, SchemaForm
from dshweb.schemaforms.rendering import MAX_FIELD_BUDGET, FieldBudget, RenderedField
from dshweb.schemaforms.secret_fields import FieldMarks
from dshweb.schemaforms.shapes import Shape
from dshweb.schemaforms.submissions import Submission

TAVILY = Path(__file__).parents[1] / "providers/tavily/plugins/web-search-tavily.json"
LARGEST, ROUNDS = 5, 3


class Case:
    def __init__(self, schema: Schema, document: Config) -> None:
        self.linked_schema, self.document = references.link(schema), document
        self.shape, self.marks = Shape([self.linked_schema]), FieldMarks.of(self.linked_schema)
        nodes = list(_below(self.form({}).root))
        self.fields = len(nodes)
        self.posted = {f"f.{node.name}": [Control(node).text] for node in nodes if Control(node).widget}

    def form(self, posted: dict[str, list[str]]) -> SchemaForm:
        return SchemaForm(self.shape, self.marks, self.document, {}, posted)

    def draw(self) -> None:
        page = render_to_string(
            "schemaforms/_node.html", {"field": RenderedField(self.form({}).root, FieldBudget(MAX_FIELD_BUDGET))}
        )
        assert page.count("data-node=") == self.fields + 1

    def read(self) -> None:
        assert not Submission(self.form(self.posted)).ops
        assert not validation.find_problems(self.linked_schema, self.marks, self.document)


def main() -> None:
    if not (folder := os.environ.get("DSHWEB_TEST_SCHEMAS")):
        print("Forms: skipped. DSHWEB_TEST_SCHEMAS does not name a folder of schemas.")
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dshweb.settings")
    django.setup()
    tavily = Case(json.loads(TAVILY.read_bytes()), {})
    cases = {
        name: Case(schema_files.read_schema(schema), safe_copy(document)) for name, schema, document in _corpus(folder)
    }
    print("| Form | Fields | Time per field to draw, against Tavily's | To read and validate |\n|---|--:|--:|--:|")
    for name, case in sorted(cases.items(), key=lambda item: -item[1].fields)[:LARGEST]:
        times = case.fields // tavily.fields
        per_field = times * tavily.fields / case.fields
        drawing, reading = _ratio(case.draw, tavily.draw, times), _ratio(case.read, tavily.read, times)
        print(f"| {name} | {case.fields:,} | {drawing * per_field:.2f} | {reading * per_field:.2f} |")


def _below(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield child
        if not child.recurs:
            yield from _below(child)


def _corpus(folder: str) -> Iterator[tuple[str, Any, Any]]:
    """Each schema with its longest document."""
    for file in sorted(Path(folder).glob("*/schema.json")):
        longest = max(file.parent.glob("valid/*"), key=lambda one: one.stat().st_size)
        yield file.parent.name, json.loads(file.read_bytes()), json.loads(longest.read_bytes())


def _ratio(large: Callable[[], object], small: Callable[[], object], times: int) -> float:
    """The best of several rounds each, taken in turn so that both meet the same machine."""
    rounds = [(_seconds(large, 1), _seconds(small, times)) for _ in range(ROUNDS)]
    return min(one for one, _other in rounds) / min(other for _one, other in rounds)


def _seconds(work: Callable[[], object], times: int) -> float:
    started = time.process_time()
    for _ in range(times):
        work()
    return time.process_time() - started


if __name__ == "__main__":
    main()
