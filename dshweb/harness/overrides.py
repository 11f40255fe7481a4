"""What would outrank the rows and the token that dshweb writes. These are named, and never edited."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dshweb.harness import configs, dialect, envfile
from dshweb.harness.envfile import TOKEN
from dshweb.harness.home import CREDENTIALS, ENV, SETTINGS, Home
from dshweb.harness.layers import Layers, config_of
from dshweb.harness.patches import Ours, Row
from dshweb.harness.problems import Unreadable
from dshweb.harness.server import Shared


def of(home: Home, rows: Sequence[Ours], token: str) -> Iterator[str]:
    if os.environ.get(TOKEN, token) != token:
        yield f"{TOKEN} is set to another token in this shell, which outranks {ENV}. Unset it."
    for found in _settings(home, rows), _credentials(home, token), _project_env(home, token):
        try:
            yield from found
        except (Unreadable, OSError) as error:
            yield f"Not checked for overrides: {error}"


def preset_outranks(entry: Shared, profiles: Iterable[dict[str, Row]]) -> bool:
    """DSH's own pages save a default permission preset and a default agent preset. New sessions follow those."""
    for rows in profiles:
        permission = config_of(rows.get("permission"))
        in_force: dict[tuple[str, str], Any] = {}
        if chosen := permission.get("defaultPreset"):
            in_force["sandbox-policy", "mode"] = configs.at(permission, ["presets", str(chosen), "sandbox"])
            in_force["approval", "policy"] = configs.at(permission, ["presets", str(chosen), "approval"])
        if chosen := config_of(rows.get("agent-preset-registry")).get("selectedDefault"):
            in_force["agent-preset-registry", "default"] = chosen
        if any(in_force.get((entry.id, name), value) != value for name, value in entry.config.items()):
            return True
    return False


def in_settings(layers: Layers, row_id: str, config: dict[str, Any]) -> bool:
    """Whether `settings.yaml` has other values for these fields. Which of the two wins depends on DSH's version."""
    section = layers.settings.get(row_id, {})
    return bool(configs.merged(section, config) != configs.merged(config, section))


def _settings(home: Home, rows: Sequence[Ours]) -> Iterator[str]:
    settings = home.settings
    for ours in rows:
        section, config = settings.get(ours.id, {}), config_of(ours.row)
        if names := [name for name in ours.names if name in section and section[name] != config.get(name)]:
            yield (
                f"{home.path(SETTINGS)} sets {', '.join(f'{ours.id}.{name}' for name in names)}. Before DSH 0.1.7 "
                "that file outranks the patch, and a key in it is sent in place of the token. Remove those lines."
            )


def _credentials(home: Home, token: str) -> Iterator[str]:
    refs = dialect.mapping_in(home.path(CREDENTIALS), home.text(CREDENTIALS) or "").get("refs")
    if isinstance(refs, dict) and refs.get(TOKEN, token) != token:
        yield f"{home.path(CREDENTIALS)} holds another {TOKEN}, which outranks {ENV}. Remove that line."


def _project_env(home: Home, token: str) -> Iterator[str]:
    here = Home(Path.cwd())
    text = "" if here.folder.resolve() == home.folder.resolve() else here.text(ENV) or ""
    if envfile.values(text).get(TOKEN, token) != token:
        yield f"{here.path(ENV)} holds another {TOKEN}, which DSH uses when it is started in this folder."
