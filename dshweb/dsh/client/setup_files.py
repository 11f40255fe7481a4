"""Someone's set-up, read from copies of DSH's files: its rows, credentials and switches, as DSH would see them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dshweb.dsh.client import dsh_names, envfile, text_lines, yaml_dialect
from dshweb.dsh.client.command_errors import UnreadableFileError, decode_file, gettext_noop
from dshweb.dsh.client.patch_rows import Row, compose
from dshweb.dsh.client.patches import Patch

# File names are matched loosely: a browser drops a leading dot, and a copy gains "(1)", ".txt" or ".imported".
_KINDS = {
    "strategy": dsh_names.ADDON_STRATEGY_FILE.removesuffix(".json"),
    "tools": dsh_names.ADDON_TOOLS_FILE_PATTERN,
    "credentials": r"credentials",
    "settings": r"settings",
    "patch": r"patch|^(?!cordis\.yml|pnpm-).*\.ya?ml",
    "env": r"(^|[._-])env\b",
}


@dataclass(frozen=True, repr=False)
class SetupFile:
    name: str  # may be a path; a patch under `profiles/` lies below the home's
    content: bytes

    @property
    def base_name(self) -> str:
        return re.split(r"[/\\]", self.name)[-1]

    @property
    def kind(self) -> str:
        return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, self.base_name, re.I)), "")

    @property
    def text(self) -> str:
        return decode_file(self.name, self.content)


@dataclass(repr=False)
class Setup:
    rows: dict[str, Row] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # the sections of settings.yaml, which outrank the rows
    credentials: dict[str, str] = field(default_factory=dict)
    outranked: list[str] = field(default_factory=list)  # names whose value in a lower file is not in effect
    records: list[str] = field(default_factory=list)  # DSH's own sign-ins
    strategy: Any = None  # as the add-on's files give this and `tools`, unchecked
    tools: Any = None
    written_by_dshweb: list[str] = field(default_factory=list)
    nameless_rows: int = 0
    skipped_lines: list[tuple[str, int]] = field(default_factory=list)  # of a `.env`: its name, and the line
    unknown_files: list[str] = field(default_factory=list)

    def holds_model_key(self, text: str) -> bool:
        model_key = self.credentials.get(dsh_names.MODEL_KEY, "").strip()
        return bool(model_key) and model_key in text


def read_setup(files: Iterable[SetupFile]) -> Setup:
    setup = Setup()
    patches: list[Row] = []
    for file in sorted(files, key=_precedence):
        match file.kind:
            case "patch":
                patch = Patch(file.name, file.text)
                patches += patch.own_rows
                setup.written_by_dshweb += [managed.id for managed in patch.managed_rows]
            case "settings":
                setup.settings |= yaml_dialect.parse_mapping(file.name, file.text)
            case "env":
                text = text_lines.with_lf(file.text)  # Node would run lines that end in a bare CR together
                _add_credentials(setup, envfile.values(text))
                setup.skipped_lines += [(file.name, line) for line in envfile.skipped_lines(text)]
            case "credentials":
                _read_credentials(setup, file)
            case "strategy":
                setup.strategy = _parse_json_object(file).get("strategy")
            case "tools":
                setup.tools = _parse_json_object(file).get("enabled")
            case _:
                setup.unknown_files.append(file.base_name)
    setup.rows = compose(patches)
    setup.nameless_rows = len([row for row in patches if not isinstance(row.get("id"), str) and not row.get("insert")])
    return setup


def _precedence(file: SetupFile) -> tuple[bool, bool]:
    """Later files win, as in DSH. A file that DSH has replaced with a newer one comes before it."""
    return file.kind == "credentials", not re.search(r"profiles[/\\]|toggle|imported", file.name)


def _add_credentials(setup: Setup, values: dict[str, str]) -> None:
    setup.outranked += [name for name, value in values.items() if setup.credentials.get(name) not in (None, "", value)]
    setup.credentials |= values


def _read_credentials(setup: Setup, file: SetupFile) -> None:
    stored = yaml_dialect.parse_mapping(file.name, file.text)
    # Early releases kept the names at the top level.
    refs = (stored.get("refs") or {}) if {"version", "refs", "records"} & set(stored) else stored
    if not isinstance(refs, dict):
        raise UnreadableFileError(file.name, 1, gettext_noop("Under refs there must be names and their values."))
    _add_credentials(setup, {name: _as_text(value) for name, value in refs.items()})
    if isinstance(records := stored.get("records"), dict):
        setup.records += records


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    return str(value) if isinstance(value, str | int | float) else ""


def _parse_json_object(file: SetupFile) -> dict[str, Any]:
    try:
        stored = json.loads(file.text.removeprefix(text_lines.BOM))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise UnreadableFileError(file.name, line, gettext_noop("This is not valid JSON.")) from None
    if not isinstance(stored, dict):
        raise UnreadableFileError(file.name, 1, gettext_noop("This file must hold names and their values."))
    return stored
