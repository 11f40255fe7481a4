"""Finding what would outrank the rows and the token that dshweb writes. dshweb warns of it, and never edits it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dshweb.core.merging import merge
from dshweb.dsh.client import envfile
from dshweb.dsh.client.command_errors import UnreadableFileError
from dshweb.dsh.client.config_paths import value_at
from dshweb.dsh.client.dsh_names import CREDENTIALS_FILE, ENV_FILE, SETTINGS_FILE, TOKEN_VARIABLE
from dshweb.dsh.client.home import Home
from dshweb.dsh.client.layers import Layers
from dshweb.dsh.client.patch_rows import Row, config_of
from dshweb.dsh.client.patches import ManagedRow
from dshweb.dsh.client.server_api import SharedEntry


def list_warnings(home: Home, rows: Sequence[ManagedRow], token: str) -> Iterator[str]:
    if os.environ.get(TOKEN_VARIABLE, token) != token:
        yield f"{TOKEN_VARIABLE} is set to another token in this shell, which outranks {ENV_FILE}. Unset it."
    for warnings in _check_settings(home, rows), _check_credentials(home, token), _check_project_env(home, token):
        try:
            yield from warnings
        except (UnreadableFileError, OSError) as error:
            yield f"Not checked for overrides: {error}"


def preset_outranks(entry: SharedEntry, rows: dict[str, Row]) -> bool:
    """Whether a default permission or agent preset, chosen on DSH's own pages, wins over the entry in new sessions."""
    permission = config_of(rows.get("permission"))
    in_force: dict[tuple[str, str], Any] = {}
    if chosen := permission.get("defaultPreset"):
        in_force["sandbox-policy", "mode"] = value_at(permission, ["presets", str(chosen), "sandbox"])
        in_force["approval", "policy"] = value_at(permission, ["presets", str(chosen), "approval"])
    if chosen := config_of(rows.get("agent-preset-registry")).get("selectedDefault"):
        in_force["agent-preset-registry", "default"] = chosen
    return any(in_force.get((entry.id, name), value) != value for name, value in entry.config.items())


def settings_disagree(entry: SharedEntry, layers: Layers) -> bool:
    """Whether `settings.yaml` has other values for the entry's fields. Which wins depends on DSH's version."""
    section = layers.settings.get(entry.id, {})
    return merge(section, entry.config) != merge(entry.config, section)


def _check_settings(home: Home, rows: Sequence[ManagedRow]) -> Iterator[str]:
    settings = home.read_mapping(SETTINGS_FILE)
    for managed in rows:
        section = settings[managed.id] if isinstance(settings.get(managed.id), dict) else {}
        config = config_of(managed.row)
        names = [name for name in managed.names if name in section and section[name] != config.get(name)]
        if paths := ", ".join(f"{managed.id}.{name}" for name in names):
            yield (
                f"{home.path(SETTINGS_FILE)} sets {paths}. Before DSH 0.1.7 "
                "that file outranks the patch, and a key in it is sent in place of the token. Remove those lines."
            )


def _check_credentials(home: Home, token: str) -> Iterator[str]:
    refs = home.read_mapping(CREDENTIALS_FILE).get("refs")
    if isinstance(refs, dict) and refs.get(TOKEN_VARIABLE, token) != token:
        file = home.path(CREDENTIALS_FILE)
        yield f"{file} holds another {TOKEN_VARIABLE}, which outranks {ENV_FILE}. Remove that line."


def _check_project_env(home: Home, token: str) -> Iterator[str]:
    here = Home(Path.cwd())
    text = "" if here.folder.resolve() == home.folder.resolve() else here.text(ENV_FILE) or ""
    if envfile.values(text).get(TOKEN_VARIABLE, token) != token:
        yield f"{here.path(ENV_FILE)} holds another {TOKEN_VARIABLE}, which DSH uses when it is started in this folder."
