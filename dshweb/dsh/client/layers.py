"""What each row's config comes to in each profile: bundles, then the profile's patch, then the home patch."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from dshweb.dsh.client.command_errors import UnreadableFileError, decoded
from dshweb.dsh.client.home import PATCH, Home
from dshweb.dsh.client.patches import Patch, Row, id_of

DUMP_SECONDS = 30
WEB_PROFILE = "web"


def compose(patches: Iterable[Row], start: Iterable[Any] = (), *, adopt: bool = False) -> dict[str, Row]:
    """Apply patch rows as DSH does. With `adopt`, a row that nothing has inserted is taken to be a bundle's."""
    rows: dict[str, Row] = {}
    _insert(rows, start)
    for patch in patches:
        if isinstance(inserted := patch.get("insert"), list):
            _insert(rows, inserted)
        elif (row_id := id_of(patch)) and (adopt or row_id in rows):
            row = rows.setdefault(row_id, {})
            if not (patch.get("name") and row.get("name")) or patch["name"] == row["name"]:
                row.update(patch)
    return rows


def config_of(row: Row | None) -> dict[str, Any]:
    config = (row or {}).get("config")
    return config if isinstance(config, dict) else {}


def _insert(rows: dict[str, Row], inserted: Iterable[Any]) -> None:
    for row in inserted:
        if isinstance(row, dict):
            if row_id := id_of(row):
                rows[row_id] = dict(row)
            if row.get("group") and isinstance(row.get("config"), list):
                _insert(rows, row["config"])


class Layers:
    def __init__(self, home: Home, dsh: str | None = None) -> None:
        self.home = home
        self.profiles = list(dict.fromkeys([*home.profiles, WEB_PROFILE]))  # DSH makes that one when it is first run
        self._dsh = dsh or shutil.which("dsh") or shutil.which("dsh", path=Path(sys.executable).parent)

    @cached_property
    def bundles(self) -> dict[str, list[Row] | None]:
        """By profile; None where DSH could not be asked. The stock bundles are inside its program, not on disk."""
        with ThreadPoolExecutor() as threads:
            return dict(zip(self.profiles, threads.map(self._dump, self.profiles), strict=True))

    @cached_property
    def _patches(self) -> dict[str, list[Row]]:
        return {profile: self.home.patch_at(f"profiles/{profile}/{PATCH}").rows for profile in self.profiles}

    @cached_property
    def settings(self) -> dict[str, dict[str, Any]]:
        try:
            return self.home.settings
        except UnreadableFileError:  # DSH cannot use it either; it is named among the overrides
            return {}

    @property
    def bundles_known(self) -> bool:
        return None not in self.bundles.values()

    @property
    def may_hide_fields(self) -> bool:
        """Whether a profile that DSH could not be asked about has bundles beyond the stock ones."""
        unknown = [profile for profile, bundled in self.bundles.items() if bundled is None]
        return any((self.home.folder / "profiles" / profile / "node_modules").exists() for profile in unknown)

    def under(self, home_rows: list[Row]) -> dict[str, dict[str, Row]]:
        """Each profile's rows, if the home patch were these."""
        return {profile: self._composed(profile, self.patches_of(profile, home_rows)) for profile in self.profiles}

    def patches_of(self, profile: str, home_rows: list[Row]) -> list[Row]:
        """All that lies above a profile's bundles, lowest first."""
        own = self._patches[profile]
        rows = self._composed(profile, own)
        # DSH moves an old settings.yaml into the profile's patch at its next start, so it counts as there.
        moved = [{"id": name, "config": config_of(rows.get(name)) | fields} for name, fields in self.settings.items()]
        return own + moved + home_rows

    def lead(self, row_id: str, rows: dict[str, dict[str, Row]]) -> Row | None:
        """One home row serves every profile. It starts from the first in which the member has set that row."""
        having = [profile for profile in self.profiles if row_id in rows[profile]]
        having.sort(key=lambda profile: all(id_of(row) != row_id for row in self._patches[profile]))
        return rows[having[0]][row_id] if having else None

    def run_dsh(
        self, profile: str, arguments: list[str], home: Path, scratch: Path, seconds: float
    ) -> subprocess.CompletedProcess[bytes]:
        if self._dsh is None:
            raise FileNotFoundError("dsh")
        command, env = [self._dsh, "--profile", profile, *arguments], os.environ | {"DSH_HOME": str(home)}
        return subprocess.run(
            command, env=env, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )

    def _composed(self, profile: str, patches: list[Row]) -> dict[str, Row]:
        return compose(patches, self.bundles[profile] or (), adopt=self.bundles[profile] is None)

    def _dump(self, profile: str) -> list[Row] | None:
        with tempfile.TemporaryDirectory() as scratch:
            # DSH creates the profile that it is asked about, so one that does not exist yet is asked about elsewhere.
            exists = (self.home.folder / "profiles" / profile / "package.json").exists()
            home = self.home.folder if exists else Path(scratch)
            try:
                done = self.run_dsh(profile, ["--dump-default-config"], home, Path(scratch), DUMP_SECONDS)
                done.check_returncode()
                return Patch("dsh", decoded("dsh", done.stdout)).rows or None
            except (OSError, subprocess.SubprocessError, UnreadableFileError):
                return None
