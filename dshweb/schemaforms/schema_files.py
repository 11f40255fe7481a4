"""Reading a file to import: one JSON Schema, or the output of `dsh --dump-config-schema`."""

import json
import math
import time
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.schemaforms import limits, references
from dshweb.schemaforms.documents import Schema, value_at
from dshweb.schemaforms.normalizing import SchemaDocument
from dshweb.schemaforms.shapes import Shape


class DumpRow:
    """One plugin in a dump."""

    def __init__(self, dump: SchemaDocument, row: dict[str, Any]) -> None:
        self.id = str(row.get("id") or row.get("name") or row.get("path", ""))
        self.package = str(row.get("name", ""))
        self._dump = dump
        self._row = row

    def read_schema(self) -> Schema:
        status, pointer = self._row.get("status"), self._row.get("configRef")
        if status == "error":
            raise InvalidInputError(_("DSH could not load this plugin."))
        if status not in ("schema", "partial") or not isinstance(pointer, str):
            raise InvalidInputError(_("It declares no settings."))
        return _require_object(self._dump.normalize(pointer))


class NotJsonError(InvalidInputError):
    def __init__(self, line: int, column: int) -> None:
        problem = _(
            "This is not valid JSON: see line %(line)d, column %(column)d. JSON has no comments or trailing commas, "
            "and DSH's warnings must not be mixed in."
        )
        super().__init__(problem % {"line": line, "column": column})
        self.line = line


def parse_json(content: bytes | str) -> Any:
    if len(content) > limits.MAX_FILE_BYTES:
        raise InvalidInputError(_("A file may have %(most)d MiB.") % {"most": limits.MAX_FILE_BYTES // 2**20})
    try:
        content = content.removeprefix("\ufeff") if isinstance(content, str) else content
        document = json.loads(content, object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite)
        json.dumps(document, ensure_ascii=False).encode()  # fails on half of a surrogate pair
    except json.JSONDecodeError as error:
        raise NotJsonError(error.lineno, error.colno) from None
    except UnicodeError:
        raise InvalidInputError(_("The file is not valid Unicode. Save it as UTF-8.")) from None
    except ValueError:
        raise InvalidInputError(_("The file holds a number that JSON cannot carry, such as NaN.")) from None
    except RecursionError:
        problem = _("A schema may be nested %(most)d levels deep.")
        raise InvalidInputError(problem % {"most": limits.MAX_NESTING}) from None
    return document


def is_dump(document: Any) -> bool:
    return isinstance(value_at(document, ("x-cordis", "entries")), list)


def read_schema(document: Any) -> Schema:
    if is_dump(document):
        raise InvalidInputError(_("This is DSH's dump of many schemas. Import it as a dump."))
    keywords = {"$schema", "type", "required", *references.EVERYWHERE}
    if not isinstance(document, dict) or (document and not keywords & document.keys()):
        problem = _("This is JSON, but neither a JSON Schema nor the output of dsh --dump-config-schema.")
        raise InvalidInputError(problem)
    return _require_object(SchemaDocument(document).normalize())


def read_dump_rows(dump: Schema) -> Iterator[DumpRow]:
    rows = dump["x-cordis"]["entries"]
    if len(rows) > limits.MAX_ROWS:
        raise InvalidInputError(_("A dump may have %(most)d rows.") % {"most": limits.MAX_ROWS})
    source = SchemaDocument(dump)
    deadline = time.thread_time() + limits.DUMP_SECONDS
    for row in rows:
        if time.thread_time() > deadline:
            raise InvalidInputError(_("A dump may take %(most)d seconds to read.") % {"most": limits.DUMP_SECONDS})
        if not isinstance(row, dict):
            raise InvalidInputError(_("Each of x-cordis.entries must be an object."))
        yield DumpRow(source, row)


def _require_object(schema: Schema) -> Schema:
    if not any(variant.kind in ("object", "any") for variant in Shape([references.link(schema)]).variants):
        raise InvalidInputError(_("A plugin's config is an object, and this schema describes something else."))
    return schema


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in pairs:
        if name in result and result[name] != value:
            problem = _("The key %(name)s appears twice in one object. Keep one.")
            raise InvalidInputError(problem % {"name": json.dumps(name[:80])})
        result[name] = value
    return result


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number
