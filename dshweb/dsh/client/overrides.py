"""What would outrank the rows and the token that dshweb writes. These are named, and never edited."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dshweb.core.merging import merge
from dshweb.dsh.client import config_paths, envfile, yaml_dialect
from dshweb.dsh.client.command_errors import UnreadableFileError
from dshweb.dsh.client.envfile import TOKEN
from dshweb.dsh.client.home import CREDENTIALS, ENV, SETTINGS, Home
from dshweb.dsh.client.layers import Layers, config_of
from dshweb.dsh.client.patches import ManagedRow, Row
from dshweb.dsh.client.server_api import SharedEntry


def of(home: Home, rows: Sequence[ManagedRow], token: str) -> Iterator[str]:
    if os.environ.get(TOKEN, token) != token:
        yield f"{TOKEN} is set to another token in this shell, which outranks {ENV}. Unset it."
    for found in _settings(home, rows), _credentials(home, token), _project_env(home, token):
        try:
            yield from found
        except (UnreadableFileError, OSError) as error:
            yield f"Not checked for overrides: {error}"


def preset_outranks(entry: SharedEntry, profiles: Iterable[dict[str, Row]]) -> bool:
    """DSH's own pages save a default permission preset and a default agent preset. New sessions follow those."""
    for rows in profiles:
        permission = config_of(rows.get("permission"))
        in_force: dict[tuple[str, str], Any] = {}
        if chosen := permission.get("defaultPreset"):
            in_force["sandbox-policy", "mode"] = config_paths.at(permission, ["presets", str(chosen), "sandbox"])
            in_force["approval", "policy"] = config_paths.at(permission, ["presets", str(chosen), "approval"])
        if chosen := config_of(rows.get("agent-preset-registry")).get("selectedDefault"):
            in_force["agent-preset-registry", "default"] = chosen
        if any(in_force.get((entry.id, name), value) != value for name, value in entry.config.items()):
            return True
    return False


def in_settings(layers: Layers, row_id: str, config: dict[str, Any]) -> bool:
    """Whether `settings.yaml` has other values for these fields. Which of the two wins depends on DSH's version."""
    section = layers.settings.get(row_id, {})
    return bool(merge(section, config) != merge(config, section))


def _settings(home: Home, rows: Sequence[ManagedRow]) -> Iterator[str]:
    settings = home.settings
    for ours in rows:
        section, config = settings.get(ours.id, {}), config_of(ours.row)
        if names := [name for name in ours.names if name in section and section[name] != config.get(name)]:
            yield (
                f"{home.path(SETTINGS)} sets {', '.join(f'{ours.id}.{name}' for name in names)}. Before DSH 0.1.7 "
                "that file outranks the patch, and a key in it is sent in place of the token. Remove those lines."
            )


def _credentials(home: Home, token: str) -> Iterator[str]:
    refs = yaml_dialect.mapping_in(home.path(CREDENTIALS), home.text(CREDENTIALS) or "").get("refs")
    if isinstance(refs, dict) and refs.get(TOKEN, token) != token:
        yield f"{home.path(CREDENTIALS)} holds another {TOKEN}, which outranks {ENV}. Remove that line."


def _project_env(home: Home, token: str) -> Iterator[str]:
    here = Home(Path.cwd())
    text = "" if here.folder.resolve() == home.folder.resolve() else here.text(ENV) or ""
    if envfile.values(text).get(TOKEN, token) != token:
        yield f"{here.path(ENV)} holds another {TOKEN}, which DSH uses when it is started in this folder."
