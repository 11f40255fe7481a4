"""DSH's home folder. Each file is read once, so a `Home` shows the old contents even after it has written new ones."""

import json
import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dshweb.core import atomic_files
from dshweb.dsh.client import envfile, file_locks, yaml_dialect
from dshweb.dsh.client.command_errors import CommandError, decode_file
from dshweb.dsh.client.dsh_names import ENV_FILE, PATCH_FILE, TOKEN_VARIABLE
from dshweb.dsh.client.patches import Patch

CONNECTION_FILE = "dshweb.json"


@dataclass(frozen=True)
class Connection:
    url: str
    created: list[str]  # the files that `connect` created, which `disconnect` may delete
    machine: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def text(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._texts: dict[str, str | None] = {}

    @classmethod
    def of_this_user(cls) -> "Home":
        return cls(Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute())

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def text(self, name: str) -> str | None:
        if name not in self._texts:
            self._texts[name] = self._read(name)
        return self._texts[name]

    @cached_property
    def patch(self) -> Patch:
        return self.read_patch(PATCH_FILE)

    @property
    def token(self) -> str:
        return envfile.values(self.text(ENV_FILE) or "").get(TOKEN_VARIABLE, "")

    @cached_property
    def connection(self) -> Connection | None:
        """None if the file is missing or damaged: connecting again writes a new one."""
        try:
            stored = json.loads(self.text(CONNECTION_FILE) or "")
        except (ValueError, CommandError):
            return None
        match stored:
            case {"url": str(url), "created": list(created), "machine": str(machine)}:
                return Connection(url, created, machine)
        return None

    def read_patch(self, name: str) -> Patch:
        return Patch(self.path(name), self.text(name) or "")

    def read_mapping(self, name: str) -> dict[str, Any]:
        return yaml_dialect.parse_mapping(self.path(name), self.text(name) or "")

    def differing(self, texts: Mapping[str, str | None]) -> list[str]:
        return [name for name, text in texts.items() if text != self.text(name)]

    def write(self, texts: Mapping[str, str | None]) -> None:
        """Write the files in the order given, unless one has changed since it was read. None deletes a file."""
        names = self.differing(texts)
        if not names:
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as locks:
            for name in sorted(texts):
                locks.enter_context(file_locks.locked(self.folder / name))
                if self._read(name) != self.text(name):
                    raise CommandError(
                        f"{self.path(name)} has just changed. Nothing was written; run the command again."
                    )
            for name in names:
                atomic_files.write_text(self.folder / name, texts[name])

    def _read(self, name: str) -> str | None:
        try:
            return decode_file(self.path(name), (self.folder / name).read_bytes())
        except FileNotFoundError:
            return None
