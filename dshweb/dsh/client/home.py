"""DSH's home folder: each file as it was first read, and changing several together."""

import json
import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dshweb.dsh.client import envfile, file_locks, yaml_dialect
from dshweb.dsh.client.command_errors import CommandError, decoded
from dshweb.dsh.client.patches import Patch

PATCH, ENV, CONNECTION = "cordis.patch.yml", ".env", "dshweb.json"
SETTINGS, CREDENTIALS = "settings.yaml", ".credentials.yaml"


@dataclass(frozen=True)
class Connection:
    url: str
    created: list[str]  # the files that were not there before
    machine: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def text(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, str | None] = {}

    @classmethod
    def of_this_user(cls) -> "Home":
        return cls(Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute())

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def text(self, name: str) -> str | None:
        if name not in self._read:
            self._read[name] = self._on_disk(name)
        return self._read[name]

    def patch_at(self, name: str) -> Patch:
        return Patch(self.path(name), self.text(name) or "")

    @cached_property
    def patch(self) -> Patch:
        return self.patch_at(PATCH)

    @property
    def token(self) -> str:
        return envfile.values(self.text(ENV) or "").get(envfile.TOKEN, "")

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        sections = yaml_dialect.mapping_in(self.path(SETTINGS), self.text(SETTINGS) or "")
        return {name: fields for name, fields in sections.items() if isinstance(fields, dict)}

    @property
    def profiles(self) -> list[str]:
        """With `web`, where DSH's own forms save, first."""
        found = {
            file.parent.name for name in ("package.json", PATCH) for file in self.folder.glob(f"profiles/*/{name}")
        }
        return sorted(found, key=lambda name: (name != "web", name))

    @cached_property
    def connection(self) -> Connection | None:
        """None if the file is missing or damaged: connecting again writes a new one."""
        try:
            stored = json.loads(self.text(CONNECTION) or "")
        except (ValueError, CommandError):
            return None
        match stored:
            case {"url": str(url), "created": list(created), "machine": str(machine)}:
                return Connection(url, created, machine)
        return None

    def differing(self, texts: Mapping[str, str | None]) -> list[str]:
        return [name for name, text in texts.items() if text != self.text(name)]

    def write(self, texts: Mapping[str, str | None]) -> None:
        """In the order given, and only if no file has changed since it was read. None deletes a file."""
        names = self.differing(texts)
        if not names:
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as locks:
            for name in sorted(texts):
                locks.enter_context(file_locks.locked(self.folder / name))
                if self._on_disk(name) != self.text(name):
                    raise CommandError(
                        f"{self.path(name)} has just changed. Nothing was written; run the command again."
                    )
            for name in names:
                file_locks.replace(self.folder / name, texts[name])

    def _on_disk(self, name: str) -> str | None:
        try:
            return decoded(self.path(name), (self.folder / name).read_bytes())
        except FileNotFoundError:
            return None
